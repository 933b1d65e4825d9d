import {
  accessSync,
  chmodSync,
  constants,
  lstatSync,
  type Dirent,
  readdirSync,
  realpathSync,
  statSync,
} from 'node:fs';
import { delimiter, resolve } from 'node:path';

/* File system lookups that do not throw for a missing or inaccessible path. */

export function findRealPath(path: string): string | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false }) && realpathSync.native(path);
  } catch {
    return undefined;
  }
}

export function listEntries(directory: string): Dirent[] {
  try {
    return readdirSync(directory, { withFileTypes: true });
  } catch {
    return [];
  }
}

export function isAccessible(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

/** Restores the owner's `mode` permission on `path`, which a command can remove to evade a scan. */
export function restoreAccess(path: string, mode: number): void {
  if (isAccessible(path, mode)) return;
  try {
    const stats = lstatSync(path);
    if (!stats.isSymbolicLink()) chmodSync(path, stats.mode | (mode << 6));
  } catch {
    // It is missing or another user's, so no command has changed its mode.
  }
}

export const splitSearchPath = ({ PATH = '/usr/bin:/bin' }: NodeJS.ProcessEnv): string[] =>
  PATH.split(delimiter);

/** The executable that `name` refers to, as `execvp` would find it in `directories` from `cwd`. */
export const findProgram = (name: string, directories: readonly string[], cwd: string): string | undefined =>
  (name.includes('/') ? [''] : directories)
    .map((directory) => resolve(cwd, directory, name))
    .find((path) => isAccessible(path, constants.X_OK) && statSync(path).isFile());
