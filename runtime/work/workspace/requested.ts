import { realpathSync, statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { z } from 'zod';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import { containsPath } from '../../os/files/workspace.ts';
import type { Caller } from '../../tree/caller.ts';

export const WorkspacePath = z
  .string()
  .max(4096)
  .refine((path) => isAbsolute(path) && !path.includes('\0'), 'must be an absolute path')
  .describe("For operators: the directory, on the daemon's machine, in which it and its sub-agents work.");

/** Returns the real path of a request's `workspace`, or throws a Refusal. No `caller` means an operator. */
export function resolveRequestedWorkspace(dataDir: string, caller: Caller | undefined, path: string): string {
  if (caller && caller.role !== 'operator')
    throw new Refusal('forbidden', 'Only an operator may set "workspace". Leave it out.');
  const createRefusal = (cause: string) => new Refusal('invalid', `workspace ${path} ${cause}.`);
  let realPath: string;
  try {
    realPath = realpathSync.native(path);
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    throw createRefusal(
      isMissing ? "does not exist on the daemon's machine" : `cannot be opened: ${getErrorMessage(error)}`,
    );
  }
  if (!statSync(realPath).isDirectory()) throw createRefusal('is not a directory');
  if (containsPath(realpathSync.native(dataDir), realPath))
    throw createRefusal('is inside the data directory, which agents must not access');
  return realPath;
}
