import { expect, test } from 'vitest';
import { startManualModel, isRunning } from '../recovery/fixtures.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';

const WORKER_SLOT = 'a free worker slot (limits.max_workers)';

test('an agent that waits for approval releases its worker and permit, and queues to reacquire them', async () => {
  const model = await startManualModel({ mode: 'process', approval: 'ask' });
  const daemon = await startDaemon({ ...model.config, limits: { max_workers: 1 } });
  const first = await daemon.startRun('first');
  const request = await model.next('first');
  const { pid } = await daemon.waitForRow({ id: first.work_id });
  const second = await daemon.startRun('second');
  await daemon.waitForRow({ id: second.work_id, state: 'queued', waits_for: WORKER_SLOT });
  expect((await daemon.runCli('tasks', 'list')).stdout).toContain(`(waits for ${WORKER_SLOT})`);

  request.answer({ calls: [{ name: 'shell', args: { command: 'echo approved' } }] });
  const admitted = await model.next('second');
  await daemon.waitForRow({ id: first.work_id, parked_on: 'approval', pid: undefined });
  expect(isRunning(pid)).toBe(false);

  const { id } = await daemon.waitForRow({ kind: 'tool_call', parked_on: 'approval' });
  await daemon.post(`/api/approvals/${id}`, { decision: 'approve' });
  await daemon.waitForRow({ id: first.work_id, waits_for: WORKER_SLOT });
  admitted.answer({ text: 'done' });
  const resumed = await model.next('first');
  expect(resumed.messages.at(-1).text).toBe('approved\n');
  resumed.answer({ text: 'done' });
  expect(await daemon.waitForEnd(first.run_id)).toMatchObject({ state: 'succeeded', attempt: 1 });
  expect(await daemon.listEvents(first.run_id, 'agent_crashed')).toEqual([]);
});

test('a waiting agent has no worker after a restart, and killing it releases no permit twice', async () => {
  const steps = { asks: [createToolStep('shell', { command: 'true' })], sleeps: [{ wait_seconds: 600 }] };
  const daemon = await startDaemon({
    ...createPlaybookConfig(steps, { mode: 'process' }),
    limits: { max_workers: 1 },
  });
  const { work_id } = await daemon.startRun('go');
  await daemon.waitForRow({ id: work_id, parked_on: 'approval' });
  await daemon.crashAndRestart();
  expect((await daemon.waitForRow({ id: work_id, parked_on: 'approval' })).pid).toBeUndefined();

  const { body } = await daemon.post(`/api/runtime/tasks/${work_id}/kill`);
  expect(body.targets).toMatchObject([{ outcome: 'killed' }, { outcome: 'killed' }]);
  const holder = await daemon.startRun('go', { agent: 'sleeps' });
  const queued = await daemon.startRun('go', { agent: 'sleeps' });
  await daemon.waitForRow({ id: holder.work_id, state: 'running' });
  await daemon.waitForRow({ id: queued.work_id, waits_for: WORKER_SLOT });
});
