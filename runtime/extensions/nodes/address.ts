import { readFileSync } from 'node:fs';
import { credsAuthenticator, type NodeConnectionOptions } from '@nats-io/transport-node';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import { resolveConfigPath, type NatsConfig, CREDENTIALS_HINT } from './config.ts';

export interface NatsAddress {
  /** The URL without its credentials, safe to print. */
  displayUrl: string;
  isLocal: boolean;
  hasCredentials: boolean;
  options: NodeConnectionOptions;
}

const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|\[::1\])$/i;

function readVariable(name: string | undefined): string | undefined {
  if (name === undefined) return undefined;
  const value = process.env[name]?.trim();
  if (!value) throw new Refusal('invalid', `[nats] names the variable ${name}, which is not set.`);
  return value;
}

/** Omits the URL, which may contain a password. */
const createUrlRefusal = () =>
  new Refusal(
    'invalid',
    '--nats takes one URL, such as nats://127.0.0.1:4222 or tls://nats.example. A password or token in it must be percent-encoded.',
  );

function parseUrl(text: string): URL {
  const url = URL.parse(text.includes('://') ? text : `nats://${text}`);
  if (!url?.hostname || !['nats:', 'tls:'].includes(url.protocol)) throw createUrlRefusal();
  // An unescaped `/`, `?` or `#` in a secret makes the start of the secret parse as the host.
  if (url.pathname.length > 1 || url.search || url.hash) throw createUrlRefusal();
  return url;
}

function decodeUrlPart(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    throw createUrlRefusal();
  }
}

function resolveCredentials({ username, password }: URL, config: NatsConfig) {
  if (password) return { user: decodeUrlPart(username), pass: decodeUrlPart(password) };
  if (username) return { token: decodeUrlPart(username) };
  return {
    user: config.user,
    pass: readVariable(config.password_env),
    token: readVariable(config.token_env),
  };
}

/** Requires credentials for a non-loopback host: any NATS publisher can run commands on every node. */
export function parseAddress(text: string, config: NatsConfig, configFile: string): NatsAddress {
  const readConfiguredFile = (key: 'creds_file' | 'ca_file' | 'cert_file' | 'key_file') => {
    try {
      return config[key] && readFileSync(resolveConfigPath(configFile, config[key]), 'utf8');
    } catch (error) {
      throw new Refusal('invalid', `nats.${key} cannot be read: ${getErrorMessage(error)}.`);
    }
  };
  const url = parseUrl(text);
  const displayUrl = `${url.protocol}//${url.host}`;
  const isLocal = LOOPBACK.test(url.hostname);
  const credentials = resolveCredentials(url, config);
  // `credsAuthenticator` requires every line, including the last, to end in LF.
  const creds = readConfiguredFile('creds_file')?.replace(/\r\n|$/g, '\n');
  const tls = {
    ca: readConfiguredFile('ca_file'),
    cert: readConfiguredFile('cert_file'),
    key: readConfiguredFile('key_file'),
  };

  const hasCredentials = Boolean(credentials.pass ?? credentials.token ?? creds ?? tls.cert);
  if (!isLocal && !hasCredentials) {
    throw new Refusal(
      'invalid',
      `${displayUrl} is not on this machine, so it needs credentials: anyone who reached an open NATS server could run commands on your nodes. ${CREDENTIALS_HINT}`,
    );
  }
  const options: NodeConnectionOptions = {
    servers: url.host,
    ...credentials,
    ...(creds && { authenticator: credsAuthenticator(Buffer.from(creds)) }),
    ...((url.protocol === 'tls:' || tls.ca || tls.cert) && { tls }),
    // A cluster advertises its other servers, which may not be on loopback.
    ignoreClusterUpdates: !hasCredentials,
  };
  return { displayUrl, isLocal, hasCredentials, options };
}
