import { expect, test } from 'vitest';
import { waitForRequests, listPayloads, createScriptedAgent, startAcpDaemon } from './fixtures.ts';

const CACHE = { cachedReadTokens: 700, cachedWriteTokens: 200 };

test('cached tokens count once, whether a program reports them inside inputTokens or beside it', async () => {
  const daemon = await startAcpDaemon(createScriptedAgent());
  for (const usage of [
    { totalTokens: 1050, inputTokens: 1000, outputTokens: 50, ...CACHE },
    { totalTokens: 1050, inputTokens: 100, outputTokens: 50, ...CACHE },
    { totalTokens: 1050, inputTokens: null, outputTokens: 50, ...CACHE },
  ]) {
    const { work_id } = await daemon.startRun(`respond ${JSON.stringify({ stopReason: 'end_turn', usage })}`);
    expect(await daemon.waitForEnd(work_id)).toMatchObject({ state: 'succeeded', tokens: 1050 });
    expect(await listPayloads(daemon, work_id, 'usage_delta')).toMatchObject([
      { inputTokens: 100, outputTokens: 50, cacheReadTokens: 700, cacheWriteTokens: 200 },
    ]);
  }
});

test('a killed prompt is charged the cost that its program reports as it stops', async () => {
  const daemon = await startAcpDaemon(createScriptedAgent());
  const { work_id } = await daemon.startRun('bill-on-cancel 0.75');
  await waitForRequests(daemon, 1);
  const { targets } = (await daemon.post(`/api/runtime/tasks/${work_id}/kill`)).body;
  expect(targets).toMatchObject([{ outcome: 'killed' }]);
  expect(await daemon.waitForEnd(work_id)).toMatchObject({ state: 'cancelled', cost_usd: 0.75 });
});

test('the cost of a prompt whose program died after a report is marked as incomplete', async () => {
  const daemon = await startAcpDaemon(createScriptedAgent());
  const { work_id } = await daemon.startRun('overspend 0.5');
  const { pid } = await daemon.waitForRow({ id: work_id, cost_usd: 0.5 });
  process.kill(pid, 'SIGKILL');
  await daemon.waitForEnd(work_id);
  expect(await listPayloads(daemon, work_id, 'usage_delta')).toMatchObject([
    { costUsd: 0.5, estimated: false },
    { costUsd: null, estimated: true },
  ]);
});

test('only a prompt that ends its turn with some output succeeds', async () => {
  const daemon = await startAcpDaemon(createScriptedAgent());
  for (const [task, exit_class] of [
    ['respond {"stopReason":"max_tokens"}', 'output_limit'],
    ['respond {"stopReason":"max_turn_requests"}', 'step_limit'],
    ['respond {"stopReason":"refusal"}', 'api_error'],
    ['respond {"stopReason":"cancelled"}', 'unknown'],
    ['silent', 'api_error'],
  ]) {
    const { work_id } = await daemon.startRun(task);
    expect(await daemon.waitForEnd(work_id), task).toMatchObject({ state: 'failed', exit_class });
  }
});
