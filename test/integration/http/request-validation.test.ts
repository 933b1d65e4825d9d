import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Daemon, createTempDirectory, startDaemon, TOKEN, runTroupe } from '../../support/daemon.ts';

const authorization = `Bearer ${TOKEN}`;

/** Returns the statuses of a request and of a WebSocket upgrade, with `headers` that `fetch` would drop. */
async function getStatuses(daemon, headers) {
  const [response] = await once(request(`${daemon.url}/api/jobs`, { headers }).end(), 'response');
  response.resume();
  const upgraded = await daemon.openSocket('/api/feed', headers).then(
    () => 101,
    ({ message }) => Number(/\d{3}/.exec(message)),
  );
  return [response.statusCode, upgraded];
}

test('a foreign Host or Origin is rejected on both HTTP and WebSocket', async () => {
  const daemon = await startDaemon();
  const foreign = [
    { host: 'other.example' },
    { host: `localhost.other.example:${daemon.port}` },
    { origin: 'https://other.example' },
    { origin: `http://127.0.0.1:${daemon.port + 1}` },
    { origin: 'null' },
  ];
  for (const headers of foreign)
    expect(await getStatuses(daemon, { authorization, ...headers })).toEqual([403, 403]);
  expect(await getStatuses(daemon, { authorization })).toEqual([200, 101]);
  expect(await getStatuses(daemon, { authorization, origin: daemon.url })).toEqual([200, 101]);
});

test('public_url admits the Host and Origin of a proxy', async () => {
  const daemon = await startDaemon({ public_url: 'https://ops.example' });
  expect(
    await getStatuses(daemon, { authorization, host: 'ops.example', origin: 'https://ops.example' }),
  ).toEqual([200, 101]);
  expect(
    await getStatuses(daemon, { authorization, host: 'ops.example', origin: 'https://ops.example:8443' }),
  ).toEqual([403, 403]);
});

test('a token is always required, and is generated on first start in a file with mode 0600', async () => {
  const daemon = await startDaemon({}, { env: { TROUPE_TOKEN: '' } });
  const file = join(daemon.dataDir, 'token');

  expect([statSync(file).mode & 0o777, statSync(daemon.dataDir).mode & 0o777]).toEqual([0o600, 0o700]);
  expect(await getStatuses(daemon, {})).toEqual([401, 401]);
  expect(await getStatuses(daemon, { authorization: 'Bearer wrong' })).toEqual([401, 401]);
  expect(await getStatuses(daemon, { authorization: `Bearer ${readFileSync(file, 'utf8').trim()}` })).toEqual(
    [200, 101],
  );
  expect(await daemon.get('/health', { token: null })).toEqual({ status: 'ok' });
  expect(daemon.output).not.toContain(readFileSync(file, 'utf8').trim());
});

test('a sign-in link works once, for a cookie that scripts and other sites cannot use', async () => {
  const daemon = await startDaemon();
  const followLink = async () =>
    (await fetch(/http\S+signin\S+/.exec(daemon.output)[0], { redirect: 'manual' })).headers.get(
      'set-cookie',
    );

  const setCookie = await followLink();

  expect(setCookie).toMatch(/HttpOnly; SameSite=Strict/);
  expect(await followLink()).toBeNull();
  const [cookie] = setCookie.split(';');
  expect(await getStatuses(daemon, { cookie })).toEqual([200, 101]);
  expect(await getStatuses(daemon, { cookie: cookie.replace('=1', '=9') })).toEqual([401, 401]);
});

test('an invalid request gets an error that names its cause, and starts no work', async () => {
  const daemon = await startDaemon();
  const cases = [
    ['/webhook', '{"message": ', 400, 'not valid JSON'],
    ['/webhook', '[]', 400, 'expected object'],
    ['/webhook', { message: 5 }, 400, 'message: Invalid input: expected string'],
    ['/webhook', { message: ' ' }, 400, 'message: must not be empty'],
    ['/webhook', { message: 'hi', budget_usd: -1 }, 400, 'budget_usd'],
    ['/webhook', { message: 'hi', agent: 'nobody' }, 400, 'no agent named "nobody"'],
    ['/webhook', { message: 'x'.repeat(2 ** 20) }, 413, 'limits.body_bytes'],
    ['/webhook?mode=later', { message: 'hi' }, 400, 'mode'],
    ['/api/runs', { task: 'hi', model: 'nowhere/none' }, 400, 'nowhere'],
    ['/api/runtime/tasks/w1/kill?cascade=maybe', {}, 400, 'cascade'],
    ['/api/nothing', {}, 404, 'no route'],
  ];
  for (const [path, body, status, cause] of cases) {
    expect(await daemon.post(path, body)).toMatchObject({
      status,
      body: { error: expect.stringContaining(cause) },
    });
  }
  expect((await daemon.get('/api/runtime/history')).rows).toEqual([]);
});

test('an invalid config, a port in use and a locked data directory each stop the daemon with the cause', async () => {
  const running = await startDaemon();
  const config = join(createTempDirectory(), 'bad.toml');
  writeFileSync(config, '[limits]\nmax_depth = "deep"\n');
  const serve = (...flags) =>
    runTroupe(['serve', '--port', '0', '--data-dir', new Daemon().dataDir, ...flags]);

  expect(await serve('--config', config)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/bad\.toml.*2.*limits\.max_depth/s),
  });
  expect(await serve('--port', `${running.port}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`Port ${running.port} on 127.0.0.1 is already in use`),
  });
  expect(await serve('--data-dir', running.dataDir)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Another Troupe daemon'),
  });
  expect((await running.get('/api/jobs')).total).toBe(0);
});
