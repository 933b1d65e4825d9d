import { expect, onTestFinished, test } from 'vitest';
import { spawnCli } from './fixtures.ts';
import { connectMcpClient } from '../../integration/mcp/fixtures.ts';
import { startDaemon } from '../../support/daemon.ts';
import { startModelServer } from '../../support/model-server.ts';
import { startTelegram } from '../../support/telegram.ts';

test('work from a webhook, a channel, a schedule, MCP and chat is in one listing, and each can be killed', async () => {
  const model = await startModelServer({ protocol: 'openai', reply: () => ({ text: 'Well', hang: true }) });
  onTestFinished(() => model.close());
  const telegram = await startTelegram();
  const config = {
    providers: { local: { kind: 'openai-compatible', base_url: model.url } },
    agents: { main: { model: 'local/small' } },
    channels: { phone: telegram.config },
  };
  const daemon = await startDaemon(config, { env: telegram.env });

  const webhook = daemon.post('/webhook', { message: 'go' });
  telegram.simulateMessage(111, 'go');
  await daemon.post('/api/schedules', { name: 'soon', every_seconds: 1, message: 'go' });
  await (await connectMcpClient(daemon)).use('start_job', { task: 'go' });
  const chat = spawnCli(daemon, 'chat');
  chat.child.stdin.end('go\n');
  await expect.poll(() => model.open).toBe(5);
  await daemon.post('/api/schedules/soon/pause');

  const { running } = JSON.parse((await daemon.runCli('tasks', 'list', '--json')).stdout);
  expect(running.map((row) => row.job_kind).sort()).toEqual([
    'channel_message',
    'mcp_tool_call',
    'schedule',
    'session_message',
    'webhook',
  ]);
  for (const [killed, { id }] of running.entries()) {
    expect(await daemon.runCli('tasks', 'kill', id)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/killed/),
    });
    await expect.poll(() => model.open).toBe(4 - killed);
  }
  expect(await daemon.listRows()).toEqual([]);
  expect((await webhook).body.status).toBe('cancelled');
  expect([await chat.code, chat.stderr]).toEqual([1, expect.stringContaining('was cancelled')]);
});
