import { randomBytes } from 'node:crypto';
import { constants, lstatSync, readlinkSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { resolveUserPath } from '../../../lib/paths.ts';
import { getErrorMessage } from '../../../lib/refusal.ts';
import { listAppCode } from '../../files/app-code.ts';
import { containsPath } from '../../files/workspace.ts';
import { findRealPath, restoreAccess } from '../lookup.ts';
import type { Sandbox } from '../types.ts';
import { isInertGitEntry, readInertConfig } from './inert-git.ts';
import { isWithin } from './mounts.ts';
import { listAutoExecutedPaths } from './workspace-paths.ts';

const GIT_PATH = /(^|\/)\.git(\/|$)/;
/** Such as `.envrc` or `.github/hooks`. Deeper ones come with cloned projects, and `.gitmodules` holds no command. */
const TOP_LEVEL_PATH = /^(?!\.gitmodules$)(\.[^/]+\/)?[^/]+$/;

/** A mount cannot lock a symlink, so one with another target counts as a new path. */
function identifyPath(path: string): string {
  const isSymlink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
  return isSymlink ? `${path}\0${readlinkSync(path)}` : path;
}

/** Renames `path` and returns its new path. A git config is replaced by a copy of its inert settings. */
function quarantinePath(path: string, workspace: string): string {
  const destination = `${path}.quarantined-${randomBytes(4).toString('hex')}`;
  restoreAccess(dirname(path), constants.W_OK);
  const config = readInertConfig(path, workspace);
  renameSync(path, destination);
  if (config) writeFileSync(path, config, { flag: 'wx' });
  return destination;
}

/**
 * A mount locks only a path that exists. Call this before a command starts, and the returned function after it
 * has ended: that renames the auto-executed paths that are new, and returns a notice for each.
 */
export function prepareQuarantine(sandbox: Sandbox, cwd: string): () => string {
  const workspace = findRealPath(cwd) ?? cwd;
  const write = (sandbox.write ?? []).map((path) => resolveUserPath('/', path));
  const writable = [workspace, ...write.map((path) => findRealPath(path) ?? path)];
  const unlocked = [...write, ...writable].filter(
    (path) => path !== workspace && containsPath(workspace, path),
  );
  const appCode = listAppCode().filter((path) => containsPath(workspace, path));
  const listExecutedPaths = () => [
    ...listAutoExecutedPaths(workspace),
    ...appCode.filter((path) => lstatSync(path, { throwIfNoEntry: false })),
  ];
  const existing = new Set(listExecutedPaths().map(identifyPath));

  return () => {
    const paths = listExecutedPaths();
    const notices = paths.map((path) => {
      const name = relative(workspace, path);
      try {
        if (existing.has(identifyPath(path)) || isWithin(unlocked, path)) return '';
        restoreAccess(path, constants.R_OK);
        const isAllowed = GIT_PATH.test(name)
          ? isInertGitEntry(path, { workspace, writable, paths })
          : !TOP_LEVEL_PATH.test(name) && !appCode.includes(path);
        if (isAllowed) return '';
        const destination = relative(workspace, quarantinePath(path, workspace));
        return `[${name} was renamed to ${destination}: it is new, and programs outside the sandbox would execute it. The operator can rename it back, or allow it with the sandbox's write = [...].]\n`;
      } catch (error) {
        return `[${name} may be executed outside the sandbox, and could not be quarantined: ${getErrorMessage(error)}]\n`;
      }
    });
    return notices.join('');
  };
}
