import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { openCheckout, type Checkout, type Worktree } from './checkout.ts';
import { undoInterruptedMerge } from './commits.ts';
import { toBranchRef } from './git.ts';
import { withRepositoryLock } from './repository.ts';
import { scanSubmodules } from './submodules.ts';
import { pruneIfBroken } from './worktree.ts';

export async function removeLockFiles(directory: string): Promise<void> {
  const locks = (await readdir(directory).catch(() => [])).filter((name) => name.endsWith('.lock'));
  for (const name of locks) await rm(join(directory, name), { force: true });
}

async function unlockCheckout(checkout: Checkout): Promise<void> {
  await removeLockFiles(checkout.gitDir);
  for (const submodule of (await scanSubmodules(checkout)).submodules) await unlockCheckout(submodule);
}

/**
 * Cleans up after a killed git: stale locks, an interrupted merge or an incomplete worktree. No process may
 * be running in `worktree`.
 */
export function recoverWorktree(worktree: Worktree, signal?: AbortSignal): Promise<void> {
  const { repo, branch } = worktree;
  return withRepositoryLock(repo, async () => {
    await rm(join(repo.gitDir, `${toBranchRef(branch)}.lock`), { force: true });
    if (!(await pruneIfBroken(worktree))) return;
    const checkout = await openCheckout(worktree, signal);
    await unlockCheckout(checkout);
    await undoInterruptedMerge(checkout);
  });
}
