import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createPlaybookConfig, createToolStep, startDaemon, waitUntil } from '../../support/daemon.ts';
import { issueToken } from '../access/fixtures.ts';
import { createRepository, git, openGate, shellStep, waitForGate, writeFiles } from '../plans/fixtures.ts';

const RESULT = { say: '{{result}}' };
const commandSteps = [shellStep('sh -c {{message}}'), RESULT];
const listBranches = (repository) => git(repository, 'branch', '--format=%(refname:short)').split('\n');

test('a workspace must be an existing directory outside the data directory, set by an operator', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: commandSteps }));
  const repository = createRepository(daemon, 'repository');
  const { token } = await issueToken(daemon, 'app', 'client', { agents: ['main'] });
  for (const [fields, status, cause, options] of [
    [{ workspace: 'relative' }, 400, /absolute/],
    [{ workspace: join(daemon.root, 'missing') }, 400, /does not exist/],
    [{ workspace: join(repository, 'README.md') }, 400, /not a directory/],
    [{ workspace: daemon.dataDir }, 400, /data directory/],
    [{ workspace: repository }, 403, /Only an operator/, { token }],
  ]) {
    const expected = { status, body: { error: expect.stringMatching(cause) } };
    expect(await daemon.post('/api/runs', { task: 'pwd', ...fields }, options)).toMatchObject(expected);
    expect(await daemon.post('/api/sessions', fields, options)).toMatchObject(expected);
  }
  const isolated = { task: 'pwd', isolation: 'worktree' };
  expect((await daemon.post('/api/runs', isolated)).body.error).toMatch(/needs a git repository/);
  expect((await daemon.post('/api/runs', isolated, { token })).body.error).toMatch(/private workspace/);
  for (const mode of ['task', 'process']) {
    const { work_id } = await daemon.startRun('pwd', { workspace: repository, mode });
    expect((await daemon.waitForEnd(work_id)).result).toBe(`${repository}\n`);
  }
});

test("an isolated run commits to its own branch, and leaves the user's checkout alone", async () => {
  const config = createPlaybookConfig({
    main: commandSteps,
    broken: commandSteps,
    lead: [
      createToolStep('sessions_spawn', { task: '{{message}}', agent: 'main', isolation: 'worktree' }),
      { say: 'Waiting.' },
      { say: '{{last}}' },
    ],
  });
  config.agents.main.worktree_setup = 'mkdir -p node_modules; echo installed >> node_modules/log';
  config.agents.broken.worktree_setup = 'echo no compiler; exit 3';
  const daemon = await startDaemon(config);
  const repository = createRepository(daemon, 'repository', {
    '.gitignore': 'node_modules\n',
    'app/a.txt': 'a\n',
  });
  writeFiles(repository, { 'README.md': 'staged\n', 'notes.txt': 'untracked\n' });
  git(repository, 'add', 'README.md');
  git(repository, 'switch', '--quiet', '--detach');
  const status = git(repository, 'status', '--porcelain');
  const start = (task, fields) =>
    daemon.startRun(task, { workspace: repository, isolation: 'worktree', ...fields });
  const run = async (task, fields) => daemon.waitForEnd((await start(task, fields)).work_id);
  const listChanges = ({ branch }) => git(repository, 'diff', '--name-only', `HEAD...${branch}`);

  const unchanged = await run('cat README.md node_modules/log');
  expect(unchanged.result).toBe('base\ninstalled\n');
  const broken = await run('touch never', { agent: 'broken' });
  expect(broken.error).toMatch(/agents.broken.worktree_setup failed:\nno compiler/);
  await waitUntil(() => !listBranches(repository).some((name) => name.startsWith('troupe/')));
  expect(existsSync(unchanged.worktree.path)).toBe(false);

  const changed = await run('echo b > a.txt; echo new > new.txt', {
    workspace: join(repository, 'app'),
    mode: 'process',
  });
  expect(changed.worktree.commit).toBe(git(repository, 'rev-parse', changed.worktree.branch));
  expect(listChanges(changed.worktree)).toBe('app/a.txt\napp/new.txt');

  const lead = await run('echo child > child.txt', { agent: 'lead' });
  const [, branch] = /on the branch (\S+),/.exec(lead.result);
  expect([listChanges({ branch }), lead.worktree.commit]).toEqual(['child.txt', undefined]);

  const { session_id } = (
    await daemon.post('/api/sessions', { workspace: repository, isolation: 'worktree' })
  ).body;
  const send = async (message) =>
    (await daemon.post(`/api/sessions/${session_id}/message`, { message })).body.reply;
  await send('echo one > turn.txt');

  const killed = await start(`echo partial > partial.txt; ${waitForGate(daemon)}`);
  const crashed = await start(`echo kept > kept.txt; ${waitForGate(daemon)}`);
  const getWorktree = async ({ work_id }) => (await daemon.get(`/api/runs/${work_id}`)).worktree;
  await waitUntil(async () => existsSync(join((await getWorktree(killed)).path, 'partial.txt')));
  await waitUntil(async () => existsSync(join((await getWorktree(crashed)).path, 'kept.txt')));
  await daemon.post(`/api/runtime/tasks/${killed.work_id}/kill`);
  await waitUntil(async () => (await getWorktree(killed)).commit);
  expect(listChanges(await getWorktree(killed))).toBe('partial.txt');
  await daemon.crashAndRestart();
  openGate(daemon);
  const { worktree } = await daemon.waitForEnd(crashed.work_id);
  expect(listChanges(worktree)).toBe('kept.txt');
  expect(readFileSync(join(worktree.path, 'node_modules/log'), 'utf8')).toBe('installed\n');
  expect(await send('cat turn.txt node_modules/log')).toBe('one\ninstalled\n');

  await daemon.stop();
  await daemon.configure({ ...config, retention: { max_age_days: 1e-9 } }).start();
  await waitUntil(() => !existsSync(changed.worktree.path));
  expect(listChanges(changed.worktree)).toBe('app/a.txt\napp/new.txt');
  expect(git(repository, 'status', '--porcelain')).toBe(status);
});
