import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, realpath, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { Refusal } from '../../lib/refusal.ts';
import { assertOnBranch, openCheckout, type Worktree } from './checkout.ts';
import { resolveCommit, openGit, toBranchRef } from './git.ts';
import { prepareRemoval } from './removal.ts';
import { withRepositoryLock } from './repository.ts';
import { updateSubmodules } from './submodules.ts';

/** The lock reason of a worktree that is being created or removed, and so holds no work. */
const getLockReason = (path: string) => `Troupe is making or removing ${JSON.stringify(path)}`;
const readText = async (file: string) => (await readFile(file, 'utf8').catch(() => '')).replace(/\n$/, '');

/** Finds git's administrative directory for the worktree, even if `path` no longer exists. */
async function findAdminDirectory({
  repo,
  path,
}: Worktree): Promise<{ directory: string; isIncomplete: boolean } | null> {
  const adminRoot = join(repo.gitDir, 'worktrees');
  const link = join(await realpath(dirname(path)).catch(() => dirname(path)), basename(path), '.git');
  for (const name of await readdir(adminRoot).catch(() => [])) {
    const directory = join(adminRoot, name);
    const isIncomplete = (await readText(join(directory, 'locked'))) === getLockReason(path);
    if (isIncomplete || resolve(directory, await readText(join(directory, 'gitdir'))) === link)
      return { directory, isIncomplete };
  }
  return null;
}

/** Unlike `git worktree prune`, this does not affect the user's worktrees. */
async function deleteWorktree(path: string, admin: string): Promise<void> {
  await rm(path, { recursive: true, force: true });
  await rm(admin, { recursive: true, force: true });
}

/** Prunes an incomplete or deleted worktree. Returns the administrative directory of an intact one. */
export async function pruneIfBroken(worktree: Worktree): Promise<string | null> {
  const admin = await findAdminDirectory(worktree);
  if (!admin) return null;
  if (!admin.isIncomplete && existsSync(worktree.path)) return admin.directory;
  await deleteWorktree(worktree.path, admin.directory);
  return null;
}

const isEmptyOrMissing = async (path: string) => !existsSync(path) || (await readdir(path)).length === 0;

/**
 * Removes `worktree`, but not its branch. Ignored files other than dependencies and caches move to
 * `ignoredDirectory`. Returns false and changes nothing if it has uncommitted work.
 */
export function removeWorktree(
  worktree: Worktree,
  ignoredDirectory: string,
  signal?: AbortSignal,
): Promise<boolean> {
  const { repo, path } = worktree;
  return withRepositoryLock(repo, async () => {
    const admin = await pruneIfBroken(worktree);
    if (!admin) return isEmptyOrMissing(path);
    if (!(await prepareRemoval(await openCheckout(worktree, signal), ignoredDirectory))) return false;
    await writeFile(join(admin, 'locked'), getLockReason(path));
    await deleteWorktree(path, admin);
    return true;
  });
}

/**
 * Checks out `worktree.branch` and its submodules at `worktree.path`, unless the worktree exists. A new
 * branch starts at the tip of the upstream branch.
 */
export function prepareWorktree(worktree: Worktree, signal?: AbortSignal): Promise<void> {
  const { repo, branch, upstreamBranch, path } = worktree;
  const git = openGit(repo.root, signal);
  return withRepositoryLock(repo, async () => {
    if (await pruneIfBroken(worktree)) return assertOnBranch(await openCheckout(worktree, signal));
    if (!(await isEmptyOrMissing(path))) {
      throw new Refusal(
        'conflict',
        `${path} contains uncommitted work that is not on ${branch}. Commit it or move it away.`,
      );
    }
    if (!(await resolveCommit(git, toBranchRef(branch))))
      await git.run('update-ref', toBranchRef(branch), toBranchRef(upstreamBranch), '');
    await mkdir(dirname(path), { recursive: true });
    await git.run(
      'worktree',
      'add',
      '--quiet',
      '--no-checkout',
      '--lock',
      '--reason',
      getLockReason(path),
      '--',
      path,
      branch,
    );
    const checkout = await openCheckout(worktree, signal);
    await checkout.git.run('reset', '--hard', '--quiet');
    await updateSubmodules(checkout);
    await git.run('worktree', 'unlock', '--', path);
  });
}
