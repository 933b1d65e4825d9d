import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openCheckout } from '../../../runtime/os/git/checkout.ts';
import { commitAll, commitAndMergeUpstream } from '../../../runtime/os/git/commits.ts';
import { listUnresolvedFiles } from '../../../runtime/os/git/conflicts.ts';
import {
  advancePlanBranch,
  choosePlanBranch,
  createPlanBranch,
  findMerge,
  recoverPlanBranch,
  toTaskWorktree,
} from '../../../runtime/extensions/plans/plan-branch.ts';
import { recoverWorktree } from '../../../runtime/os/git/recover.ts';
import { openRepository } from '../../../runtime/os/git/repository.ts';
import { prepareWorktree, removeWorktree } from '../../../runtime/os/git/worktree.ts';
import { createTempDirectory } from '../../support/daemon.ts';
import { git } from './fixtures.ts';

const write = ({ path }, name, text) => writeFileSync(join(path, name), text);
const read = ({ path }, name) => readFileSync(join(path, name), 'utf8');
const mergePlanBranch = (worktree) => commitAndMergeUpstream(worktree, 'Work');
const listConflicts = async (worktree) => listUnresolvedFiles(await openCheckout(worktree));

async function createFixture() {
  const home = createTempDirectory();
  const root = join(home, `-my "repo" é $x`);
  mkdirSync(root);
  git(root, 'init', '--quiet', '--initial-branch=main');
  write({ path: root }, 'a é.txt', 'base\n');
  git(root, 'add', '.');
  git(root, 'commit', '-m', 'Start');
  const plan = await choosePlanBranch(await openRepository(root), 'b1');
  await createPlanBranch(plan);
  const start = async (task, files = {}, lane = task) => {
    const worktree = { ...toTaskWorktree(plan, task, join(home, 'the lanes', lane)), task };
    await prepareWorktree(worktree);
    for (const [name, text] of Object.entries(files)) write(worktree, name, text);
    return worktree;
  };
  const advance = (task, { commit }) => advancePlanBranch(plan, { task, title: 'Title', commit });
  const merge = async (worktree) => advance(worktree.task, await mergePlanBranch(worktree));
  return { home, root, plan, start, advance, merge };
}

test('concurrent tasks merge once each, without changing the user checkout or running hooks', async () => {
  const { home, root, plan, start, advance, merge } = await createFixture();
  write({ path: root }, 'staged', 'mine');
  git(root, 'add', '.');
  git(root, 'config', 'commit.gpgSign', 'true');
  for (const hook of ['pre-commit', 'post-checkout', 'reference-transaction']) {
    writeFileSync(join(root, '.git/hooks', hook), `#!/bin/sh\ntouch ${home}/hooked`, { mode: 0o755 });
  }
  const index = readFileSync(join(root, '.git/index'));
  const [a, b, idle] = await Promise.all([start('a', { x: '1' }), start('b', { y: '2' }), start('idle')]);
  const [readyA, readyB] = await Promise.all([mergePlanBranch(a), mergePlanBranch(b)]);
  const [first, second] = await Promise.all([advance('a', readyA), advance('b', readyB)]);
  expect([first.outcome, second.outcome]).toEqual(['merged', 'behind']);
  await merge(b);
  await merge(idle);
  await createPlanBranch(plan);
  expect(await advance('a', readyA)).toEqual({ outcome: 'behind' });
  expect(await Promise.all(['a', 'idle', 'i.le', 'id'].map((task) => findMerge(plan, task)))).toEqual([
    first.commit,
    git(root, 'rev-parse', 'troupe/b1'),
    null,
    null,
  ]);
  expect(git(root, 'rev-list', '--count', '--first-parent', 'main..troupe/b1')).toBe('3');
  expect(git(root, 'diff', '--name-only', 'main', 'troupe/b1')).toBe('x\ny');
  expect(git(root, 'rev-parse', 'HEAD')).toBe(plan.repo.head);
  expect(readFileSync(join(root, '.git/index'))).toEqual(index);
  expect(existsSync(join(home, 'hooked'))).toBe(false);
  expect((await choosePlanBranch(plan.repo, 'b1')).name).toBe('troupe/b1-2');
});

test('uncommitted work survives preparing again, another task and removal', async () => {
  const { start } = await createFixture();
  const a = await start('a', { draft: 'work' }, 'lane-1');
  await prepareWorktree(a);
  await expect(start('b', {}, 'lane-1')).rejects.toThrow('is no longer on');
  expect(await removeWorktree(a, createTempDirectory())).toBe(false);
  await commitAll(a, 'Save');
  await expect(start('b', {}, 'lane-1')).rejects.toThrow('is no longer on');
  expect(await removeWorktree(a, createTempDirectory())).toBe(true);
  expect(read(await start('a'), 'draft')).toBe('work');
});

test('a conflict names its files until they are resolved, even if the markers are staged or committed', async () => {
  const { root, start, merge } = await createFixture();
  const [a, b] = [
    await start('a', { 'a é.txt': 'a\n', bin: '\0a' }),
    await start('b', { 'a é.txt': 'b\n', bin: '\0b' }),
  ];
  await merge(a);
  const conflict = { outcome: 'conflict', files: ['a é.txt', 'bin'] };
  expect(await mergePlanBranch(b)).toEqual(conflict);
  expect(await commitAll(b, 'Try')).toEqual(conflict);
  git(b.path, 'add', '.');
  expect(await listConflicts(b)).toEqual(['a é.txt']);
  git(b.path, 'commit', '-m', 'Careless');
  expect(await mergePlanBranch(b)).toEqual({ outcome: 'conflict', files: ['a é.txt'] });
  write(b, 'a é.txt', 'both\n');
  await merge(b);
  expect(git(root, 'show', 'troupe/b1:a é.txt')).toBe('both');
});

test('saving a conflicted file without markers resolves it', async () => {
  const { start, merge } = await createFixture();
  const [a, b] = [await start('a', { x: 'a\n' }), await start('b', { x: 'b\n' })];
  await merge(a);
  expect((await mergePlanBranch(b)).outcome).toBe('conflict');
  await expect.poll(() => (write(b, 'x', 'b\n'), listConflicts(b))).toEqual([]);
  expect((await merge(b)).outcome).toBe('merged');
});

test('recovery after a killed git removes locks and partial merges, and keeps work', async () => {
  const { root, plan, start, merge } = await createFixture();
  const a = await start('a', { draft: 'work' });
  for (const lock of ['worktrees/a/index', 'refs/heads/troupe/b1', 'refs/heads/troupe/b1-tasks/a'])
    write({ path: root }, `.git/${lock}.lock`, '');
  await expect(commitAll(a, 'Save')).rejects.toThrow('index.lock');
  await recoverPlanBranch(plan);
  await recoverWorktree(a);
  expect((await merge(a)).outcome).toBe('merged');

  // A filter runs while git writes files, which lets the test kill git at just that point.
  const killGitOnCheckout = () => git(root, 'config', 'filter.die.smudge', 'kill -9 $PPID');
  const restoreFilter = () => git(root, 'config', 'filter.die.smudge', 'cat');
  write({ path: root }, '.git/info/attributes', 'zz filter=die\n');
  const b = await start('b', { own: 'b' });
  await merge(await start('c', { early: 'c', zz: 'c' }));
  killGitOnCheckout();
  await expect(mergePlanBranch(b)).rejects.toThrow('git merge failed');
  await expect(start('d')).rejects.toThrow('git reset failed');
  restoreFilter();
  await recoverWorktree(b);
  expect(git(b.path, 'status', '--porcelain')).toBe('');
  await merge(b);
  expect(read(await start('d'), 'zz')).toBe('c');
  expect(git(root, 'show', 'troupe/b1:own')).toBe('b');
});

test('an incomplete or deleted worktree is recreated', async () => {
  const { root, start } = await createFixture();
  const a = await start('a');
  git(root, 'worktree', 'lock', '--reason', `Troupe is making or removing ${JSON.stringify(a.path)}`, a.path);
  rmSync(join(a.path, 'a é.txt'));
  expect(read(await start('a'), 'a é.txt')).toBe('base\n');
  rmSync(a.path, { recursive: true });
  expect(read(await start('a'), 'a é.txt')).toBe('base\n');
});

test('commit and merge fail if the user has switched branches', async () => {
  const { root, start, merge } = await createFixture();
  const a = await start('a', { x: '1' });
  git(root, 'switch', '--quiet', 'troupe/b1');
  await expect(merge(a)).rejects.toThrow('is checked out in');
  git(a.path, 'switch', '--quiet', 'main');
  await expect(commitAll(a, 'Save')).rejects.toThrow('is no longer on troupe/b1-tasks/a');
});

test('a directory without a repository or a commit is refused, and an aborted call stops', async () => {
  const { home, plan } = await createFixture();
  await expect(openRepository(home)).rejects.toThrow('is not a usable git checkout');
  git(home, 'init', '--quiet');
  await expect(openRepository(home)).rejects.toThrow('has no commits');
  await expect(findMerge(plan, 'a', AbortSignal.abort())).rejects.toThrow('aborted');
});
