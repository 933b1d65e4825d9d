import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { nkeys } from '@nats-io/transport-node';
import { describe, expect, test } from 'vitest';
import { parseAddress } from '../../../runtime/extensions/nodes/address.ts';
import { createTempDirectory } from '../../support/daemon.ts';
import { TestNode, useNats } from '../../support/nats.ts';
import { requireProgram } from '../../support/programs.ts';

const { startNats, startFleet } = useNats();

async function expectRemoteRun(daemon) {
  await daemon.addNode('a');
  const { run_id } = await daemon.startRun('hello', { agent: 'echo', mode: 'remote' });
  expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: 'hello', node: 'a' });
}

function writeTempFile(text) {
  const file = join(createTempDirectory(), 'file');
  writeFileSync(file, text);
  return file;
}

/** A NATS JWT about one key pair, signed by another. */
function issueJwt(subject, issuer, claims) {
  const encode = (data) => Buffer.from(data).toString('base64url');
  const body = { iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { ...claims, version: 2 } };
  const signed = [{ typ: 'JWT', alg: 'ed25519-nkey' }, body]
    .map((part) => encode(JSON.stringify(part)))
    .join('.');
  return `${signed}.${encode(issuer.sign(Buffer.from(signed)))}`;
}

const UNLIMITED = { subs: -1, data: -1, payload: -1 };

function createCredentials(account) {
  const user = nkeys.createUser();
  const formatBlock = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n\n`;
  const jwt = issueJwt(user, account, { type: 'user', ...UNLIMITED });
  return formatBlock('NATS USER JWT', jwt) + formatBlock('USER NKEY SEED', Buffer.from(user.getSeed()));
}

test('a non-loopback address requires credentials, and no error message includes a password', () => {
  const parse = (url, config = {}) => parseAddress(url, config, 'troupe.toml');
  for (const url of [
    'nats://nats.example',
    'tls://127.0.0.1.example',
    'nats.example:4222',
    'nats://[2001:db8::1]',
  ])
    expect(() => parse(url)).toThrow('needs credentials');
  for (const url of ['nats://127.0.0.1:4222', 'localhost', 'NATS://LocalHost:1', 'nats://[::1]'])
    expect(parse(url).isLocal).toBe(true);

  expect(parse('nats://ops:p%40ss@nats.example')).toMatchObject({
    displayUrl: 'nats://nats.example',
    options: { servers: 'nats.example', user: 'ops', pass: 'p@ss' },
  });
  expect(() => parse('http://ops:hunter2@nats.example')).toThrow(/^(?!.*hunter2)--nats takes one URL/);
  for (const url of [
    'nats://hunter2/x@nats.example',
    'nats://ops:2#hunter2@nats.example',
    'nats://ops:hunter2%@nats.example',
    'nats://a.example,nats://b.example',
  ])
    expect(() => parse(url)).toThrow(/^(?!.*hunter2)--nats takes one URL.*percent-encoded/);
  expect(() => parse('nats.example', { token_env: 'TROUPE_UNSET' })).toThrow(
    'TROUPE_UNSET, which is not set',
  );
});

test('a fleet works with a token, from a variable or the URL, which is never shown', async () => {
  const nats = await startNats(['-js', '--auth', 'hunter2']);
  const daemon = await startFleet(
    { nats: { token_env: 'NATS_TOKEN' } },
    { nats, env: { NATS_TOKEN: 'hunter2\n' } },
  );

  await expectRemoteRun(daemon);
  const node = await new TestNode(nats.url.replace('//', '//hunter2@'), 'b').start();

  expect(daemon.output + node.output + JSON.stringify(await daemon.get('/api/nodes'))).not.toContain(
    'hunter2',
  );
  await expect(daemon.addNode('c', { env: { NATS_TOKEN: 'wrong' } })).rejects.toThrow(/Authorization/i);
  await expect(new TestNode(nats.url, 'd').start()).rejects.toThrow(/Authorization/i);
});

test('a credentials file works with a BOM and CRLF, and an unknown or malformed one is rejected', async () => {
  const [operator, system, account] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createAccount()];
  const limits = { ...UNLIMITED, conn: -1, mem_storage: -1, disk_storage: -1, streams: -1, consumer: -1 };
  const server = writeTempFile(`
    operator: "${issueJwt(operator, operator, { type: 'operator' })}"
    system_account: ${system.getPublicKey()}
    resolver: MEMORY
    resolver_preload: {
      ${system.getPublicKey()}: "${issueJwt(system, operator, { type: 'account' })}"
      ${account.getPublicKey()}: "${issueJwt(account, operator, { type: 'account', limits })}"
    }`);
  const createCredentialsConfig = (text) => ({ nats: { creds_file: writeTempFile(text) } });
  const daemon = await startFleet(createCredentialsConfig(createCredentials(account)), {
    nats: await startNats(['-js', '-c', server]),
  });
  const joinWith = (text) => daemon.addNode('b', { config: createCredentialsConfig(text) });

  await expectRemoteRun(daemon);

  await expect(joinWith(createCredentials(nkeys.createAccount()))).rejects.toThrow(/Authorization/i);
  await expect(joinWith('not credentials')).rejects.toThrow(/credentials/);
  await joinWith(`\uFEFF${createCredentials(account).trim().replaceAll('\n', '\r\n')}`);
});

describe('over TLS', () => {
  const openssl = requireProgram('openssl');

  function createCertificate() {
    const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(createTempDirectory(), name));
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost';
    const names = ['-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1'];
    execFileSync(openssl, [...request.split(' '), ...names, '-out', cert, '-keyout', key], { stdio: 'pipe' });
    return { cert, key, flags: ['-js', '--tls', '--tlscert', cert, '--tlskey', key] };
  }

  test('a fleet works with a password, and a wrong password or an unknown certificate is refused', async () => {
    const { cert, flags } = createCertificate();
    const nats = await startNats([...flags, '--user', 'ops', '--pass', 'right']);
    const login = { user: 'ops', password_env: 'NATS_PASSWORD' };
    const daemon = await startFleet(
      { nats: { ...login, ca_file: cert } },
      { nats, env: { NATS_PASSWORD: 'right' } },
    );

    await expectRemoteRun(daemon);
    await expect(daemon.addNode('b', { env: { NATS_PASSWORD: 'wrong' } })).rejects.toThrow(/Authorization/i);
    await expect(daemon.addNode('c', { config: { nats: login } })).rejects.toThrow(/self.signed/);
  });

  test('a fleet works with a client certificate, and a node without one is refused', async () => {
    const [server, client] = [createCertificate(), createCertificate()];
    const nats = await startNats([...server.flags, '--tlsverify', '--tlscacert', client.cert]);
    const caConfig = { ca_file: server.cert };
    const daemon = await startFleet(
      { nats: { ...caConfig, cert_file: client.cert, key_file: client.key } },
      { nats },
    );

    await expectRemoteRun(daemon);
    await expect(daemon.addNode('b', { config: { nats: caConfig } })).rejects.toThrow('could not be joined');
  });
});

test('a tls:// address is rejected if the server does not offer TLS', async () => {
  const { url } = await startNats();

  await expect(new TestNode(url.replace('nats:', 'tls:'), 'a').start()).rejects.toThrow(/tls'/);
});
