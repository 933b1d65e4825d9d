import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { Inspector } from '../inspect/inspector.ts';
import { getErrorMessage, Refusal } from '../runtime/lib/refusal.ts';
import { type CloseOptions, Runtime, type RuntimeOptions } from '../runtime/runtime.ts';
import { createApp } from './app.ts';
import { Authenticator } from './authenticator.ts';
import { DEFAULT_PORT, getPidPath, getTokenPath, getUrlPath } from './discovery.ts';
import { isWebSocketUpgrade, createSocketServer } from './sockets.ts';

export interface DaemonOptions extends RuntimeOptions {
  host?: string;
  /** 0 selects any free port. */
  port?: number;
  /** The operator token. Defaults to the data directory's, which is generated on first start. */
  token?: string | undefined;
  /** Recovers unfinished work in the paused state. */
  paused?: boolean | undefined;
}

export interface Daemon {
  /** @internal */
  runtime: Runtime;
  url: string;
  token: string;
  /** The number of unfinished items that were recovered. */
  recovered: number;
  createSignInLink(): string;
  /** Serves until in-flight effects end, for at most `limits.shutdown_grace_seconds`, then stops. */
  close(options?: CloseOptions): Promise<void>;
}

function loadOrCreateToken(dataDir: string, configuredToken: string | undefined): string {
  const file = getTokenPath(dataDir);
  const stored = existsSync(file) ? readFileSync(file, 'utf8').trim() : '';
  const token = configuredToken?.trim() || stored || randomBytes(32).toString('base64url');
  if (!/^[\x21-\x7e]+$/.test(token))
    throw new Refusal('invalid', 'The operator token must be printable ASCII with no spaces.');
  if (token !== stored) writeFileSync(file, `${token}\n`, { mode: 0o600 });
  chmodSync(file, 0o600);
  return token;
}

async function listen(server: Server, host: string, port: number): Promise<string> {
  try {
    await once(server.listen({ host, port, backlog: 4096 }), 'listening');
  } catch (error) {
    const inUse = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
    throw new Refusal(
      'conflict',
      inUse
        ? `Port ${port} on ${host} is already in use. Stop what is using it, or choose another with --port.`
        : `Cannot listen on ${host}:${port}: ${getErrorMessage(error)}`,
    );
  }
  const urlHost = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : isIPv6(host) ? `[${host}]` : host;
  return `http://${urlHost}:${(server.address() as AddressInfo).port}`;
}

/** On a full disk the daemon still starts, so that its work can be listed and killed. */
function writeDiscoveryFiles({ dataDir, logger }: Runtime, url: string): void {
  try {
    writeFileSync(getUrlPath(dataDir), `${url}\n`);
    writeFileSync(getPidPath(dataDir), `${process.pid}\n`);
  } catch (err) {
    logger.error({ err }, 'commands cannot find this daemon by themselves; give them --url');
  }
}

/** Starts a runtime and serves its HTTP API and the console. */
export async function startDaemon(options: DaemonOptions): Promise<Daemon> {
  const { host = '127.0.0.1', port = DEFAULT_PORT, paused = false } = options;
  const runtime = await Runtime.open(options);
  const server = createServer({ keepAliveTimeout: 65_000, shouldUpgradeCallback: isWebSocketUpgrade });
  try {
    const token = loadOrCreateToken(runtime.dataDir, options.token);
    Inspector.getInstance(runtime, [token]);
    const authenticator = new Authenticator(runtime, token, host);
    const pendingRequests = new Set<AbortController>();
    const handle = createApp(runtime, authenticator, pendingRequests).callback();
    const sockets = createSocketServer(runtime, authenticator);

    // The port is bound before any work resumes, so a daemon that cannot listen has changed nothing.
    // Requests that arrive in between wait until recovery is complete.
    const url = (runtime.url = authenticator.url = await listen(server, host, port));
    let starting: Promise<number> | undefined = runtime.start({ paused });
    const whenStarted = (serve: () => unknown) => void (starting ? starting.then(serve, () => {}) : serve());
    server.on('request', (request, response) => whenStarted(() => handle(request, response)));
    server.on(
      'upgrade',
      (request, connection, head) => void sockets.upgrade(request, connection, head, starting),
    );
    const recovered = await starting;
    starting = undefined;
    writeDiscoveryFiles(runtime, url);

    const stopServing = () => {
      server.close();
      sockets.close();
      for (const controller of pendingRequests)
        controller.abort(new Refusal('unavailable', 'Troupe is shutting down.'));
      for (const file of [getPidPath, getUrlPath]) rmSync(file(runtime.dataDir), { force: true });
    };
    const close = async (closeOptions?: CloseOptions) => {
      await runtime.close(closeOptions, stopServing);
      // Lets the responses to aborted requests be written first.
      await new Promise(setImmediate);
      server.closeAllConnections();
    };
    return {
      runtime,
      url,
      token,
      recovered,
      createSignInLink: () => authenticator.createSignInLink(),
      close,
    };
  } catch (error) {
    server.close();
    await runtime.close({ force: true });
    throw error;
  }
}
