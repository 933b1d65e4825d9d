import { stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { resolve } from 'node:path';

/** Resolves `path` against `base`, expanding a leading `~` to the home directory. */
export const resolveUserPath = (base: string, path: string): string =>
  resolve(base, path.replace(/^~(?=\/|$)/, homedir));

/** Resolves with null on any `stat` error. */
export const tryStat = (path: string) => stat(path).catch(() => null);
