import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Refusal } from '../../lib/refusal.ts';
import { assertOnBranch, type Checkout, openCheckout, type Worktree } from './checkout.ts';
import { listUnresolvedFiles } from './conflicts.ts';
import { resolveCommit, toBranchRef } from './git.ts';
import {
  exportCommit,
  findGitlink,
  listSubmodules,
  scanSubmodules,
  type Submodule,
  updateSubmodules,
} from './submodules.ts';

type CommitResult = { outcome: 'committed'; commit: string } | { outcome: 'conflict'; files: string[] };

/** The marker file exists while `git merge` may have partially written the checkout. */
const getMergeMarkerPath = ({ gitDir }: Checkout) => join(gitDir, 'TROUPE_MERGING');

const getRescueRef = (commit: string) => `refs/troupe/rescued/${commit}`;

/** Saves the checkout in a rescue commit, resets it to `revision`, and returns the rescue commit. */
async function rescueAndReset(checkout: Checkout, message: string, revision: string): Promise<string> {
  const { git } = checkout;
  for (const submodule of await listSubmodules(checkout)) {
    const rescued = await rescueAndReset(submodule, message, submodule.commit);
    await exportCommit(submodule, rescued, getRescueRef(rescued));
  }
  await git.run('add', '--all', '--sparse');
  const rescued = await git.run('commit-tree', await git.run('write-tree'), '-p', 'HEAD', '-m', message);
  await git.run('update-ref', getRescueRef(rescued), rescued);
  await git.run('reset', '--hard', '--quiet', revision);
  await updateSubmodules(checkout);
  return rescued;
}

/** Resets `worktree` to the tip of the upstream branch. Returns the ref that holds its previous content. */
export async function resetToUpstream(
  worktree: Worktree,
  message: string,
  signal?: AbortSignal,
): Promise<string> {
  const checkout = await openCheckout(worktree, signal);
  return getRescueRef(await rescueAndReset(checkout, message, checkout.upstream));
}

async function describeChanges(checkout: Checkout, base: string, prefix: string): Promise<string[]> {
  const { git } = checkout;
  const added = await git.list('ls-files', '-z', '--others', '--exclude-standard');
  const options = [
    '--no-ext-diff',
    '--no-textconv',
    '--no-color',
    '--submodule=short',
    '--ignore-submodules=dirty',
  ];
  const diff = await git.run(
    'diff',
    ...options,
    `--src-prefix=a/${prefix}`,
    `--dst-prefix=b/${prefix}`,
    base,
    '--',
  );
  const changes = [...added.map((name) => `New file: ${prefix}${name}`), diff];
  for (const submodule of (await scanSubmodules(checkout)).submodules) {
    const start = (await findGitlink(git, base, submodule.name)) ?? 'HEAD';
    changes.push(...(await describeChanges(submodule, start, `${prefix}${submodule.name}/`)));
  }
  return changes;
}

/** Returns a diff of the committed and uncommitted changes, and the names of new files. Read-only. */
export async function describeWorktreeChanges(worktree: Worktree, signal?: AbortSignal): Promise<string> {
  const checkout = await openCheckout(worktree, signal);
  const base = await checkout.git.run('merge-base', 'HEAD', checkout.upstream);
  return (await describeChanges(checkout, base, '')).join('\n').trim();
}

/** Stages `files`, even if git ignores them. */
export async function forceAddFiles(
  worktree: Worktree,
  files: string[],
  signal?: AbortSignal,
): Promise<void> {
  const { git } = await openCheckout(worktree, signal);
  await git.run('add', '--force', '--sparse', '--', ...files.map((file) => `:(literal)${file}`));
}

/** Reverts an interrupted merge. Saves the files under a rescue ref, in case they were edited since. */
export async function undoInterruptedMerge(checkout: Checkout): Promise<void> {
  const markerPath = getMergeMarkerPath(checkout);
  if (!existsSync(markerPath)) return;
  if (await resolveCommit(checkout.git, 'MERGE_HEAD')) await updateSubmodules(checkout);
  else await rescueAndReset(checkout, 'Files left by an interrupted merge', 'HEAD');
  await rm(markerPath);
}

const toParentConflict = ({ name }: Submodule, files: string[]): CommitResult => ({
  outcome: 'conflict',
  files: files.map((file) => `${name}/${file}`),
});

/** `upstream` is `HEAD` for a submodule that the upstream branch lacks, so ancestry proves nothing there. */
const isUpstream = async ({ git, upstream }: Submodule, commit: string) =>
  commit === upstream ||
  (upstream !== 'HEAD' && (await git.tryRun('merge-base', '--is-ancestor', commit, upstream)) !== null);

async function commitCheckout(checkout: Checkout, message: string): Promise<CommitResult> {
  const { git, worktree } = checkout;
  await undoInterruptedMerge(checkout);
  for (const submodule of await listSubmodules(checkout)) {
    const result = await commitCheckout(submodule, message);
    if (result.outcome === 'conflict') return toParentConflict(submodule, result.files);
    if (!(await isUpstream(submodule, result.commit)))
      await exportCommit(submodule, result.commit, toBranchRef(worktree.branch));
    // `submodule.NAME.ignore` can keep `add --all` from staging it.
    if (result.commit !== submodule.commit)
      await git.run('update-index', '--cacheinfo', '160000', result.commit, submodule.name);
  }
  const files = await listUnresolvedFiles(checkout);
  if (files.length > 0) return { outcome: 'conflict', files };
  await git.run('add', '--all', '--sparse');
  const hasChanges =
    (await git.tryRun('diff-index', '--cached', '--quiet', '--ignore-submodules=none', 'HEAD', '--')) ===
    null;
  if (hasChanges || (await resolveCommit(git, 'MERGE_HEAD')))
    await git.run('commit', '--quiet', '--allow-empty', '--cleanup=whitespace', '-m', message);
  return { outcome: 'committed', commit: await git.run('rev-parse', 'HEAD') };
}

/** Commits all changes in `worktree`. This also concludes a merge whose conflicts are resolved. */
export async function commitAll(
  worktree: Worktree,
  message: string,
  signal?: AbortSignal,
): Promise<CommitResult> {
  const checkout = await openCheckout(worktree, signal);
  await assertOnBranch(checkout);
  return commitCheckout(checkout, message);
}

/** Git merges a gitlink only by fast-forward, so a submodule that both sides changed is merged first. */
async function mergeUpstream(checkout: Checkout, message: string): Promise<CommitResult> {
  const { git, path, upstream, worktree } = checkout;
  const submodules = await listSubmodules(checkout);
  let hasMergedSubmodule = false;
  for (const submodule of submodules) {
    if (submodule.commit === submodule.upstream) continue;
    const base = await findGitlink(git, await git.run('merge-base', 'HEAD', upstream), submodule.name);
    if (base === submodule.commit || base === submodule.upstream) continue;
    const result = await mergeUpstream(submodule, message);
    if (result.outcome === 'conflict') return toParentConflict(submodule, result.files);
    hasMergedSubmodule = true;
  }
  if (hasMergedSubmodule) await commitCheckout(checkout, message);
  const markerPath = getMergeMarkerPath(checkout);
  await writeFile(markerPath, '');
  const merged = await git.tryRun('merge', '--quiet', '--ff', '--no-edit', upstream);
  await updateSubmodules(checkout);
  await rm(markerPath);
  if (merged !== null) return { outcome: 'committed', commit: await git.run('rev-parse', 'HEAD') };
  const files = await listUnresolvedFiles(checkout);
  if (files.length === 0)
    throw new Refusal('failed', `git could not merge ${worktree.upstreamBranch} in ${path}.`);
  return { outcome: 'conflict', files };
}

/**
 * Commits `worktree` and merges the upstream branch into it. On a conflict, call it again once a person has
 * resolved the files.
 */
export async function commitAndMergeUpstream(
  worktree: Worktree,
  message: string,
  signal?: AbortSignal,
): Promise<CommitResult> {
  const committed = await commitAll(worktree, message, signal);
  return committed.outcome === 'conflict'
    ? committed
    : mergeUpstream(await openCheckout(worktree, signal), message);
}
