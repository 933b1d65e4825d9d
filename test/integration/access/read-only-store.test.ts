import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createClient } from '../../../http/client.ts';
import { startDaemon } from '../../../http/daemon.ts';
import { createPlaybookConfig, createTempDirectory } from '../../support/daemon.ts';
import { startWebhook } from '../../support/webhooks.ts';

/** A daemon in this process, whose database a test can make read-only. */
async function startInProcess(config = {}) {
  const root = createTempDirectory();
  const configFile = join(root, 'troupe.toml');
  writeFileSync(
    configFile,
    stringify({ ...createPlaybookConfig({ slow: [{ wait_seconds: 600 }] }), ...config }),
  );
  const daemon = await startDaemon({ dataDir: join(root, 'data'), configFile, port: 0 });
  onTestFinished(() => daemon.close());
  return { daemon, call: createClient(daemon).call };
}

test('with a read-only store, a write returns 503, and reads, kills and revocations take effect', async () => {
  const { daemon, call } = await startInProcess();
  const { work_id: id } = await call('POST /api/runs', { body: { task: 'wait' } });
  const { token } = await call('POST /api/tokens', { body: { name: 'eyes', role: 'viewer' } });

  daemon.runtime.store.db.pragma('query_only = ON');
  const refused = { status: 503 };
  await expect(call('POST /api/runtime/tasks/:id/top-up', { id, body: { usd: 1 } })).rejects.toMatchObject(
    refused,
  );
  expect((await call('GET /api/status')).problems[0].problem).toContain('New work is refused');
  expect((await call('POST /api/console/links')).url).toContain('/signin');
  expect((await call('POST /api/runtime/tasks/:id/pause', { id })).paused).toBe(true);
  expect((await call('POST /api/runtime/tasks/:id/kill', { id })).targets).toMatchObject([
    { outcome: 'killed' },
  ]);
  await expect(call('POST /api/tokens/:id/revoke', { id: 'eyes' })).rejects.toThrow('refused from now on');
  await expect(createClient({ url: daemon.url, token }).call('GET /api/me')).rejects.toThrow('was revoked');
});

test('with a read-only store, a sent message is reported sent, and a rejected request changes no schedule', async () => {
  const hook = await startWebhook();
  for (const [name, value] of Object.entries(hook.env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { daemon, call } = await startInProcess({ channels: { ops: hook.config } });
  const timing = { every_seconds: 3600 };
  await call('POST /api/schedules', { body: { name: 'report', message: 'go', ...timing } });

  daemon.runtime.store.db.pragma('query_only = ON');
  const body = { recipient: 'default', message: 'The disk is full.' };
  expect((await call('POST /api/channels/:id/send', { id: 'ops', body })).delivered).toBe(true);
  expect((await call('POST /api/channels/:id/probe', { id: 'ops' })).ok).toBe(true);
  expect((await call('POST /api/schedules/preview', { body: timing })).next_unix_ms).toHaveLength(5);
  expect((await call('POST /api/schedules/:id/pause', { id: 'report' })).state).toBe('paused');
  for (const key of ['POST /api/schedules/:id/resume', 'DELETE /api/schedules/:id'])
    await expect(call(key, { id: 'report' })).rejects.toMatchObject({ status: 503 });
  expect((await call('GET /api/schedules')).schedules).toMatchObject([{ state: 'paused' }]);
});
