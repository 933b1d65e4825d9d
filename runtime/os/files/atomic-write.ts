import { randomUUID } from 'node:crypto';
import { accessSync, constants, fstatSync, lstatSync, renameSync, type Stats } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { getFileVersion } from './file-version.ts';
import { openDirectory } from './workspace.ts';

export function assertRegularFile(stats: Stats): void {
  if (!stats.isFile())
    throw new Error(stats.isDirectory() ? 'it is a directory' : 'it is not a regular file');
}

const isUnchanged = (a: Stats | null, b?: Stats) =>
  a?.ino === b?.ino && a?.size === b?.size && a?.ctimeMs === b?.ctimeMs;

/**
 * Atomically replaces `realPath`, keeping its mode and owner, and returns its new version. Writes nothing and
 * returns undefined if the file differs from `expectedStats`, where null means that it must not exist.
 */
export async function writeAtomically(
  realPath: string,
  text: string,
  signal: AbortSignal,
  expectedStats?: Stats | null,
) {
  // Checked first, since `realPath` can be the workspace itself, whose parent must not be opened.
  const oldStats = lstatSync(realPath, { throwIfNoEntry: false });
  if (oldStats) {
    assertRegularFile(oldStats);
    // A rename would bypass a read-only mode.
    accessSync(realPath, constants.W_OK);
  }
  const directory = openDirectory(dirname(realPath));
  const target = join(directory.path, basename(realPath));
  const tempPath = join(directory.path, `.troupe-${randomUUID()}.tmp`);
  try {
    const version = await writeTempFile(tempPath, text, oldStats);
    signal.throwIfAborted();
    if (
      expectedStats !== undefined &&
      !isUnchanged(expectedStats, lstatSync(target, { throwIfNoEntry: false }))
    )
      return undefined;
    renameSync(tempPath, target);
    return version;
  } finally {
    await rm(tempPath, { force: true }).finally(directory.release);
  }
}

async function writeTempFile(path: string, text: string, oldStats?: Stats): Promise<string> {
  await using file = await open(path, 'wx+', oldStats ? 0o600 : 0o666);
  await file.writeFile(text);
  if (oldStats) {
    // Only root can change the owner. Otherwise the daemon's user owns the new file.
    await file.chown(oldStats.uid, oldStats.gid).catch(() => {});
    await file.chmod(oldStats.mode & 0o777);
  }
  await file.datasync();
  return getFileVersion(file.fd, fstatSync(file.fd));
}
