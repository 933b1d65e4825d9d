import { randomUUID } from 'node:crypto';
import { chmodSync, mkdirSync, renameSync, rmdirSync, unlinkSync } from 'node:fs';
import { open, rm, symlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { openDirectory } from '../../os/files/workspace.ts';
import { type FileState, isDirectory, isSymlink, readStats } from './file-state.ts';

const PERMISSION_BITS = 0o7777;

/** Calls `action` with a path to `realPath` that stays in its directory, even if a symbolic link replaces that. */
async function useStablePath(
  realPath: string,
  action: (path: string) => Promise<void> | void,
): Promise<void> {
  const directory = openDirectory(dirname(realPath));
  try {
    await action(join(directory.path, basename(realPath)));
  } finally {
    directory.release();
  }
}

/** Throws unless `path` has the change time `expectedCtimeMs`, where undefined means that it does not exist. */
function assertUnchanged(path: string, expectedCtimeMs: number | undefined): void {
  if (readStats(path)?.ctimeMs !== expectedCtimeMs) throw new Error('it changed during the undo');
}

async function createFile(path: string, { mode }: FileState, content: Buffer): Promise<void> {
  if (isSymlink({ mode })) return symlink(content, path);
  await using file = await open(path, 'wx', 0o600);
  await file.writeFile(content);
  await file.chmod(mode & PERMISSION_BITS);
  await file.datasync();
}

/** Atomically writes a file or a symbolic link. */
export const restoreFile = (realPath: string, state: FileState, content: Buffer, expectedCtimeMs?: number) =>
  useStablePath(realPath, async (path) => {
    const tempPath = join(dirname(path), `.troupe-${randomUUID()}.tmp`);
    try {
      await createFile(tempPath, state, content);
      assertUnchanged(path, expectedCtimeMs);
      renameSync(tempPath, path);
    } finally {
      await rm(tempPath, { force: true });
    }
  });

/** The owner keeps write permission, so that the directory's files can be restored. */
export const restoreDirectory = (realPath: string, { mode }: FileState) =>
  useStablePath(realPath, (path) => {
    if (readStats(path)) return;
    mkdirSync(path);
    const directory = openDirectory(realPath);
    try {
      chmodSync(directory.path, (mode & PERMISSION_BITS) | 0o700);
    } finally {
      directory.release();
    }
  });

/** Removes a file or a symbolic link, or a directory if it is empty. */
export const removePath = (realPath: string, state: FileState & { ctimeMs: number }) =>
  useStablePath(realPath, (path) => {
    if (!isDirectory(state)) {
      assertUnchanged(path, state.ctimeMs);
      return unlinkSync(path);
    }
    try {
      rmdirSync(path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOTEMPTY') throw error;
    }
  });
