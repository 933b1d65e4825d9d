import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import {
  DONE,
  waitForGate,
  git,
  openGate,
  createRepository,
  runPlan,
  shellStep,
  CHECK_NEXT_BOX,
} from './fixtures.ts';

const ALLOW_FILE = ['-c', 'protocol.file.allow=always'];

function addSubmodule(parent, url, path) {
  git(parent, ...ALLOW_FILE, 'submodule', 'add', '--quiet', url, path);
  git(parent, ...ALLOW_FILE, 'submodule', 'update', '--quiet', '--init', '--recursive');
  git(parent, 'commit', '--quiet', '-m', `Add ${path}`);
}

/** A repository whose submodule `vendor/my lib` has, if `isNested`, a submodule `core`. */
function createSuperproject(daemon, { isNested = false } = {}) {
  const lib = createRepository(daemon, 'lib', { 'lib.txt': 'lib\n' });
  if (isNested) addSubmodule(lib, createRepository(daemon, 'core', { 'core.txt': 'core\n' }), 'core');
  const repo = createRepository(daemon, 'repo');
  addSubmodule(repo, lib, 'vendor/my lib');
  return repo;
}

/** Merges the plan as its user would, and returns a reader of the resulting files. */
function mergePlan(repo, plan) {
  git(repo, 'merge', '--quiet', plan.branch);
  git(repo, 'submodule', 'update', '--quiet', '--recursive', '--no-fetch');
  return (name) => readFileSync(join(repo, name), 'utf8');
}

test('tasks read and write nested submodules, and concurrent changes to one all merge', async () => {
  const daemon = await startDaemon();
  const repo = createSuperproject(daemon, { isNested: true });
  const plan = await runPlan(daemon, {
    repo,
    lanes: 4,
    verify: 'test -z "$(git status --porcelain)"',
    tasks: [
      {
        id: 'late',
        command: `cd vendor/my*; echo late > late; echo late > core/late; ${waitForGate(daemon)}`,
      },
      { id: 'reads', command: `cat vendor/my*/core/core.txt > copy; ${waitForGate(daemon)}` },
      {
        id: 'early',
        command: 'git submodule update --init; cd vendor/my*; echo early > early; echo early > core/early',
      },
      {
        id: 'last',
        command: 'cat vendor/my*/early vendor/my*/core/late > both',
        depends_on: ['early', 'late'],
      },
    ],
  });
  await plan.waitForTask('early', { state: 'succeeded' });
  openGate(daemon);
  const { state, summary } = await plan.waitForEnd();
  expect(state, summary).toBe('succeeded');
  expect(summary).toContain(`Push its branch ${plan.branch}-tasks/late`);
  expect(summary).not.toContain('reads:');
  expect((await plan.listTasks()).flatMap(({ worktrees }) => worktrees)).toEqual([]);
  expect(git(repo, 'status', '--porcelain')).toBe('');

  const read = mergePlan(repo, plan);
  expect(['copy', 'both', 'vendor/my lib/late', 'vendor/my lib/core/early'].map(read)).toEqual([
    'core\n',
    'early\nlate\n',
    'late\n',
    'early\n',
  ]);
});

test('a conflict inside a submodule parks the task until it is resolved', async () => {
  const daemon = await startDaemon();
  const repo = createSuperproject(daemon);
  const plan = await runPlan(daemon, {
    repo,
    tasks: [
      { id: 'late', command: `echo late > 'vendor/my lib/lib.txt'; ${waitForGate(daemon)}` },
      { id: 'early', command: `echo early > 'vendor/my lib/lib.txt'` },
    ],
  });
  await plan.waitForTask('early', { state: 'succeeded' });
  openGate(daemon);
  const { conflict, worktrees } = await plan.waitForTask('late', { parked_on: 'conflict' });
  expect(conflict.files).toEqual(['vendor/my lib/lib.txt']);
  writeFileSync(join(worktrees[0], conflict.files[0]), 'both\n');
  await plan.post('retry', { task: 'late' });
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect(mergePlan(repo, plan)(conflict.files[0])).toBe('both\n');
});

test('a command that a crash interrupts runs again in a reset submodule', async () => {
  const daemon = await startDaemon();
  const repo = createSuperproject(daemon);
  const started = join(daemon.root, 'started');
  const command = `echo once >> 'vendor/my lib/lib.txt'; touch ${started}; ${waitForGate(daemon)}`;
  const plan = await runPlan(daemon, { repo, tasks: [{ id: 'a', command }] });
  await waitUntil(() => existsSync(started));
  await daemon.crashAndRestart();
  openGate(daemon);
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect(mergePlan(repo, plan)('vendor/my lib/lib.txt')).toBe('lib\nonce\n');
  expect(git(join(repo, 'vendor/my lib'), 'for-each-ref', 'refs/troupe/rescued')).not.toBe('');
});

test('files in a nested repository or an uninitialised submodule park their task', async () => {
  const daemon = await startDaemon();
  const repo = createSuperproject(daemon);
  git(repo, 'submodule', 'deinit', '--quiet', '--all');
  const plan = await runPlan(daemon, {
    repo,
    tasks: [
      { id: 'nested', command: 'git init -q app && echo app > app/main' },
      { id: 'uninitialised', command: `echo new > 'vendor/my lib/new'` },
    ],
  });
  const uninitialised = await plan.waitForTask('uninitialised', { parked_on: 'conflict' });
  expect(uninitialised.conflict.reason).toContain('is not checked out as one');
  await plan.post('skip', { task: 'uninitialised' });
  const nested = await plan.waitForTask('nested', { parked_on: 'conflict' });
  expect(nested.conflict.reason).toContain('app/ is a nested git repository');
  rmSync(join(nested.worktrees[0], 'app/.git'), { recursive: true });
  await plan.post('retry', { task: 'nested' });
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect(git(repo, 'show', `${plan.branch}:app/main`)).toBe('app');
  expect(existsSync(join(uninitialised.worktrees[0], 'vendor/my lib/new'))).toBe(true);
});

test('ignored files and what verify writes are kept, and the summary says where', async () => {
  const daemon = await startDaemon();
  const repo = createRepository(daemon, 'repo', { '.gitignore': 'out/\nnode_modules/\n' });
  const plan = await runPlan(daemon, {
    repo,
    verify: 'test $TROUPE_TASK = a || touch report',
    tasks: [
      { id: 'a', command: 'mkdir out node_modules; echo data > out/result.csv; touch node_modules/x' },
      { id: 'b', command: 'true' },
    ],
  });
  const { summary, folder } = await plan.waitForEnd();
  const kept = `${folder}-ignored/a/default`;
  expect(summary).toContain(`a: Files that git ignores were moved to ${kept}.`);
  expect(summary).toContain(`b: ${folder}/b/default is kept`);
  expect(readFileSync(join(kept, 'out/result.csv'), 'utf8')).toBe('data\n');
  expect([join(kept, 'node_modules'), join(folder, 'a')].filter(existsSync)).toEqual([]);
});

test('a committed packet in an ignored directory merges with its checklist, reviews and .DONE', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ worker: [shellStep(CHECK_NEXT_BOX), DONE], judge: [{ say: 'Verdict: APPROVE' }] }),
  );
  const repo = createRepository(daemon, 'repo', {
    'tasks/T-1/PROMPT.md': '# T-1: One\n\n## Review Level: 2\n\n### Step 1: One\n- [ ] a\n',
  });
  writeFileSync(join(repo, '.git/info/exclude'), 'tasks/\n');
  const plan = await runPlan(daemon, { repo, packets: 'repo/tasks', reviewer: 'judge' });
  expect((await plan.waitForEnd()).summary).toBe('1 succeeded.');
  expect(git(repo, 'diff', '--name-only', 'main', plan.branch).split('\n')).toEqual(
    ['.DONE', '.reviews/R001-code-step1.md', 'STATUS.md'].map((name) => `tasks/T-1/${name}`),
  );
});
