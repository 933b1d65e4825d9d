import { spawn } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import {
  createToolStep,
  cleanEnv,
  Daemon,
  MAIN,
  createPlaybookConfig,
  startDaemon,
  TOKEN,
} from '../../support/daemon.ts';
import {
  waitForGate,
  git,
  openGate,
  createRepository,
  runPlan,
  shellStep,
  CHECK_NEXT_BOX,
  writeFiles,
  writePlan,
} from './fixtures.ts';

const STEPS = '### Step 1: One\n- [ ] a\n\n### Step 2: Two\n- [ ] b\n';

test('a task starts once its dependencies are done and a lane is free, and a failure blocks only its dependents', async () => {
  const daemon = await startDaemon();
  const plan = await runPlan(daemon, {
    lanes: 2,
    tasks: [
      { id: 'slow', command: waitForGate(daemon) },
      { id: 'first', command: 'echo first >> order' },
      { id: 'second', command: 'echo $TROUPE_TASK >> order', depends_on: ['first'] },
      { id: 'bad', command: 'echo broken; test -e fixed' },
      { id: 'after-bad', command: 'true', depends_on: ['bad'] },
      { id: 'last', command: 'true', depends_on: ['after-bad', 'slow'] },
    ],
  });
  await expect.poll(plan.getTaskStates).toEqual({
    slow: 'running',
    first: 'succeeded',
    second: 'succeeded',
    bad: 'failed',
    'after-bad': 'blocked',
    last: 'blocked',
  });
  openGate(daemon);
  expect(await plan.waitForEnd()).toMatchObject({
    state: 'failed',
    summary: expect.stringContaining('bad: broken'),
  });
  expect(readFileSync(join(daemon.root, 'order'), 'utf8')).toBe('first\nsecond\n');
  expect(new Set((await plan.listAgents()).map(({ lane }) => lane))).toEqual(new Set([1, 2]));

  expect(await plan.post('resume')).toMatchObject({
    status: 409,
    body: { error: expect.stringContaining('nothing left to run') },
  });
  expect((await plan.post('retry', { task: 'first' })).status).toBe(409);
  expect((await plan.post('retry', { task: 'nope' })).status).toBe(404);
  writeFiles(daemon.root, { fixed: '' });
  expect((await plan.post('retry', { task: 'BAD' })).status).toBe(200);
  expect(await plan.waitForEnd()).toMatchObject({
    state: 'succeeded',
    attempt: 2,
    members: { succeeded: 6, failed: 0 },
  });
  expect((await plan.post('resume')).body.error).toContain('nothing left to run (6 succeeded)');
  expect(await daemon.listRows()).toEqual([]);
});

test('a skipped task lets its dependents run, and is stopped if it was running', async () => {
  const daemon = await startDaemon();
  const plan = await runPlan(daemon, {
    tasks: [
      { id: 'bad', command: 'false' },
      { id: 'stuck', command: waitForGate(daemon) },
      { id: 'next', command: 'true', depends_on: ['bad', 'stuck'] },
    ],
  });
  await plan.waitForTask('bad', { state: 'failed' });
  await plan.post('skip', { task: 'stuck' });
  expect((await plan.waitForEnd()).state).toBe('failed');
  await plan.post('skip', { task: 'bad' });
  expect((await plan.waitForEnd()).summary).toBe('1 succeeded, 2 skipped.');
});

test('tasks whose file scopes overlap never run at once', async () => {
  const daemon = await startDaemon();
  const plan = await runPlan(daemon, {
    tasks: [
      { id: 'a', command: waitForGate(daemon), files: ['src'] },
      { id: 'b', command: 'true', files: ['src/b.ts'] },
      { id: 'c', command: 'true', files: ['docs'] },
    ],
  });
  await expect.poll(plan.getTaskStates).toEqual({ a: 'running', b: 'pending', c: 'succeeded' });
  openGate(daemon);
  expect((await plan.waitForEnd()).state).toBe('succeeded');
});

test('without git, tasks run in the directory of the plan file, whatever its name', async () => {
  const daemon = await startDaemon();
  writeFiles(daemon.root, { 'site/release': '[[tasks]]\nid = "a"\ncommand = "touch ran"' });
  expect((await daemon.runCli('plan', 'run', join(daemon.root, 'site/release'))).code).toBe(0);
  expect(existsSync(join(daemon.root, 'site/ran'))).toBe(true);
});

test('a plan that cannot run is refused before anything starts, with the cause', async () => {
  const daemon = await startDaemon();
  const getError = async (plan, fields) =>
    (await daemon.post('/api/plans', { path: writePlan(daemon, plan), ...fields })).body.error;
  const task = { id: 'a', command: 'touch ran' };
  expect(await getError({ tasks: [{ ...task, depends_on: ['a'] }] })).toMatch(
    /plan.toml:\d+: .*cycle: a -> a/,
  );
  expect(await getError({ tasks: [task], reviewer: 'nobody' })).toContain('no agent named "nobody"');
  expect(await getError({ tasks: [task], repo: 'workspace' })).toContain('not a usable git checkout');
  expect(await getError({ tasks: [task] }, { path: 'plan.toml' })).toContain('absolute path');
  const repo = createRepository(daemon, 'repo', { 'sub/x': '' });
  expect(await getError({ tasks: [task], repo: 'a', repos: { a: repo, b: `${repo}/sub` } })).toContain(
    'the same repository',
  );
  writeFiles(daemon.root, { 'done/T-1/PROMPT.md': '# T-1: Old', 'done/T-1/.DONE': '' });
  expect(await getError({ packets: 'done' })).toContain('nothing left to run');
  expect((await daemon.get('/api/plans')).plans).toEqual([]);
  expect(existsSync(join(daemon.root, 'ran'))).toBe(false);
});

test("work merges into the plan's branch after it is verified, and the user's checkout is unchanged", async () => {
  const daemon = await startDaemon();
  const repo = createRepository(daemon, 'repo', { 'pkg/x': '' });
  writeFiles(repo, { 'README.md': 'my edit\n' });
  const plan = await runPlan(daemon, {
    repo: 'repo/pkg',
    verify: 'test ! -e poison || { echo poisoned; false; }',
    tasks: [
      { id: 'a', command: 'echo a > a' },
      { id: 'b', command: 'cat a > b', depends_on: ['a'] },
      { id: 'c', command: 'touch poison' },
    ],
  });
  await plan.waitForEnd();
  expect(git(repo, 'ls-tree', '-r', '--name-only', plan.branch).split('\n')).toEqual([
    'README.md',
    'pkg/a',
    'pkg/b',
    'pkg/x',
  ]);
  expect([git(repo, 'status', '--porcelain', '--branch'), git(repo, 'rev-list', '--count', 'main')]).toEqual([
    '## main\n M README.md',
    '1',
  ]);
  const [a, , c] = await plan.listTasks();
  expect(a.worktrees).toEqual([]);
  expect(c.error).toContain('poisoned');
  expect(existsSync(join(c.worktrees[0], 'pkg/poison'))).toBe(true);
  const { events } = await daemon.get('/api/diagnostics');
  expect(events).toContainEqual(expect.objectContaining({ type: 'merge_failed', taskId: 'c' }));
});

test('a conflict parks the task, names the files and frees the lane, also across a restart', async () => {
  const daemon = await startDaemon();
  const repo = createRepository(daemon, 'repo');
  const plan = await runPlan(daemon, {
    repo,
    lanes: 2,
    tasks: [
      { id: 'a', command: `echo a > README.md; ${waitForGate(daemon, 'a')}` },
      { id: 'b', command: `echo b > README.md; touch '${daemon.root}/a'; ${waitForGate(daemon)}` },
    ],
  });
  await plan.waitForTask('a', { state: 'succeeded' });
  openGate(daemon);
  await plan.waitForTask('b', { parked_on: 'conflict' });
  await daemon.crashAndRestart();
  const parked = await plan.waitForTask('b', { parked_on: 'conflict' });
  expect(parked).toMatchObject({ lane: null, conflict: { files: ['README.md'] } });
  expect((await plan.listMail()).map(({ kind, from_name }) => [kind, from_name])).toEqual([
    ['escalation', 'b'],
  ]);

  await plan.post('retry', { task: 'b' });
  await expect.poll(async () => (await plan.listEvents('merge_failed')).length).toBe(2);
  writeFileSync(join(parked.worktrees[0], 'README.md'), 'both\n');
  await plan.post('resume');
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect(git(repo, 'show', `${plan.branch}:README.md`)).toBe('both');
});

test('new workers start until all boxes are checked, and their costs are summed', async () => {
  const config = createPlaybookConfig({
    worker: [
      { ...shellStep(CHECK_NEXT_BOX), usage: { input_tokens: 1000, output_tokens: 0 } },
      { say: 'Tired.', usage: { input_tokens: 0, output_tokens: 0 } },
    ],
  });
  config.playbooks.worker.usd_per_mtok_in = 10;
  const daemon = await startDaemon(config);
  const repo = createRepository(daemon, 'repo', {
    'tasks/T-1/PROMPT.md': `# Task: T-1 - Two steps\n\n${STEPS}`,
  });
  const plan = await runPlan(daemon, { repo, packets: 'repo/tasks' });
  expect(await plan.waitForEnd()).toMatchObject({ state: 'succeeded', cost_usd: 0.02 });
  expect(await plan.waitForTask('T-1')).toMatchObject({
    cost_usd: 0.02,
    progress: { checked: 2, total: 2, iteration: 2 },
  });
  expect(git(repo, 'show', `${plan.branch}:tasks/T-1/STATUS.md`)).toContain('- [x] b');
  expect(git(repo, 'diff', '--name-only', 'main', plan.branch)).toBe('tasks/T-1/.DONE\ntasks/T-1/STATUS.md');
});

test('a packet that git ignores is finalized in place, and stays out of the history', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ worker: [shellStep(`touch made; ${CHECK_NEXT_BOX}`), { say: 'Done.' }] }),
  );
  const repo = createRepository(daemon, 'repo', { '.gitignore': 'tasks/\n', 'tasks/T-1/PROMPT.md': STEPS });
  const plan = await runPlan(daemon, { repo, packets: 'repo/tasks' });
  expect(await plan.waitForEnd()).toMatchObject({ state: 'succeeded' });
  expect(git(repo, 'diff', '--name-only', 'main', plan.branch)).toBe('made');
  expect(readFileSync(join(repo, 'tasks/T-1/STATUS.md'), 'utf8')).toContain('- [x] b');
  expect(git(repo, 'status', '--porcelain')).toBe('');
  expect(await plan.waitForTask('T-1')).toMatchObject({ packet_home: null, worktrees: [] });
  await expect(runPlan(daemon, { repo, packets: 'repo/tasks' })).rejects.toThrow('nothing left to run');
});

test.each([
  ['is untracked', {}, []],
  ['is staged and not committed', {}, ['tasks']],
  ['has an untracked STATUS.md', { 'tasks/T-1/PROMPT.md': STEPS }, []],
  ['has an edited STATUS.md', { 'tasks/T-1/PROMPT.md': STEPS, 'tasks/T-1/STATUS.md': '- [ ] a\n' }, []],
])('a packet that %s is finalized in place, and the plan’s branch merges', async (_, committed, staged) => {
  const tick = shellStep(`touch made; perl -pi -e 's/\\[ \\]/[x]/' .troupe/*/STATUS.md`);
  const daemon = await startDaemon(createPlaybookConfig({ worker: [tick, { say: 'Done.' }] }));
  const repo = createRepository(daemon, 'repo', committed);
  writeFiles(repo, { 'tasks/T-1/PROMPT.md': STEPS, 'tasks/T-1/STATUS.md': STEPS });
  git(repo, 'add', ...staged);
  const plan = await runPlan(daemon, { repo, packets: 'repo/tasks' });
  expect(await plan.waitForEnd()).toMatchObject({ state: 'succeeded' });
  expect(git(repo, 'diff', '--name-only', 'main', plan.branch)).toBe('made');
  git(repo, 'merge', '--quiet', plan.branch);
  expect(readFileSync(join(repo, 'tasks/T-1/STATUS.md'), 'utf8')).toContain('- [x] b');
  await expect(runPlan(daemon, { repo, packets: 'repo/tasks' })).rejects.toThrow('nothing left to run');
});

test('a committed packet gets its .DONE in the merge, even if a pattern ignores that name', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ worker: [{ say: 'Done.' }] }));
  const repo = createRepository(daemon, 'repo', { '.gitignore': '.DONE\n', 'tasks/T-1/prompt.md': 'Work.' });
  const plan = await runPlan(daemon, { repo, packets: 'repo/tasks' });
  await plan.waitForEnd();
  expect(existsSync(join(repo, 'tasks/T-1/.DONE'))).toBe(false);
  git(repo, 'merge', '--quiet', plan.branch);
  expect(existsSync(join(repo, 'tasks/T-1/.DONE'))).toBe(true);
});

test('three iterations without progress are a stall, but a task without steps is done when its worker answers', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ idler: [{ say: 'All done!' }] }));
  const plan = await runPlan(daemon, {
    tasks: [
      { id: 'steps', prompt: STEPS },
      { id: 'plain', prompt: 'Say hello.' },
    ],
  });
  await plan.waitForEnd();
  expect(await plan.listTasks()).toMatchObject([
    { state: 'failed', exit_class: 'stall_timeout', progress: { iteration: 3, checked: 0 } },
    { state: 'succeeded', progress: { iteration: 1, current_step: null, total: 0 } },
  ]);
});

test('a worker that is told to wrap up is followed by a new one, even without checkboxes', async () => {
  const config = createPlaybookConfig(
    {
      worker: [
        { ...shellStep('true'), usage: { input_tokens: 90_000, output_tokens: 0 } },
        { say: 'Out of room.', usage: { input_tokens: 91_000, output_tokens: 0 } },
      ],
    },
    { approval: 'auto', compaction: false },
  );
  config.playbooks.worker.context_window = 100_000;
  const daemon = await startDaemon(config);
  writeFiles(daemon.root, { 'tasks/b/PROMPT.md': 'A long job.', 'tasks/b/STATUS.md': 'Not started.' });
  const plan = await runPlan(daemon, { packets: 'tasks', tasks: [{ id: 'a', prompt: 'A long job.' }] });
  await plan.waitForEnd();
  const stalled = { exit_class: 'stall_timeout', progress: { iteration: 3 } };
  expect(await plan.listTasks()).toMatchObject([stalled, stalled]);
});

test("a failed verification goes to the next worker, and an agent's task has a budget and a timeout of its own", async () => {
  const config = createPlaybookConfig({
    worker: [shellStep('case {{message}} in *"needs a fix"*) touch fix;; esac'), { say: 'Done.' }],
    slow: [{ wait_seconds: 600 }],
    dear: [{ say: 'Done.' }],
  });
  config.playbooks.dear.usd_per_mtok_out = 1000;
  const daemon = await startDaemon(config);
  const plan = await runPlan(daemon, {
    repo: createRepository(daemon, 'repo'),
    verify: 'test -e fix || { echo needs a fix; false; }',
    tasks: [
      { id: 'a', prompt: 'Work.' },
      { id: 'slow', prompt: 'Wait.', agent: 'slow', timeout_seconds: 2 },
      { id: 'dear', prompt: 'Spend.', agent: 'dear', budget_usd: 0.01, depends_on: ['a'] },
    ],
  });
  await plan.waitForEnd();
  expect(await plan.listTasks()).toMatchObject([
    { state: 'succeeded', progress: { iteration: 2 } },
    { exit_class: 'wall_clock_timeout' },
    { exit_class: 'budget_exhausted' },
  ]);
  const slow = await plan.waitForAgent({ task_id: 'slow', status: 'timed_out' });
  expect(await daemon.listEvents(slow.work_id, 'agent_timeout')).toHaveLength(1);
  await plan.post('retry', { task: 'dear', top_up_usd: 10 });
  await plan.waitForTask('dear', { state: 'succeeded' });
});

test('a pause, a takeover, a kill and a resume all preserve uncommitted work', async () => {
  const daemon = new Daemon();
  await daemon
    .configure(
      createPlaybookConfig({
        worker: [shellStep(`echo draft >> draft; ${waitForGate(daemon)}`), { say: 'Done.' }],
      }),
    )
    .start();
  const repo = createRepository(daemon, 'repo');
  const plan = await runPlan(daemon, {
    repo,
    lanes: 1,
    tasks: [
      { id: 'a', prompt: 'Work.' },
      { id: 'b', command: 'true' },
    ],
  });
  const draft = join((await plan.waitForAgent({ task_id: 'a' })).cwd, 'draft');
  await expect.poll(() => existsSync(draft)).toBe(true);
  expect((await plan.post('resume')).status).toBe(409);
  await plan.post('pause');
  openGate(daemon);
  await plan.waitForAgent({ task_id: 'a', parked_on: 'paused' });
  await plan.post('supervisor/lock', { holder: 'operator' });
  await daemon.crashAndRestart();
  expect(await plan.getView()).toMatchObject({
    parked_on: 'paused',
    lanes: [{ status: 'paused', worker: { parked_on: 'paused' } }],
    supervisor: { lock: { holder: 'operator', pid: daemon.process.pid } },
  });

  const { body } = await daemon.post(`/api/runtime/tasks/${plan.batch_id}/kill`);
  expect(body.targets.map(({ kind, outcome }) => [kind, outcome])).toEqual([
    ['task', 'killed'],
    ['sub_agent', 'killed'],
  ]);
  expect(await plan.getTaskStates()).toEqual({ a: 'cancelled', b: 'pending' });
  expect(readFileSync(draft, 'utf8')).toBe('draft\n');
  await plan.post('resume');
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect(git(repo, 'show', `${plan.branch}:draft`)).toBe('draft\ndraft');
});

test('a paused plan starts no task until it is resumed', async () => {
  const daemon = await startDaemon();
  const plan = await runPlan(daemon, {
    lanes: 1,
    tasks: [
      { id: 'a', command: waitForGate(daemon) },
      { id: 'b', command: 'true' },
    ],
  });
  await daemon.post('/api/runtime/pause');
  openGate(daemon);
  await plan.waitForTask('a', { parked_on: 'paused' });
  expect((await plan.getTaskStates()).b).toBe('pending');
  await plan.post('resume');
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect((await plan.listEvents()).map(({ type }) => type)).toEqual(
    expect.arrayContaining(['batch_paused', 'batch_resumed']),
  );
});

test("a worker's changes to its worktree's .git link park the task, and git is not run there", async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      worker: [
        createToolStep('read_file', { path: '.git' }),
        createToolStep('write_file', { path: '.git', content: 'gitdir: other\n' }),
        { say: 'Done.' },
      ],
    }),
  );
  const plan = await runPlan(daemon, {
    repo: createRepository(daemon, 'repo'),
    tasks: [{ id: 'a', prompt: 'Work.' }],
  });
  expect((await plan.waitForTask('a', { parked_on: 'conflict' })).conflict.reason).toContain(
    '.git no longer points to',
  );
});

test('the command line checks, runs, shows and retries a plan, and prints no control character of its output', async () => {
  const daemon = await startDaemon();
  const path = writePlan(daemon, {
    tasks: [
      { id: 'a', command: 'printf "\\033[2Jno\\n"; test -e fixed' },
      { id: 'b', command: 'true', depends_on: ['a'] },
    ],
  });
  expect(JSON.parse((await daemon.runCli('plan', 'check', path, '--json')).stdout)).toMatchObject({
    tasks: [{ id: 'a' }, { depends_on: ['a'] }],
    problems: [],
  });
  expect((await daemon.runCli('plan', 'check', join(daemon.root, 'absent.toml'))).code).toBe(1);

  const run = await daemon.runCli('plan', 'run', path);
  expect(run).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^b +blocked/m),
    stderr: expect.stringContaining('task_failed'),
  });
  expect(run.stdout + run.stderr).not.toContain('\x1b');
  expect(await daemon.runCli('plan', 'resume', 'w1')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('nothing left to run'),
  });
  writeFiles(daemon.root, { fixed: '' });
  expect((await daemon.runCli('plan', 'retry', 'w1', 'a')).stdout).toContain('attempt 2');
  expect(await daemon.runCli('plan', 'status', 'w1', '--follow')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('2 succeeded'),
  });
  expect((await daemon.runCli('plan', 'status')).stdout).toMatch(/^w1 +succeeded +2\/2/m);
});

test('following a plan reports each command that waits for approval', async () => {
  const worker = [shellStep('true'), { wait_seconds: 1.5, ...shellStep('false') }, { say: 'Done.' }];
  const daemon = await startDaemon(createPlaybookConfig({ worker }, { approval: 'ask' }));
  const path = writePlan(daemon, { tasks: [{ id: 'a', prompt: 'Work.' }] });
  const env = { ...cleanEnv, TROUPE_URL: daemon.url, TROUPE_TOKEN: TOKEN };
  const run = spawn(process.execPath, [MAIN, 'plan', 'run', path], { env });
  onTestFinished(() => run.kill());
  let stderr = '';
  run.stderr.on('data', (text) => (stderr += text));
  for (const count of [1, 2]) {
    await expect.poll(() => stderr.match(/waits for approval/g)?.length).toBe(count);
    const { approvals } = await daemon.get('/api/approvals');
    await daemon.post(`/api/approvals/${approvals[0].id}`, { decision: 'approve' });
  }
  await expect.poll(() => run.exitCode).toBe(0);
});

test('the bundled example runs beside any config, across two repositories', { timeout: 90_000 }, async () => {
  const daemon = await startDaemon(createPlaybookConfig({ mine: [{ say: 'Hello.' }] }));
  const { code, stdout } = await daemon.runCli('plan', 'run', '--example', '--json');
  const { repos, tasks } = JSON.parse(stdout);
  expect([code, tasks.map(({ state }) => state)]).toEqual([0, Array(4).fill('succeeded')]);
  expect(repos.map(({ path, branch }) => git(path, 'ls-tree', '--name-only', branch))).toEqual([
    expect.stringMatching(/CHANGELOG.md.*accounts.sql.*sessions.sql/s),
    expect.stringMatching(/index.css.*sign-in.html/s),
  ]);
});
