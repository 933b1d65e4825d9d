import { closeSync, constants, lstatSync, readFileSync, readlinkSync, type Stats } from 'node:fs';
import { dirname } from 'node:path';
import { openRealPath } from '../../os/files/workspace.ts';

/** A file, symbolic link or directory at one time. Null stands for a path that does not exist. */
export interface FileState {
  /** `st_mode`: the type and all permission bits. */
  mode: number;
  size: number;
  /** The id of the git blob with its content or link target. Undefined if that is not stored. */
  oid?: string | undefined;
}

export interface FileChange {
  /** Relative to the workspace. */
  path: string;
  before: FileState | null;
  after: FileState | null;
}

export const isDirectory = (state: Pick<FileState, 'mode'> | null | undefined): boolean =>
  ((state?.mode ?? 0) & constants.S_IFMT) === constants.S_IFDIR;

export const isSymlink = ({ mode }: Pick<FileState, 'mode'>): boolean =>
  (mode & constants.S_IFMT) === constants.S_IFLNK;

/** False for a file whose content is not stored, so that it can be neither compared nor restored. */
export const isStored = (state: FileState | null): boolean =>
  state === null || state.oid !== undefined || isDirectory(state);

export function isSameState(a: FileState | null, b: FileState | null): boolean {
  if (a === null || b === null) return a === b;
  return (isDirectory(a) && isDirectory(b)) || (a.oid !== undefined && a.oid === b.oid && a.mode === b.mode);
}

/** Lists the directories above a relative path, nearest first. */
export function listAncestors(path: string): string[] {
  const ancestors: string[] = [];
  for (let parent = dirname(path); parent !== '.'; parent = dirname(parent)) ancestors.push(parent);
  return ancestors;
}

/** Returns undefined for a missing path, and for a socket, FIFO or device. */
export function readStats(path: string): Stats | undefined {
  try {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats && (stats.isFile() || stats.isSymbolicLink() || stats.isDirectory()) ? stats : undefined;
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (['ENOTDIR', 'ELOOP', 'ENAMETOOLONG'].includes(code)) return undefined;
    throw error;
  }
}

/** Reads a file or a link's target, and follows no symbolic link. Returns undefined if it cannot be read. */
export function readContent(realPath: string, stats: Stats): Buffer | undefined {
  try {
    if (stats.isSymbolicLink()) return readlinkSync(realPath, 'buffer');
    const fd = openRealPath(realPath);
    try {
      return readFileSync(fd);
    } finally {
      closeSync(fd);
    }
  } catch {
    return undefined;
  }
}
