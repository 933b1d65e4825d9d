import { existsSync } from 'node:fs';
import { opendir, readdir, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { openRepository } from '../../os/git/repository.ts';
import { removeWorktree } from '../../os/git/worktree.ts';
import { findCommonGitDirectory } from '../../os/processes/sandbox/git.ts';
import { getWorktreesDirectory, parseWorktreeOwnerId } from '../../work/workspace/worktree-plan.ts';
import type { WorkContext } from '../../work/types.ts';
import { KEY_TTL_MS } from '../../tree/tables/idempotency.ts';
import { SELECT_ARCHIVE_FILES, type ArchiveFile, getArchiveDirectory } from './archive.ts';
import type { SlicedTask } from './time-slices.ts';

/* Deletes expired data that is not archived. */

export function* deleteExpiredKeys({ store }: WorkContext): SlicedTask {
  const statement = store.prepare('DELETE FROM idempotency WHERE created_at < ? LIMIT 200');
  while (statement.run(Date.now() - KEY_TTL_MS).changes > 0) yield;
}

/** Deletes the worker stderr files older than `cutoff` whose runs are no longer in the database. */
export async function deleteStderrFiles(
  { dataDir, store, tree }: WorkContext,
  cutoff: number,
): Promise<void> {
  const directory = join(dataDir, 'stderr');
  if (!existsSync(directory)) return;
  for await (const { name } of await opendir(directory)) {
    const id = Number(/^w(\d+)-\d+\.log$/.exec(name)?.[1]);
    if (!store.db.open || !id || tree.get(id) || store.prepare('SELECT 1 FROM work WHERE id = ?').get(id))
      continue;
    const path = join(directory, name);
    if ((await stat(path)).mtimeMs < cutoff) await rm(path);
  }
}

/** Removes the worktrees of archived runs and sessions. Their branches stay, and so does uncommitted work. */
export async function removeArchivedWorktrees(runtime: WorkContext): Promise<void> {
  const { dataDir, store, tree, hiddenPaths, logger } = runtime;
  const directory = getWorktreesDirectory(dataDir);
  for (const name of await readdir(directory).catch(() => [])) {
    const id = parseWorktreeOwnerId(name);
    if (!store.db.open || !id || tree.get(id)) continue;
    if (
      store.prepare('SELECT 1 FROM work WHERE id = ? UNION SELECT 1 FROM sessions WHERE id = ?').get(id, id)
    )
      continue;
    const path = join(directory, name);
    const gitDir = findCommonGitDirectory(path, [path], [path]);
    if (!gitDir) continue;
    try {
      const branch = `troupe/${name}`;
      const repo = await openRepository(dirname(gitDir));
      const worktree = { repo, path, branch, upstreamBranch: branch, sandbox: { hidden: hiddenPaths } };
      await removeWorktree(worktree, `${path}-ignored`);
    } catch (error) {
      logger.error({ err: error, path }, 'a worktree was not removed');
    }
  }
}

/** Deletes the oldest archives until the rest fit `maxBytes`. Keeps the newest, and ignores missing files. */
export async function deleteOldestArchives(
  { store, dataDir, logger }: WorkContext,
  maxBytes: number,
): Promise<void> {
  const getPath = (file: string) => join(getArchiveDirectory(dataDir), file);
  const files = store
    .prepare<ArchiveFile>(SELECT_ARCHIVE_FILES)
    .all()
    .filter(({ file }) => existsSync(getPath(file)));
  let totalBytes = files.reduce((sum, { size }) => sum + size, 0);
  for (const { file, size } of files.slice(0, -1)) {
    if (totalBytes <= maxBytes) return;
    await rm(getPath(file), { force: true });
    store.write('DELETE FROM archive WHERE file = ?', file);
    logger.info({ file }, 'deleted an archive, to stay within retention.max_archive_megabytes');
    totalBytes -= size;
  }
}
