import { lstatSync, readlinkSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { resolveUserPath } from '../../../lib/paths.ts';
import { listAppCode } from '../../files/app-code.ts';
import { containsPath } from '../../files/workspace.ts';
import { findRealPath } from '../lookup.ts';
import { listSocketPaths } from '../procfs.ts';
import type { Sandbox } from '../types.ts';
import { findCommonGitDirectory } from './git.ts';
import { listPrivateSystemPaths, listToolchainPaths, SYSTEM_PATHS } from './system-paths.ts';
import { listAutoExecutedPaths } from './workspace-paths.ts';

/** The mounts of a sandbox. All paths are real paths, except `privateHome` and the keys of `symlinks`. */
export interface MountPlan {
  workspace: string;
  network: boolean;
  readOnly: string[];
  writable: string[];
  /** Paths below a writable one that become read-only. */
  locked: string[];
  /** Writable directories that become mount points, so that a locked or hidden path in them cannot be moved. */
  pinned: string[];
  hidden: string[];
  /** The target of each requested path that is not its own real path. */
  symlinks: Map<string, string>;
  /** The home directory, unless it is mounted. It is replaced by an empty one. */
  privateHome: string | undefined;
}

const MAX_SYMLINKS = 40;

export const isWithin = (roots: readonly string[], path: string): boolean =>
  roots.some((root) => containsPath(root, path));

const toRealPaths = (paths: readonly string[]) => [
  ...new Set(paths.flatMap((path) => findRealPath(path) ?? [])),
];

const keepOutermost = (paths: readonly string[]) =>
  paths.filter((path) => !paths.some((other) => other !== path && containsPath(other, path)));

/** `programPaths` are the directories on the PATH, and any program that lies elsewhere. */
export function planMounts(sandbox: Sandbox, cwd: string, programPaths: readonly string[]): MountPlan {
  const home = resolve(homedir());
  const [workspace = cwd] = toRealPaths([cwd]);
  const expand = (paths: readonly string[] = []) => paths.map((path) => resolveUserPath('/', path));
  const mutable = [workspace, ...toRealPaths(expand(sandbox.write))];
  const isTrusted = (path: string) => findRealPath(path) !== undefined && !crossesSymlinkIn(mutable, path);
  const read = expand(sandbox.read).filter(isTrusted);
  const write = expand(sandbox.write).filter(isTrusted);
  const granted = toRealPaths([...read, ...write]);
  const writable = [workspace, ...toRealPaths(write)];
  const hidden = toRealPaths(sandbox.hidden);

  const [realHome = home] = toRealPaths([home]);
  const toolchains = listToolchainPaths(
    [...programPaths.filter(isAbsolute), dirname(process.execPath)],
    home,
  ).filter((path) => {
    const real = isTrusted(path) && findRealPath(path);
    return real && !containsPath(real, realHome) && !isWithin(hidden, real);
  });
  const gitDirectory = findCommonGitDirectory(workspace, [workspace, ...granted], writable);
  const implied = [
    ...SYSTEM_PATHS,
    ...toolchains,
    ...(gitDirectory ? [gitDirectory] : []),
    // It is often a symlink into /run.
    ...(sandbox.network ? ['/etc/resolv.conf'] : []),
  ];
  const readOnly = [...new Set([...keepOutermost(toRealPaths(implied)), ...toRealPaths(read)])].filter(
    (path) => !isWithin(writable, path),
  );
  const mounted = [...readOnly, ...writable];

  // A read-only mount does not prevent a connection to a socket in it.
  const sockets = sandbox.network
    ? []
    : listSocketPaths().filter((path) => isWithin([cwd, ...mounted], path));
  const ungranted = [
    ...toRealPaths(listPrivateSystemPaths()).filter((path) => !containsPath(path, workspace)),
    ...toRealPaths(sockets).filter((path) => statSync(path, { throwIfNoEntry: false })?.isSocket()),
  ].filter((path) => !isWithin(granted, path));
  const masked = [...hidden, ...ungranted].filter((path) => isWithin(mounted, path));

  const unlocked = writable.filter((path) => path !== workspace && containsPath(workspace, path));
  const maskedInside = masked.filter((path) => containsPath(workspace, path));
  const locked = toRealPaths([...listAutoExecutedPaths(workspace), ...listAppCode()]).filter(
    (path) =>
      path !== workspace && containsPath(workspace, path) && !isWithin([...unlocked, ...maskedInside], path),
  );

  const requested = [cwd, ...implied, ...read, ...write].filter((path) => !isWithin(mounted, path));
  const aliases = requested.filter((path) => (findRealPath(path) ?? path) !== path);
  return {
    workspace,
    network: sandbox.network ?? false,
    readOnly,
    writable,
    locked,
    pinned: listPinnedDirectories(locked, masked, writable),
    hidden: masked,
    symlinks: new Map(keepOutermost(aliases).map((path) => [path, findRealPath(path) ?? path])),
    privateHome: home === '/' || isWithin(mounted, home) ? undefined : home,
  };
}

/** Adds the regular file `path` to `plan` as read-only, unless it is `hidden` or a command could redirect it. */
export function addReadOnlyFile(plan: MountPlan, path: string, hidden: readonly string[]): void {
  const real = isAbsolute(path) && !isReplaceable(plan.writable, path) && findRealPath(path);
  if (!real || !statSync(real).isFile() || isWithin(toRealPaths(hidden), real)) return;
  const visible = [...plan.readOnly, ...plan.writable, ...plan.symlinks.keys()];
  if (!isWithin(visible, real)) plan.readOnly.push(real);
  if (path !== real && !isWithin(visible, path)) plan.symlinks.set(path, real);
}

/** Whether a command that can write to the directories in `writable` can replace the content of `path`. */
export function isReplaceable(writable: readonly string[], path: string): boolean {
  const real = findRealPath(path);
  return real === undefined || isWithin(writable, real) || crossesSymlinkIn(writable, path);
}

/** Whether `path` resolves through a symlink in one of `directories`, which a command could have redirected. */
function crossesSymlinkIn(directories: readonly string[], path: string, depth = 0): boolean {
  if (path === '/') return false;
  if (depth > MAX_SYMLINKS || crossesSymlinkIn(directories, dirname(path), depth)) return true;
  const parent = findRealPath(dirname(path));
  if (!parent) return true;
  const entry = join(parent, basename(path));
  if (!lstatSync(entry, { throwIfNoEntry: false })?.isSymbolicLink()) return false;
  return (
    isWithin(directories, parent) ||
    crossesSymlinkIn(directories, resolve(parent, readlinkSync(entry)), depth + 1)
  );
}

function listPinnedDirectories(locked: string[], hidden: string[], writable: string[]): string[] {
  const restricted = [...locked, ...hidden];
  const ancestors = new Set<string>();
  for (const path of restricted)
    for (let directory = dirname(path); directory !== '/'; directory = dirname(directory))
      ancestors.add(directory);
  const isExposedBy = (root: string, directory: string) =>
    containsPath(root, directory) &&
    !restricted.some((path) => containsPath(root, path) && containsPath(path, directory));
  return [...ancestors].filter(
    (directory) => !writable.includes(directory) && writable.some((root) => isExposedBy(root, directory)),
  );
}
