import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Redactor } from '../../../runtime/lib/redaction.ts';
import { waitUntil, TOKEN } from '../../support/daemon.ts';
import { useNats } from '../../support/nats.ts';
import { PROVIDER_KEY, readFileCall, shellCall, startToolDriver } from './tool-driver.ts';

function redact(secrets, text) {
  const redactor = new Redactor();
  redactor.addSecrets(secrets);
  return redactor.redact(text);
}

test.each([
  ['a longer secret that contains another', ['abcd1234', 'abcd1234efgh'], 'x abcd1234efgh', 'x [redacted]'],
  ['the JSON and URL encodings', ['p"a$$/w0rd'], 'p\\"a$$/w0rd p%22a%24%24%2Fw0rd', '[redacted] [redacted]'],
  ["a URL's password", ['postgres://app:s3cr3t-pw@db/app'], 'app s3cr3t-pw', 'app [redacted]'],
  ["a header's value", ['x-key=hc-123456,x-team=blue'], 'hc-123456 blue', '[redacted] blue'],
  [
    'no placeholder or common word',
    ['ollama', '', undefined, 'pg://a:postgres@db'],
    'ollama postgres',
    'ollama postgres',
  ],
])('redaction covers %s', (_, secrets, text, expected) => {
  expect(redact(secrets, text)).toBe(expected);
});

describe.each(['task', 'process', 'remote'])('in %s mode', (mode) => {
  const { startFleet } = mode === 'remote' ? useNats() : {};

  test('no configured secret reaches the model, the API or the database', async () => {
    const env = { HOOK_URL: 'http://127.0.0.1:1/hook-0123456789', DEPLOY_TOKEN: 'deploy-0123456789' };
    // A node's values differ from the daemon's.
    const nodeEnv = { DEPLOY_TOKEN: 'node-deploy-0123456789' };
    const { daemon, server, workspace, runJob } = await startToolDriver(
      { main: { approval: 'auto', env: ['DEPLOY_TOKEN'] } },
      {
        mode,
        startFleet,
        env,
        nodeEnv,
        config: { channels: { hook: { kind: 'webhook', url_env: 'HOOK_URL' } } },
      },
    );
    const secrets = [PROVIDER_KEY, TOKEN, ...Object.values(env)];
    writeFileSync(join(workspace, 'notes'), secrets.join(' '));
    // The output's first 16 KB end, and its last 16 KB begin, inside the key.
    const padding = `${'.'.repeat(79)}\n`.repeat(205).slice(0, 16 * 1024 - 12);
    writeFileSync(join(workspace, 'long'), [padding, padding, padding].join(PROVIDER_KEY));
    const fourMarkers = Array(4).fill('[redacted]').join(' ');

    const results = await runJob([
      readFileCall('notes'),
      shellCall('echo $DEPLOY_TOKEN'),
      shellCall('cat notes; exit 3'),
      shellCall('cat long'),
    ]);
    expect(results.slice(0, 3)).toEqual([fourMarkers, '[redacted]\n', expect.stringContaining(fourMarkers)]);
    expect(results[3]).toMatch(/\.\[redacted]\n\[\d+ bytes left out]\n\[redacted]\./);

    await daemon.startRun(JSON.stringify([shellCall('cat notes', true), shellCall('cat notes; sleep 600')]));
    const { id } = await daemon.waitForRow({ kind: 'process', name: 'cat notes; sleep 600' });
    expect(await waitUntil(async () => (await daemon.get(`/api/runtime/tasks/${id}`)).output)).toBe(
      fourMarkers,
    );
    const delivery = await waitUntil(async () => (await daemon.get('/api/deliveries')).deliveries[0]);
    expect(JSON.stringify(delivery)).toContain(fourMarkers);
    await daemon.post('/api/runtime/kill');

    const databaseFiles = readdirSync(daemon.dataDir).filter((name) => /\.(db|sqlite)(-wal)?$/.test(name));
    const stored = databaseFiles.map((name) => readFileSync(join(daemon.dataDir, name), 'latin1')).join();
    expect(stored).toContain(fourMarkers);
    const exposed = stored + JSON.stringify(server.requests.map(({ body }) => body)) + daemon.output;
    expect(secrets.filter((secret) => exposed.includes(secret))).toEqual([]);
  });
});

test('an event holds no secret, even one that a prompt quotes', async () => {
  const { daemon } = await startToolDriver({ main: {} });
  const { work_id } = await daemon.startRun(JSON.stringify([readFileCall(PROVIDER_KEY)]));
  await daemon.waitForEnd(work_id);
  const events = JSON.stringify(await daemon.listEvents(work_id));
  expect(events).toContain('[redacted]');
  expect(events).not.toContain(PROVIDER_KEY);
});
