import { spawnSync } from 'node:child_process';
import { constants, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { containsPath } from '../../files/workspace.ts';
import { findRealPath, listEntries, restoreAccess } from '../lookup.ts';

/** The entries of a git directory that hold commands, or that point to another git directory. */
const EXECUTED_ENTRIES = new Set(['hooks', 'config', 'config.worktree', 'commondir', 'gitdir']);

/** Large directories of a git directory, which hold no other git directory. */
const DATA_DIRECTORIES = new Set(['objects', 'refs', 'logs', 'lfs']);

/** Lists the `EXECUTED_ENTRIES` of `gitDirectory`, its submodules and its linked worktrees. */
export function listExecutedGitPaths(gitDirectory: string, isRoot = true): string[] {
  restoreAccess(gitDirectory, constants.R_OK | constants.X_OK);
  const entries = listEntries(gitDirectory);
  // A submodule's name can hold slashes, so not every directory below `modules` is a git directory.
  // A command can remove HEAD and objects, but not a locked config.
  const isGitDirectory =
    isRoot ||
    entries.some((entry) => entry.name === 'objects' || (entry.name === 'config' && entry.isFile()));
  return entries.flatMap((entry) => {
    const { name } = entry;
    const path = join(gitDirectory, name);
    if (EXECUTED_ENTRIES.has(name) && (isGitDirectory || !entry.isDirectory())) return [path];
    if (isRoot ? name !== 'modules' && name !== 'worktrees' : isGitDirectory && DATA_DIRECTORIES.has(name))
      return [];
    if (entry.isSymbolicLink()) return [path];
    return entry.isDirectory() ? listExecutedGitPaths(path, false) : [];
  });
}

/** The real path that the one-line `file` holds after `prefix`. */
function readPointer(file: string, prefix = ''): string | undefined {
  const stats = findRealPath(file) && statSync(file);
  if (!stats || !stats.isFile() || stats.size > 4096) return undefined;
  return findRealPath(resolve(dirname(file), readFileSync(file, 'utf8').slice(prefix.length).trim()));
}

/**
 * The git directory of the repository whose linked worktree holds `directory`, if that worktree is `visible`.
 * A command can write a `.git` file that points anywhere, so a file outside `writable` must point back to it.
 */
export function findCommonGitDirectory(
  directory: string,
  visible: readonly string[],
  writable: readonly string[],
): string | undefined {
  if (directory === '/' || !visible.some((root) => containsPath(root, directory))) return undefined;
  const gitFile = join(directory, '.git');
  if (!findRealPath(gitFile)) return findCommonGitDirectory(dirname(directory), visible, writable);
  const gitDirectory = readPointer(gitFile, 'gitdir:');
  if (!gitDirectory || writable.some((root) => containsPath(root, gitDirectory))) return undefined;
  if (readPointer(join(gitDirectory, 'gitdir')) !== gitFile) return undefined;
  return readPointer(join(gitDirectory, 'commondir'));
}

interface UserGitSettings {
  /** A git config with only `SHARED_KEYS`, since the real one can hold tokens. */
  config: string;
  /** The path of the global ignore file, which need not exist. */
  ignoreFile: string;
}

const SHARED_KEYS = ['user.name', 'user.email', 'init.defaultBranch', 'core.excludesFile'];

const settingsByHome = new Map<string, UserGitSettings>();

/** The global git settings that a sandbox shares. Read once. */
export function getUserGitSettings(git: string, home: string): UserGitSettings {
  return settingsByHome.getOrInsertComputed(home, () => {
    let config = '';
    let ignoreFile = join(process.env.XDG_CONFIG_HOME || join(home, '.config'), 'git/ignore');
    for (const key of SHARED_KEYS) {
      const isPath = key === 'core.excludesFile';
      const args = ['config', '--global', '--includes', ...(isPath ? ['--path'] : []), key];
      const { status, stdout } = spawnSync(git, args, { cwd: '/', encoding: 'utf8', timeout: 5000 });
      if (status !== 0) continue;
      const [section, name] = key.split('.');
      config += `[${section}]\n${name} = ${JSON.stringify(stdout.trim())}\n`;
      if (isPath) ignoreFile = stdout.trim();
    }
    return { config, ignoreFile };
  });
}
