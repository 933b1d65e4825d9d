import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createToolStep, Daemon, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { requestTool, startModelDaemon } from '../../support/model-daemon.ts';
import {
  DONE,
  waitForGate,
  git,
  openGate,
  createRepository,
  runPlan,
  shellStep,
  CHECK_NEXT_BOX,
  writeFiles,
} from './fixtures.ts';

const WAITING = { say: 'I will continue when they report.' };
const CHILDREN = ['north', 'south', 'east'].map((task) => ({ task, agent: 'child' }));
const TASKS = [{ id: 'a', prompt: 'Work.' }];

async function runDelegatingPlan(delegation) {
  const daemon = new Daemon();
  const child = [shellStep(`${waitForGate(daemon)}; touch {{message}}`), DONE];
  await daemon.configure(createPlaybookConfig({ worker: [delegation, WAITING], child })).start();
  const repo = createRepository(daemon, 'repo');
  const plan = await runPlan(daemon, { repo, tasks: TASKS });
  return {
    daemon,
    plan,
    listMerged: () => git(repo, 'diff', '--name-only', 'main', plan.branch).split('\n'),
  };
}

test('a worker parks until its sub-agents report, and their work merges', async () => {
  const { daemon, plan, listMerged } = await runDelegatingPlan({
    calls: CHILDREN.map((args) => ({ tool: 'sessions_spawn', args })),
  });
  await plan.waitForAgent({ role: 'worker', parked_on: 'join' });
  expect(await plan.waitForTask('a')).toMatchObject({ step: 'working', progress: { iteration: 1 } });
  openGate(daemon);
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect(listMerged()).toEqual(['east', 'north', 'south']);
  expect((await plan.waitForTask('a')).progress.iteration).toBe(1);
});

test('a task waits for a batch that its worker did not join', async () => {
  const { daemon, plan, listMerged } = await runDelegatingPlan(
    createToolStep('sessions_spawn', { action: 'spawn_batch', tasks: CHILDREN }),
  );
  await plan.waitForAgent({ role: 'worker', status: 'exited' });
  openGate(daemon);
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect(listMerged()).toEqual(['east', 'north', 'south']);
});

test('the prompt after a looping worker reports the loop, and the stall names the cause', async () => {
  const { daemon } = await startModelDaemon(() => requestTool('read_file', { path: 'absent' }));
  const plan = await runPlan(daemon, { tasks: TASKS });
  await plan.waitForEnd();
  expect(await plan.waitForTask('a')).toMatchObject({
    exit_class: 'stall_timeout',
    error: expect.stringContaining('loop_detected'),
  });
  const { work_id } = await plan.waitForAgent({ agent_id: 'a-worker-2' });
  expect((await daemon.get(`/api/runtime/tasks/${work_id}`)).task).toContain(
    'The last worker failed (loop_detected)',
  );
});

test('a worker that deletes an open step, or writes .DONE itself, has not finished its task', async () => {
  const command = `${CHECK_NEXT_BOX}; sed -i '/Step 2/,$d' tasks/T-1/STATUS.md; touch tasks/T-1/.DONE`;
  const daemon = await startDaemon(createPlaybookConfig({ worker: [shellStep(command), DONE] }));
  writeFiles(daemon.root, {
    'tasks/T-1/PROMPT.md': '# T-1: Two\n\n### Step 1: One\n- [ ] a\n\n### Step 2: Two\n- [ ] b\n',
  });
  const plan = await runPlan(daemon, { packets: 'tasks' });
  expect((await plan.waitForEnd()).summary).toContain('missing the checkboxes of step 2');
  expect(existsSync(join(daemon.root, 'tasks/T-1/.DONE'))).toBe(false);
});
