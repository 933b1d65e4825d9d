import { closeSync, fstatSync, lstatSync, readSync, realpathSync } from 'node:fs';
import { relative } from 'node:path';
import { normalizeText } from '../../lib/text.ts';
import { isCredentialFile } from '../../os/files/sensitive-paths.ts';
import { containsPath, isHidden, openRealPath } from '../../os/files/workspace.ts';

/** The directories from which text may enter a system prompt. All paths are real paths. */
export interface ProjectScope {
  workspace: string;
  /** The git root, or else the workspace. */
  root: string;
  hidden: readonly string[];
  /** Whether the agent may read `path`, relative to the workspace, without approval. */
  canRead(path: string): boolean;
}

/** Holds the 32 KiB of instructions in any supported encoding and line ending. */
const MAX_READ_BYTES = 256 * 1024;

/** True for a dangling symlink too, so that it is reported. */
export function hasEntry(path: string): boolean {
  try {
    return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
  } catch {
    return false;
  }
}

/** Returns the real path of `path`. Throws if a symlink leads out of `scope`. */
export function resolveProjectPath(scope: ProjectScope, path: string): string {
  const { workspace, root, hidden } = scope;
  const realPath = realpathSync.native(path);
  // An agent can create a link in its workspace, so such a link may leave it only for other instructions.
  const mayLeaveWorkspace = !containsPath(workspace, path) || /\/(AGENTS|CLAUDE)\.md$/.test(realPath);
  const boundary = mayLeaveWorkspace ? root : workspace;
  if (!containsPath(boundary, realPath)) throw new Error(`it is a symbolic link that leaves ${boundary}`);
  if (isHidden(realPath, root, hidden)) throw new Error("it is one of Troupe's own files");
  return realPath;
}

function decodeText(bytes: Buffer): string {
  const mark = bytes.toString('hex', 0, 2);
  const encoding = mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8';
  try {
    // With `stream`, a character that the read limit splits is dropped.
    const stream = bytes.length === MAX_READ_BYTES;
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes, { stream });
    if (!text.includes('\0')) return normalizeText(text).replaceAll('\r', '\n');
  } catch {
    // Reported below.
  }
  throw new Error('it is not text in UTF-8, or in UTF-16 with a byte order mark');
}

/** Reads the start of a Markdown file for the system prompt, with LF line endings. Throws the cause. */
export function readProjectFile(scope: ProjectScope, path: string): string {
  const realPath = resolveProjectPath(scope, path);
  if (
    realPath !== path &&
    (!/\.(md|markdown)$/i.test(realPath) || isCredentialFile(relative(scope.root, realPath)))
  )
    throw new Error('it is a symbolic link to a file that is not Markdown, or that may hold credentials');
  if (containsPath(scope.workspace, realPath) && !scope.canRead(relative(scope.workspace, realPath)))
    throw new Error("the agent's permissions do not allow reading it");
  const fd = openRealPath(realPath);
  try {
    const stats = fstatSync(fd);
    if (!stats.isFile()) throw new Error('it is not a regular file');
    const bytes = Buffer.allocUnsafe(Math.min(stats.size, MAX_READ_BYTES));
    return decodeText(bytes.subarray(0, readSync(fd, bytes)));
  } finally {
    closeSync(fd);
  }
}

/** The files that were loaded for a system prompt, and those that were not, each with its cause. */
export class LoadReport {
  readonly files: string[] = [];
  readonly problems: string[] = [];

  /** Returns the result of `load`, or records its error as a problem of the file `name`. */
  attempt<Value>(name: string, load: () => Value): Value | undefined {
    try {
      return load();
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      const cause = code === 'ENOENT' ? 'it is a symbolic link to nothing' : message;
      this.problems.push(`${name} was not loaded: ${cause}.`);
      return undefined;
    }
  }
}
