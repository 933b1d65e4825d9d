import { hash } from 'node:crypto';
import { constants, glob, mkdir, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runFileTool } from '../os/files/files.ts';

/* The output of commands that printed more than a result holds. The model pages through it with `read_file`. */

const PATH_PREFIX = 'output:';
const SAVED_PATH = /^output:([0-9a-f]{32})$/;
const MAX_TOTAL_BYTES = 256 * 1024 * 1024;

const getOutputDirectory = (dataDir: string): string => join(dataDir, 'output');

/** Returns a page of the saved output that `args.path` names, or undefined if it is an ordinary path. */
export function readSavedOutput(
  dataDir: string,
  args: { path: string },
  signal: AbortSignal,
): Promise<string> | undefined {
  const name = SAVED_PATH.exec(args.path)?.[1];
  if (name === undefined) return undefined;
  const workspace = getOutputDirectory(dataDir);
  const request = { tool: 'read_file', args: { ...args, path: name }, workspace, hidden: [] } as const;
  return runFileTool(request, signal).then((result) => (result as { text: string }).text);
}

/**
 * Saves the redacted `text`, and returns its path for `read_file`. The name is a hash of the content, so only
 * a caller that was given the path can read it, and a repeated command has an identical result.
 */
export async function saveOutput(dataDir: string, text: string): Promise<string> {
  const directory = getOutputDirectory(dataDir);
  const name = hash('sha256', text).slice(0, 32);
  await mkdir(directory, { recursive: true, mode: 0o700 });
  // The file may be in use with the same content, so it is not truncated.
  await writeFile(join(directory, name), text, { flag: constants.O_WRONLY | constants.O_CREAT, mode: 0o600 });
  return PATH_PREFIX + name;
}

/** Deletes the outputs that were saved before `cutoff`, and the oldest of those that exceed the size limit. */
export async function deleteSavedOutputs(dataDir: string, cutoff: number): Promise<void> {
  const directory = getOutputDirectory(dataDir);
  const files = await Array.fromAsync(glob('*', { cwd: directory }), async (name) => {
    const path = join(directory, name);
    const { size, mtimeMs } = await stat(path);
    return { path, size, mtimeMs };
  });
  let totalBytes = 0;
  for (const { path, size, mtimeMs } of files.sort((a, b) => b.mtimeMs - a.mtimeMs))
    if ((totalBytes += size) > MAX_TOTAL_BYTES || mtimeMs < cutoff) await rm(path, { force: true });
}
