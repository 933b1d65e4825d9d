import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { waitForGate, git, openGate, createRepository, runPlan } from './fixtures.ts';

test('work that was committed on another branch parks its task, and is not left out of the merge', async () => {
  const daemon = await startDaemon();
  const repo = createRepository(daemon, 'repo');
  const commit = 'git add . && git -c user.name=Test -c user.email=test@localhost commit -qm Work';
  const command = `git switch -qc feature && echo work > made && ${commit}`;
  const plan = await runPlan(daemon, { repo, tasks: [{ id: 'a', command }] });
  const { conflict, worktrees } = await plan.waitForTask('a', { parked_on: 'conflict' });
  git(worktrees[0], .../"git (.+)"/.exec(conflict.reason)[1].split(' '), '--quiet');
  await plan.post('retry', { task: 'a' });
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect(git(repo, 'show', `${plan.branch}:made`)).toBe('work');
});

test('the dependents of a skipped task still wait for its dependencies', async () => {
  const daemon = await startDaemon();
  const plan = await runPlan(daemon, {
    tasks: [
      { id: 'a', command: `${waitForGate(daemon)}; test -e fixed` },
      { id: 'b', command: 'true', depends_on: ['a'] },
      { id: 'c', command: 'true', depends_on: ['b'] },
    ],
  });
  await plan.post('skip', { task: 'b' });
  expect(await plan.getTaskStates()).toEqual({ a: 'running', b: 'skipped', c: 'pending' });
  openGate(daemon);
  await plan.waitForEnd();
  expect(await plan.getTaskStates()).toEqual({ a: 'failed', b: 'skipped', c: 'blocked' });
  openGate(daemon, 'fixed');
  await plan.post('retry', { task: 'a' });
  expect((await plan.waitForEnd()).summary).toBe('2 succeeded, 1 skipped.');
});

test('concurrent commands on an ended plan are all applied', async () => {
  const daemon = await startDaemon();
  const tasks = Array.from({ length: 20 }, (_, index) => ({ id: `t${index}`, command: 'false' }));
  const plan = await runPlan(daemon, { lanes: 20, tasks });
  await plan.waitForEnd();
  await Promise.all(tasks.map(() => plan.getView()));
  await Promise.all(tasks.map(({ id }) => plan.post('skip', { task: id })));
  expect((await plan.waitForEnd()).summary).toBe('20 skipped.');
});

test('a running task that is skipped has stopped before its dependents start', async () => {
  const daemon = await startDaemon();
  const plan = await runPlan(daemon, {
    tasks: [
      { id: 'a', command: `trap 'sleep 0.2; echo a >> order; exit' TERM; : > order; ${waitForGate(daemon)}` },
      { id: 'b', command: 'echo b >> order', depends_on: ['a'] },
    ],
  });
  const readOrder = () => readFileSync(join(daemon.root, 'order'), 'utf8');
  await expect.poll(readOrder).toBe('');
  await plan.post('skip', { task: 'a' });
  await plan.waitForEnd();
  expect(readOrder()).toBe('a\nb\n');
});

test('a task that waits for a decision on a segment keeps its file scope, also across a restart', async () => {
  const request = createToolStep('request_segment_expansion', {
    repo: 'web',
    reason: 'The page must follow.',
  });
  const daemon = await startDaemon(createPlaybookConfig({ worker: [request, { say: 'Done.' }] }));
  const plan = await runPlan(daemon, {
    repos: { api: createRepository(daemon, 'api'), web: createRepository(daemon, 'web') },
    repo: 'api',
    tasks: [
      { id: 'a', prompt: 'Work.', files: ['src'] },
      { id: 'b', command: 'true', files: ['src'] },
    ],
  });
  await plan.waitForTask('a', { parked_on: 'reply' });
  expect((await plan.getTaskStates()).b).toBe('pending');
  await daemon.crashAndRestart();
  expect(await plan.getTaskStates()).toEqual({ a: 'parked', b: 'pending' });
  await plan.post('segments', { task: 'a', repo: 'web', approve: false });
  expect((await plan.waitForEnd()).state).toBe('succeeded');
});

test("a retry's top-up wakes the other tasks that wait for the plan's budget", async () => {
  const config = createPlaybookConfig({ worker: [{ say: 'Done.' }] }, { on_budget: 'park' });
  config.playbooks.worker.usd_per_mtok_out = 10;
  const daemon = await startDaemon(config);
  const plan = await runPlan(daemon, {
    budget_usd: 0,
    tasks: [
      { id: 'a', prompt: 'Work.' },
      { id: 'bad', command: 'false' },
    ],
  });
  await plan.waitForAgent({ task_id: 'a', parked_on: 'budget' });
  await plan.waitForTask('bad', { state: 'failed' });
  await plan.post('retry', { task: 'bad', top_up_usd: 10 });
  await plan.waitForTask('a', { state: 'succeeded' });
});

test('the registry of a long plan has its newest 200 agents, and older ones that are still live', async () => {
  const daemon = await startDaemon();
  const quick = Array.from({ length: 205 }, (_, index) => ({ id: `t${index}`, command: 'true' }));
  const plan = await runPlan(daemon, {
    lanes: 8,
    tasks: [{ id: 'slow', command: waitForGate(daemon) }, ...quick],
  });
  const file = join((await plan.getView()).artifacts, 'runtime', plan.batch_id, 'registry.json');
  const readStatuses = () =>
    Object.values(JSON.parse(readFileSync(file, 'utf8')).agents).map(({ status }) => status);
  await plan.waitForTask('t204', { state: 'succeeded' });
  await expect.poll(readStatuses).toEqual(['running', ...Array(200).fill('exited')]);
  openGate(daemon);
  await expect.poll(readStatuses).toEqual(Array(200).fill('exited'));
});

test('the since parameter returns only the tasks that may have changed', async () => {
  const daemon = await startDaemon();
  const plan = await runPlan(daemon, {
    lanes: 1,
    tasks: [
      { id: 'done', command: 'true' },
      { id: 'slow', command: waitForGate(daemon), depends_on: ['done'] },
      { id: 'bad', command: `${waitForGate(daemon, 'bad')}; false`, depends_on: ['slow'] },
      { id: 'behind', command: 'true', depends_on: ['bad'] },
      { id: 'spare', command: waitForGate(daemon, 'never') },
    ],
  });
  let seq = 0;
  async function fetchChanges() {
    const reply = await daemon.get(`/api/plans/${plan.batch_id}/tasks?since=${seq}`);
    seq = reply.seq;
    return Object.fromEntries(reply.tasks.map(({ id, state }) => [id, state]));
  }
  await plan.waitForTask('slow', { state: 'running' });
  expect(await fetchChanges()).toEqual(await plan.getTaskStates());
  expect(await fetchChanges()).toEqual({ slow: 'running' });
  openGate(daemon);
  await plan.waitForTask('bad', { state: 'running' });
  expect(await fetchChanges()).toEqual({ slow: 'succeeded', bad: 'running' });
  openGate(daemon, 'bad');
  await plan.waitForTask('spare', { state: 'running' });
  expect(await fetchChanges()).toEqual({ bad: 'failed', behind: 'blocked', spare: 'running' });
  await plan.post('skip', { task: 'bad' });
  expect(await fetchChanges()).toEqual({ bad: 'skipped', behind: 'pending', spare: 'running' });
  expect(await fetchChanges()).toEqual({ spare: 'running' });
});
