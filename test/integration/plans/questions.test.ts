import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createToolStep, Daemon, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { DONE, waitForGate, git, openGate, createRepository, runPlan, shellStep } from './fixtures.ts';

const QUESTION = 'May I drop the users table?';
const ASK = createToolStep('escalate_to_supervisor', { message: QUESTION, wait: true });
const REPORT = { say: '{{result.answer}}' };
const TASKS = [{ id: 'a', prompt: 'Migrate.' }];

async function restart(daemon, signal) {
  await daemon.stop(signal);
  await daemon.start();
}

test.each(['task', 'process'])(
  'a worker in %s mode waits on its question across restarts and broadcasts, until it is answered',
  async (mode) => {
    const daemon = await startDaemon({
      ...createPlaybookConfig({ worker: [ASK, REPORT] }),
      limits: { steer_queue: 2 },
    });
    const plan = await runPlan(daemon, { tasks: [{ ...TASKS[0], mode }] });
    const { work_id } = await plan.waitForAgent({ parked_on: 'reply' });
    // These two also fill its queue.
    await plan.post('mail', { message: 'Lunch is at noon.' });
    await plan.post('mail', { message: 'Yes, really.', mode: 'interrupt' });
    for (const signal of ['SIGKILL', 'SIGTERM']) {
      await restart(daemon, signal);
      await plan.waitForAgent({ work_id, parked_on: 'reply' });
      expect((await plan.waitForTask('a')).question).toBe(QUESTION);
    }
    expect((await daemon.runCli('plan', 'status', plan.work_id)).stdout).toContain(`Asks: ${QUESTION}`);
    expect(await daemon.listEvents(work_id, 'tool_result')).toEqual([]);

    await plan.post('mail', { to: 'a', message: 'No.' });
    expect((await plan.waitForEnd()).state).toBe('succeeded');
    const [result] = await daemon.listEvents(work_id, 'tool_result');
    expect(JSON.parse(result.payload.summary).answer).toBe('No.');
    expect(await plan.listEvents('escalation_sent')).toHaveLength(1);
    expect((await plan.listMail()).map(({ state }) => state)).toEqual(Array(4).fill('delivered'));
  },
);

test("a child's result does not answer a question", async () => {
  const daemon = new Daemon();
  const worker = [createToolStep('sessions_spawn', { task: 'Help.', agent: 'child' }), ASK, REPORT];
  await daemon
    .configure(createPlaybookConfig({ worker, child: [shellStep(waitForGate(daemon)), DONE] }))
    .start();
  const plan = await runPlan(daemon, { tasks: TASKS });
  const { work_id } = await plan.waitForAgent({ role: 'worker', parked_on: 'reply' });
  openGate(daemon);
  await expect.poll(() => daemon.listEvents(work_id, 'message_queued'), { timeout: 20_000 }).toHaveLength(1);
  expect((await plan.waitForTask('a')).question).toBe(QUESTION);
});

test('an answer that is acknowledged while the plan is paused survives a crash', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ worker: [ASK, REPORT] }));
  const plan = await runPlan(daemon, { tasks: TASKS });
  const { work_id } = await plan.waitForAgent({ parked_on: 'reply' });
  await plan.post('pause');
  await daemon.crashAndRestart();
  await plan.post('mail', { to: 'a', message: 'No.' });
  await daemon.crashAndRestart();
  await plan.post('resume');
  expect((await daemon.waitForEnd(work_id)).result).toBe('No.');
  expect(await plan.listEvents('escalation_sent')).toHaveLength(1);
});

test('the supervisor agent answers consecutive questions without a rate limit', async () => {
  const answer = createToolStep('send_agent_message', { to: 'a', message: 'No.' });
  const daemon = await startDaemon(
    createPlaybookConfig({ worker: [ASK, { wait_seconds: 0.5, ...ASK }, REPORT], boss: [answer, DONE] }),
  );
  const plan = await runPlan(daemon, { supervisor: 'boss', tasks: TASKS });
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect((await plan.listActions()).map(({ result }) => result)).toEqual(['success', 'success']);
});

test('a worker that crashes while waiting is not restarted, and a retry includes its question', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ worker: [ASK, REPORT] }));
  const plan = await runPlan(daemon, { tasks: [{ ...TASKS[0], mode: 'process' }] });
  process.kill((await plan.waitForAgent({ parked_on: 'reply' })).pid, 'SIGKILL');
  expect((await plan.waitForEnd()).state).toBe('failed');
  await plan.post('retry', { task: 'a' });
  const { work_id } = await plan.waitForAgent({ agent_id: 'a-worker-2' });
  expect((await daemon.get(`/api/runtime/tasks/${work_id}`)).task).toContain(QUESTION);
});

test('a segment request, a conflict and a blocked task each wait for their decision across restarts', async () => {
  const request = createToolStep('request_segment_expansion', {
    repo: 'web',
    reason: 'The page must follow.',
  });
  const daemon = await startDaemon(createPlaybookConfig({ worker: [request, DONE] }));
  const [api, web] = [createRepository(daemon, 'api'), createRepository(daemon, 'web')];
  const plan = await runPlan(daemon, {
    repos: { api, web },
    repo: 'api',
    lanes: 4,
    tasks: [
      { id: 'late', command: `echo late > README.md; ${waitForGate(daemon)}` },
      { id: 'early', command: 'echo early > README.md' },
      { id: 'asks', prompt: 'Work.' },
      { id: 'fails', command: 'false' },
      { id: 'blocked', command: 'true', depends_on: ['fails'] },
    ],
  });
  await plan.waitForTask('early', { state: 'succeeded' });
  openGate(daemon);
  const expectWaiting = async () => {
    await plan.waitForTask('asks', { parked_on: 'reply' });
    await plan.waitForTask('blocked', { state: 'blocked' });
    return plan.waitForTask('late', { parked_on: 'conflict' });
  };
  const { worktrees } = await expectWaiting();
  for (const signal of ['SIGKILL', 'SIGTERM']) {
    await restart(daemon, signal);
    await expectWaiting();
  }
  expect(await plan.listEvents('merge_success')).toHaveLength(1);
  expect(await plan.listEvents('escalation_sent')).toHaveLength(3);

  writeFileSync(join(worktrees[0], 'README.md'), 'both\n');
  await plan.post('retry', { task: 'late' });
  await plan.post('segments', { task: 'asks', repo: 'web', approve: false });
  await plan.post('skip', { task: 'fails' });
  expect((await plan.waitForEnd()).summary).toBe('4 succeeded, 1 skipped.');
  expect(git(api, 'show', `${plan.branch}:README.md`)).toBe('both');
});

test('mail that was queued before a question does not answer it', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ worker: [{ wait_seconds: 3, ...ASK }, REPORT] }));
  const plan = await runPlan(daemon, { tasks: TASKS });
  await plan.waitForAgent({ status: 'running' });
  await plan.post('mail', { to: 'a', message: 'Yes, use SQLite.' });
  await plan.waitForAgent({ parked_on: 'reply' });
  expect((await plan.waitForTask('a')).question).toBe(QUESTION);
});
