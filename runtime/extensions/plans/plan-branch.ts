import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Refusal } from '../../lib/refusal.ts';
import { toHeadline } from '../../lib/text.ts';
import type { Worktree } from '../../os/git/checkout.ts';
import { resolveCommit, openGit, toBranchRef } from '../../os/git/git.ts';
import { removeLockFiles } from '../../os/git/recover.ts';
import { withRepositoryLock, type Repository } from '../../os/git/repository.ts';

/** Stored before the branch is created. The branch starts at `repo.head`. */
export interface PlanBranch {
  repo: Repository;
  name: string;
}

type AdvanceResult =
  | { outcome: 'merged'; commit: string }
  /** Another task merged first. Call `commitAndMergeUpstream` and verify again. */
  | { outcome: 'behind' };

const TRAILER = 'Troupe-Task';

/** Git does not allow refs under `troupe/<batchId>/` while the branch `troupe/<batchId>` exists. */
const getTaskBranchName = (plan: PlanBranch, task: string): string => `${plan.name}-tasks/${task}`;

export function toTaskWorktree(plan: PlanBranch, task: string, path: string): Worktree {
  return { repo: plan.repo, branch: getTaskBranchName(plan, task), upstreamBranch: plan.name, path };
}

/** Chooses `troupe/<batchId>`, with a numeric suffix if that name is taken. Read-only. */
export async function choosePlanBranch(repo: Repository, batchId: string): Promise<PlanBranch> {
  const git = openGit(repo.root);
  if (await resolveCommit(git, toBranchRef('troupe'))) {
    throw new Refusal(
      'conflict',
      `${repo.root} has a branch named troupe, so git cannot make troupe/${batchId}. Rename it.`,
    );
  }
  for (let number = 1; ; number++) {
    const name = `troupe/${batchId}${number > 1 ? `-${number}` : ''}`;
    if (!(await git.run('for-each-ref', '--count=1', toBranchRef(name), toBranchRef(`${name}-tasks`))))
      return { repo, name };
  }
}

/** Does nothing if the branch exists. */
export async function createPlanBranch({ repo, name }: PlanBranch): Promise<void> {
  const git = openGit(repo.root);
  if (!(await resolveCommit(git, toBranchRef(name))))
    await git.run('update-ref', toBranchRef(name), repo.head, '');
}

/** Removes stale lock files from the plan's branches. Call it before any of the plan's tasks run. */
export function recoverPlanBranch(plan: PlanBranch): Promise<void> {
  const getRefPath = (branch: string) => join(plan.repo.gitDir, toBranchRef(branch));
  return withRepositoryLock(plan.repo, async () => {
    await rm(`${getRefPath(plan.name)}.lock`, { force: true });
    await removeLockFiles(getRefPath(getTaskBranchName(plan, '')));
  });
}

/**
 * Finds the merge commit of `task`. The branch is the source of truth after a crash. This may scan the
 * branch's whole history, so call it only for a task that an earlier attempt may have merged.
 */
export async function findMerge(
  { repo, name }: PlanBranch,
  task: string,
  signal?: AbortSignal,
): Promise<string | null> {
  const trailer = `--grep=^${TRAILER}: ${task.replaceAll('.', '[.]')}$`;
  const options = ['--first-parent', '--max-count=1', '--basic-regexp', trailer];
  return (
    (await openGit(repo.root, signal).run(
      'rev-list',
      ...options,
      `${repo.head}..${toBranchRef(name)}`,
      '--',
    )) || null
  );
}

/** Adds one merge commit for `task`, with exactly the tree of the verified `commit`. */
export function advancePlanBranch(
  plan: PlanBranch,
  { task, title, commit }: { task: string; title: string; commit: string },
  signal?: AbortSignal,
): Promise<AdvanceResult> {
  const git = openGit(plan.repo.root, signal);
  const ref = toBranchRef(plan.name);
  return withRepositoryLock(plan.repo, async () => {
    const tip = await git.run('rev-parse', '--verify', ref);
    if ((await git.tryRun('merge-base', '--is-ancestor', tip, commit)) === null) return { outcome: 'behind' };
    const checkout = await git.run('for-each-ref', '--format=%(worktreepath)', ref);
    if (checkout) {
      throw new Refusal(
        'conflict',
        `${plan.name} is checked out in ${checkout}, which a merge would disturb. Run "git switch --detach" there.`,
      );
    }
    const message = `Merge ${task}: ${toHeadline(title.replaceAll('\0', ''))}\n\n${TRAILER}: ${task}`;
    const merge = await git.run('commit-tree', `${commit}^{tree}`, '-p', tip, '-p', commit, '-m', message);
    try {
      await git.run('update-ref', ref, merge, tip);
    } catch (error) {
      const currentTip = await resolveCommit(git, ref);
      if (currentTip === tip) throw error;
      if (currentTip !== merge) return { outcome: 'behind' };
    }
    return { outcome: 'merged', commit: merge };
  });
}

/** The user's checkouts of the submodules that a merge commit moved to another commit. */
export async function listChangedSubmodules(
  { repo: { root } }: PlanBranch,
  merge: string,
): Promise<string[]> {
  if (!existsSync(join(root, '.gitmodules'))) return [];
  const changes = await openGit(root).run(
    'diff-tree',
    '-r',
    '-z',
    '--ignore-submodules=none',
    `${merge}^`,
    merge,
  );
  return [...changes.matchAll(/:160000 160000 [^\0]+\0([^\0]+)/g)].map(([, name = '']) => join(root, name));
}

/** Deletes the branch of `task` if it is fully merged and not checked out. */
export async function deleteTaskBranch(plan: PlanBranch, task: string, signal?: AbortSignal): Promise<void> {
  const git = openGit(plan.repo.root, signal);
  const ref = toBranchRef(getTaskBranchName(plan, task));
  const mergedCommit = await git.run(
    'for-each-ref',
    `--merged=${toBranchRef(plan.name)}`,
    '--format=%(if)%(worktreepath)%(then)%(else)%(objectname)%(end)',
    ref,
  );
  if (mergedCommit) await git.run('update-ref', '-d', ref, mergedCommit);
}
