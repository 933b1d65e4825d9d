import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { LogFile } from '../../../runtime/extensions/plans/artifacts/files.ts';
import { waitUntil, createTempDirectory, startDaemon } from '../../support/daemon.ts';
import { waitForGate, git, openGate, createRepository, runPlan } from './fixtures.ts';

const readJsonLines = (file) =>
  existsSync(file)
    ? readFileSync(file, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line))
    : [];

test(
  'a plan finishes after SIGKILL at each stage, with each task merged once and logged once',
  { timeout: 120_000 },
  async () => {
    const daemon = await startDaemon();
    const repo = createRepository(daemon, 'repo');
    const ids = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'];
    const tasks = ids.map((id, index) => ({
      id,
      command: `echo once >> ${id}; sleep 0.3`,
      depends_on: ids.slice(Math.max(0, index - 3), Math.max(0, index - 2)),
    }));
    const artifacts = join(daemon.root, '.pi');
    const plan = await runPlan(daemon, { repo, verify: 'sleep 0.1', tasks }, { artifacts });
    for (const type of [
      'process_started',
      'merge_start',
      'merge_success',
      'task_started',
      'process_exited',
    ]) {
      const socket = await daemon.openSocket('/api/feed?events=true');
      await new Promise((resolve) =>
        socket.on(
          'message',
          (data) => JSON.parse(data).events?.some((event) => event.type === type) && resolve(),
        ),
      );
      await daemon.crashAndRestart();
    }
    expect((await plan.waitForEnd()).summary).toBe('8 succeeded.');
    const merged = git(
      repo,
      'log',
      '--first-parent',
      '--format=%(trailers:key=Troupe-Task,valueonly)',
      plan.branch,
    );
    expect(merged.split(/\s+/).sort()).toEqual(ids);
    expect(ids.map((id) => git(repo, 'show', `${plan.branch}:${id}`))).toEqual(ids.map(() => 'once'));
    expect(git(repo, 'branch', '--format=%(refname:short)')).toBe(`main\n${plan.branch}`);
    expect(git(repo, 'worktree', 'list').split('\n')).toHaveLength(1);
    expect((await plan.listActions()).filter(({ action }) => action === 'recover_plan')).toHaveLength(5);

    // Crash again, before the artifact files include the plan's end.
    await daemon.crashAndRestart();
    const readEngineEvents = () => readJsonLines(join(artifacts, 'supervisor/events.jsonl'));
    await waitUntil(() => readEngineEvents().some(({ type }) => type === 'batch_complete'));
    await plan.post('artifacts');
    const written = readEngineEvents();
    expect(
      written
        .filter(({ type }) => type === 'merge_success')
        .map(({ taskId }) => taskId)
        .sort(),
    ).toEqual(ids);
    expect(readJsonLines(join(artifacts, 'supervisor/actions.jsonl'))[0]).toMatchObject({
      ts: expect.stringMatching(/Z$/),
      action: expect.any(String),
      batchId: plan.batch_id,
    });
    rmSync(join(artifacts, 'runtime'), { recursive: true });
    await plan.post('artifacts');
    expect(readEngineEvents()).toEqual(written);
    expect(readdirSync(join(artifacts, 'runtime', plan.batch_id)).sort()).toEqual([
      'agents',
      'lanes',
      'registry.json',
    ]);
  },
);

test('a command interrupted by a stop runs again in a clean worktree, and its changes are saved', async () => {
  const daemon = await startDaemon();
  const repo = createRepository(daemon, 'repo');
  const plan = await runPlan(daemon, {
    repo,
    tasks: [{ id: 'a', command: `echo line >> log; ${waitForGate(daemon)}` }],
  });
  const { cwd } = await plan.waitForAgent({ role: 'shell' });
  await waitUntil(() => existsSync(join(cwd, 'log')));
  await daemon.stop();
  openGate(daemon);
  await daemon.start();
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect(git(repo, 'show', `${plan.branch}:log`)).toBe('line');
  const { detail } = (await plan.listActions()).find(({ action }) => action === 'start_over');
  expect(git(repo, 'show', `${/refs\/\S+\w/.exec(detail)}:log`)).toBe('line');
});

test('without git, a command interrupted by a crash runs again only on retry', async () => {
  const daemon = await startDaemon();
  const plan = await runPlan(daemon, {
    lanes: 1,
    tasks: [
      { id: 'a', command: `echo line >> log; ${waitForGate(daemon)}` },
      { id: 'b', command: 'true' },
    ],
  });
  await waitUntil(() => existsSync(join(daemon.root, 'log')));
  await daemon.crashAndRestart();
  await plan.waitForEnd();
  expect(await plan.listTasks()).toMatchObject([
    { state: 'failed', exit_class: 'session_vanished' },
    { state: 'succeeded' },
  ]);
  expect(readFileSync(join(daemon.root, 'log'), 'utf8')).toBe('line\n');
  openGate(daemon);
  await plan.post('retry', { task: 'a' });
  expect((await plan.waitForEnd()).state).toBe('succeeded');
});

test('a log rotates, keeps three older files, and resumes after a partial line without duplicates', async () => {
  const directory = createTempDirectory();
  const file = join(directory, 'events.jsonl');
  const line = (seq, text = '') => ({ seq, batchId: 'b', text });
  const log = new LogFile(file, 'b');
  for (let seq = 1; seq <= 5; seq++) await log.append([line(seq, 'x'.repeat(8 << 20))]);
  expect(readdirSync(directory)).toEqual(['events.jsonl.1', 'events.jsonl.2', 'events.jsonl.3']);
  appendFileSync(file, '{"seq":6,"batchId":"b"');
  await new LogFile(file, 'b').append([line(5), line(6)]);
  expect(readFileSync(file, 'utf8').split('\n').slice(1)).toEqual([JSON.stringify(line(6)), '']);
});
