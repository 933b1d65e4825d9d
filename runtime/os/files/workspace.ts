import { closeSync, constants, mkdirSync, openSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { hasProcfs } from '../processes/procfs.ts';

const MAX_SYMLINKS = 40;

/** Whether `path` is `directory` or inside it. Both are real paths. */
export const containsPath = (directory: string, path: string): boolean =>
  path === directory || path.startsWith(directory.endsWith(sep) ? directory : directory + sep);

/** Resolves every symlink in `path`, even if its target does not exist. */
export function resolveSymlinks(path: string, depth = 0): string {
  if (depth > MAX_SYMLINKS) throw new Error('its path contains a loop of symbolic links');
  try {
    return realpathSync.native(path);
  } catch {
    const entry = join(resolveSymlinks(dirname(path), depth), basename(path));
    const target = readSymlink(entry);
    return target === undefined ? entry : resolveSymlinks(resolve(dirname(entry), target), depth + 1);
  }
}

function readSymlink(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

const resolveMasks = (hidden: readonly string[]) => hidden.map((mask) => resolveSymlinks(resolve(mask)));

/** The real paths of those of `hidden` that are inside the workspace `root`. */
export const listHiddenPaths = (root: string, hidden: readonly string[]): string[] =>
  resolveMasks(hidden).filter((mask) => containsPath(root, mask));

/** Whether `realPath` is in one of the `hidden` paths. As in the sandbox, a workspace `root` inside one is exempt. */
export function isHidden(realPath: string, root: string, hidden: readonly string[]): boolean {
  const masks = containsPath(root, realPath) ? listHiddenPaths(root, hidden) : resolveMasks(hidden);
  return masks.some((mask) => containsPath(mask, realPath));
}

export const OUTSIDE_WORKSPACE = 'it is outside the workspace';

/** Returns the real path of a model's `path`. Throws if it is outside `workspace` or in `hidden`. */
export function resolveWorkspacePath(path: string, workspace: string, hidden: readonly string[]): string {
  if (path.includes('\0')) throw new Error('path must not contain a NUL character');
  const root = resolveSymlinks(resolve(workspace));
  const realPath = resolveSymlinks(resolve(root, path));
  if (!containsPath(root, realPath)) throw new Error(OUTSIDE_WORKSPACE);
  if (isHidden(realPath, root, hidden)) throw new Error("it is one of Troupe's own files");
  return realPath;
}

/** Opens `realPath`, and throws if a component has since become a symlink. Never blocks on a FIFO. */
export function openRealPath(realPath: string, flags = 0): number {
  const fd = openSync(realPath, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK | flags);
  // The kernel adds the suffix when the file has been replaced since it was opened.
  if (!hasProcfs || [realPath, `${realPath} (deleted)`].includes(readSymlink(`/proc/self/fd/${fd}`) ?? ''))
    return fd;
  closeSync(fd);
  throw new Error('it was moved while being opened');
}

interface DirectoryHandle {
  /** Refers to the open directory, even if it is renamed or replaced by a symlink. */
  path: string;
  release(): void;
}

/** Opens the directory `realPath`, and creates it and its parents if they are missing. */
export function openDirectory(realPath: string): DirectoryHandle {
  let fd: number;
  try {
    fd = openRealPath(realPath, constants.O_DIRECTORY);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    const parent = openDirectory(dirname(realPath));
    try {
      mkdirSync(join(parent.path, basename(realPath)), { recursive: true });
    } finally {
      parent.release();
    }
    fd = openRealPath(realPath, constants.O_DIRECTORY);
  }
  return { path: hasProcfs ? `/proc/self/fd/${fd}` : realPath, release: () => closeSync(fd) };
}
