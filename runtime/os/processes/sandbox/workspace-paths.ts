import { constants } from 'node:fs';
import { join } from 'node:path';
import { isAutoExecuted } from '../../files/sensitive-paths.ts';
import { isAccessible, listEntries, restoreAccess } from '../lookup.ts';
import { listExecutedGitPaths } from './git.ts';

/** The scan precedes every command, so it covers only this many levels below the workspace. */
const MAX_DEPTH = 2;

/** The existing paths in `workspace` that git, a shell, an editor or an agent runtime executes by itself. */
export function listAutoExecutedPaths(workspace: string, directory = '', depth = 0): string[] {
  const absolute = join(workspace, directory);
  // Other programs can open a path in a directory that is searchable but not readable.
  if (isAccessible(absolute, constants.X_OK)) restoreAccess(absolute, constants.R_OK);
  const entries = listEntries(absolute);
  const isProjectRoot = depth === 0 || entries.some(({ name }) => name === '.git');
  return entries.flatMap((entry) => {
    const path = join(directory, entry.name);
    const isDirectory = entry.isDirectory();
    // The rest of a git directory must stay writable, or nothing could be committed.
    if (isDirectory && entry.name === '.git') return listExecutedGitPaths(join(workspace, path));
    // Elsewhere only dotfiles are matched, which keeps a large source tree cheap.
    if ((isProjectRoot || path.startsWith('.') || entry.name.startsWith('.')) && isAutoExecuted(path))
      return [join(workspace, path)];
    const isScanned = isDirectory && depth < MAX_DEPTH && entry.name !== 'node_modules';
    return isScanned ? listAutoExecutedPaths(workspace, path, depth + 1) : [];
  });
}
