import { existsSync, lstatSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { resolveUserPath } from '../../lib/paths.ts';
import { containsPath, resolveSymlinks } from './workspace.ts';

/** A file or directory that a program finds under another name. */
interface PathAlias {
  /** Relative to the workspace. */
  name: string;
  target: string;
}

/** The git config keys that name a directory of hooks, a program, or another config file. */
const GIT_PATH_SETTING = /^\s*(hooksPath|fsmonitor|path)\s*=\s*"?(.+?)"?\s*$/gim;
const MAX_CONFIG_BYTES = 1 << 20;

function listSymlinks(root: string, directory: string): PathAlias[] {
  try {
    return readdirSync(directory, { withFileTypes: true })
      .filter((entry) => entry.isSymbolicLink())
      .map(({ name }) => ({ name: relative(root, join(directory, name)), target: join(directory, name) }));
  } catch {
    return [];
  }
}

function readGitConfig(file: string): string {
  try {
    const stats = statSync(file);
    return stats.isFile() && stats.size <= MAX_CONFIG_BYTES ? readFileSync(file, 'utf8') : '';
  } catch {
    return '';
  }
}

/** What git executes for a repository at `directory`, apart from the files inside its `.git`. */
function listGitAliases(root: string, directory: string): PathAlias[] {
  const gitDirectory = join(directory, '.git');
  const name = relative(root, gitDirectory);
  if (!existsSync(gitDirectory)) {
    const isBare = ['HEAD', 'objects', 'refs'].every((entry) => existsSync(join(directory, entry)));
    return isBare ? [{ name, target: directory }] : [];
  }
  const settings = readGitConfig(join(gitDirectory, 'config')).matchAll(GIT_PATH_SETTING);
  return [
    { name: join(name, 'hooks'), target: join(gitDirectory, 'hooks') },
    ...listSymlinks(root, join(gitDirectory, 'hooks')),
    ...settings.map(([, key = '', path = '']) =>
      key.toLowerCase() === 'path'
        ? { name: join(name, 'config'), target: resolveUserPath(gitDirectory, path) }
        : { name: join(name, 'hooks'), target: resolveUserPath(directory, path) },
    ),
  ];
}

function listWriteAliases(root: string, realPath: string): PathAlias[] {
  const aliases = listSymlinks(root, root).filter(({ name }) => name.startsWith('.'));
  // The workspace can be a subdirectory of a repository, so the search continues above it.
  for (let directory = dirname(realPath); directory !== dirname(directory); directory = dirname(directory))
    aliases.push(...listGitAliases(root, directory));
  return aliases;
}

function resolveAlias({ name, target }: PathAlias, realPath: string, root: string): string[] {
  try {
    const resolved = resolveSymlinks(target);
    // A target above the workspace is ignored, since it would make every file in the workspace sensitive.
    return containsPath(root, resolved) && containsPath(resolved, realPath)
      ? [join(name, relative(resolved, realPath))]
      : [];
  } catch {
    // A symlink loop has no target.
    return [];
  }
}

const getReadAlias = (root: string): PathAlias => ({ name: '.env', target: join(root, '.env') });

/** Returns a function that lists the read aliases of a real path relative to `root`, with no I/O for most. */
export function createReadAliasResolver(root: string): (path: string) => string[] {
  const alias = getReadAlias(root);
  if (!lstatSync(alias.target, { throwIfNoEntry: false })?.isSymbolicLink()) return () => [];
  return (path) => resolveAlias(alias, join(root, path), root);
}

/**
 * Lists the paths, relative to `workspace`, that resolve to `realPath`: its own, `requested`, and any alias
 * through which git or a dotfile's reader would open it, such as a hook that is a symlink to a script.
 */
export function listAccessPaths(
  realPath: string,
  requested: string,
  workspace: string,
  isWrite: boolean,
): string[] {
  const root = resolveSymlinks(resolve(workspace));
  const aliases = isWrite ? listWriteAliases(root, realPath) : [getReadAlias(root)];
  const lexicalRoot = [resolve(workspace), root].find((base) => containsPath(base, resolve(base, requested)));
  const paths = [
    relative(root, realPath),
    ...(lexicalRoot ? [relative(lexicalRoot, resolve(lexicalRoot, requested))] : []),
    ...aliases.flatMap((alias) => resolveAlias(alias, realPath, root)),
  ];
  return [...new Set(paths)];
}
