import { lstatSync, readFileSync } from 'node:fs';
import { basename, dirname, join, normalize, resolve } from 'node:path';
import { containsPath } from '../../files/workspace.ts';
import { findRealPath, listEntries } from '../lookup.ts';

/* Recognises what `git init`, `clone`, `worktree add` and `submodule update` create, none of which runs a command. */

const MAX_FILE_BYTES = 1_000_000;

const INERT_KEYS = new Set(
  Object.entries({
    core: 'repositoryformatversion filemode bare logallrefupdates ignorecase symlinks sparsecheckout sparsecheckoutcone',
    extensions: 'objectformat refstorage worktreeconfig relativeworktrees',
    index: 'sparse',
    remote: 'url fetch tagopt mirror promisor partialclonefilter',
    branch: 'remote merge',
    submodule: 'url active',
    user: 'name email',
  }).flatMap(([section, names]) => names.split(' ').map((name) => `${section}.${name}`)),
);

/** The content of a regular file. One with a second hard link is rejected, since no mount can lock it. */
function readRegularFile(path: string): string | undefined {
  const stats = lstatSync(path);
  const isReadable = stats.isFile() && stats.nlink === 1 && stats.size <= MAX_FILE_BYTES;
  return isReadable ? readFileSync(path, 'utf8') : undefined;
}

/** The real path that `target` names from `directory`, unless it leads through a symlink. */
function resolveWithoutSymlinks(directory: string, target: string): string | undefined {
  const path = resolve(directory, target);
  return normalize(target) === target && findRealPath(path) === path ? path : undefined;
}

/** The inert lines of the git config at `path`, or undefined if `path` is not a config file. */
export function readInertConfig(path: string, workspace: string): string | undefined {
  if (!['config', 'config.worktree'].includes(basename(path))) return undefined;
  let section = '';
  const isInertLine = (line: string) => {
    const [, header] = /^\[(\w+)(?: "[^"\\]*")?\]$/.exec(line) ?? [];
    if (header) section = header;
    const [, name, value = ''] = /^\t(\w+) = ([^\\]*)$/.exec(line) ?? [];
    const key = `${section}.${name}`.toLowerCase();
    if (key !== 'core.worktree') return line === '' || header !== undefined || INERT_KEYS.has(key);
    const worktree = /^[^"#;]+$/.test(value) && resolveWithoutSymlinks(dirname(path), value);
    return worktree && containsPath(workspace, worktree) && !worktree.split('/').includes('.git');
  };
  return readRegularFile(path)?.split('\n').filter(isInertLine).join('\n');
}

interface WorkspaceScan {
  workspace: string;
  writable: readonly string[];
  /** Every auto-executed path in `workspace`. */
  paths: readonly string[];
}

/** Whether `path`, a `.git` file or an entry of a git directory, makes git run nothing that a command wrote. */
export function isInertGitEntry(path: string, { workspace, writable, paths }: WorkspaceScan): boolean {
  const name = basename(path);
  if (name === 'hooks')
    return lstatSync(path).isDirectory() && listEntries(path).every((hook) => hook.name.endsWith('.sample'));
  const content = readRegularFile(path);
  if (content === undefined) return false;
  if (name === 'gitdir') return true;
  if (name === 'commondir') return content === '../..\n' && basename(resolve(path, '../..')) === 'worktrees';
  if (name !== '.git') return readInertConfig(path, workspace) === content;

  const [, target] = /^gitdir: (.+)\n$/.exec(content) ?? [];
  const gitDirectory = target && resolveWithoutSymlinks(dirname(path), target);
  if (!gitDirectory) return false;
  const isScanned = ['config', 'commondir'].some((entry) => paths.includes(join(gitDirectory, entry)));
  return isScanned || !writable.some((root) => containsPath(root, gitDirectory));
}
