import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { issueToken } from '../access/fixtures.ts';
import { createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { startWebhook } from '../../support/webhooks.ts';

const STEPS = [{ say: 'Done.' }];
const listProblems = async (daemon) =>
  (await daemon.get('/api/status')).problems.map(({ problem }) => problem);

test('the check, a reload and Status name the tokens and schedules that a config breaks', async () => {
  const hook = await startWebhook();
  const config = { ...createPlaybookConfig({ main: STEPS, helper: STEPS }), channels: { ops: hook.config } };
  const daemon = await startDaemon(config, { env: hook.env });
  await issueToken(daemon, 'ci', 'client', { agents: ['helper'] });
  const deliver = { channel: 'ops', recipient: 'default' };
  await daemon.post('/api/schedules', {
    name: 'report',
    cron: '@daily',
    message: 'x',
    agent: 'helper',
    deliver,
  });
  expect(await daemon.get('/api/status')).toMatchObject({ status: 'ok', problems: [] });

  daemon.configure(createPlaybookConfig({ main: STEPS }));
  const warnings = [
    'token "ci" names the agent "helper"',
    'schedule "report" names the agent "helper"',
    'schedule "report" delivers to ops:default',
  ].map((text) => expect.stringContaining(text));
  const text = readFileSync(daemon.configFile, 'utf8');
  expect((await daemon.post('/api/config/check', { text })).body).toMatchObject({ problems: [], warnings });
  expect(await listProblems(daemon)).toEqual(Array(3).fill(expect.stringMatching(/^Once the edits/)));

  expect((await daemon.runCli('config', 'reload')).stdout).toContain('Warning: The token "ci"');
  await daemon.crashAndRestart();
  expect(await listProblems(daemon)).toEqual(warnings);
  await daemon.post('/api/tokens/ci/revoke');
  await daemon.request('DELETE', '/api/schedules/report');
  expect((await daemon.get('/api/status')).status).toBe('ok');
});

test('Status is degraded while the file is invalid or deleted', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: STEPS }));
  const text = readFileSync(daemon.configFile, 'utf8');
  const chat = { kind: 'signal', base_url: daemon.url, allow: ['+15550111'], agent: 'helper' };
  daemon.configure({ ...createPlaybookConfig({ main: STEPS }), channels: { chat } });
  expect(await listProblems(daemon)).toEqual([
    expect.stringMatching(/:\d+: channels.chat.agent names no agent/),
  ]);
  writeFileSync(daemon.configFile, Buffer.from([0xff]));
  expect(await listProblems(daemon)).toEqual([expect.stringContaining('cannot be read')]);

  rmSync(daemon.configFile);
  expect(await daemon.get('/api/status')).toMatchObject({
    status: 'degraded',
    problems: [{ problem: expect.stringContaining('was deleted') }],
  });
  expect((await daemon.get('/api/config')).problems).toMatchObject([
    { message: expect.stringContaining('was deleted') },
  ]);
  writeFileSync(daemon.configFile, text);
  expect(await listProblems(daemon)).toEqual([]);
});
