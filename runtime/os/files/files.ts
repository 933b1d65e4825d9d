import { isUtf8 } from 'node:buffer';
import { closeSync, existsSync, fstatSync, readFileSync, type Stats } from 'node:fs';
import { getSystemErrorMap, isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { KeyedQueue } from '../../lib/keyed-queue.ts';
import { isAppCode } from './app-code.ts';
import { assertRegularFile, writeAtomically } from './atomic-write.ts';
import { readPage } from './file-page.ts';
import { getFileVersion } from './file-version.ts';
import { listAccessPaths } from './path-aliases.ts';
import { createSearchScope, listFiles, searchFiles, type searchTools } from './search.ts';
import { MAX_EDIT_BYTES, replaceText, TOO_LARGE_MESSAGE } from './text-edit.ts';
import type { FileRequest, FileResult } from './types.ts';
import { resolveWorkspacePath, openRealPath, OUTSIDE_WORKSPACE } from './workspace.ts';

const path = z.string().min(1).max(4096).describe('Relative to the workspace.');

export const fileTools = {
  read_file: {
    description:
      'Reads a UTF-8 text file in the workspace, exactly as it is, with no line numbers. A long file comes in pages of 32 KB, and each ends with the offset of the next. Use it in place of cat, head or sed.',
    input: z.object({
      path,
      offset: z.int().min(1).optional().describe('The first line to read, counting from 1.'),
      limit: z.int().min(1).optional().describe('The most lines to read.'),
    }),
  },
  write_file: {
    description:
      'Creates a text file in the workspace, with any missing directories, or replaces the whole of one. Read an existing file first. To change a part of a file, use edit_file.',
    input: z.object({ path, content: z.string() }),
  },
  edit_file: {
    description:
      'Replaces old_text with new_text in a text file in the workspace. If old_text is not found, nothing changes, and the error quotes the closest passage.',
    input: z.object({
      path,
      old_text: z
        .string()
        .min(1)
        .describe(
          'The exact text, with its indentation. Include enough lines to make it unique, or set replace_all.',
        ),
      new_text: z.string(),
      replace_all: z.boolean().optional(),
    }),
  },
};

type FileTools = typeof fileTools & typeof searchTools;
type FileToolArgs<Tool extends keyof FileTools> = z.infer<FileTools[Tool]['input']>;
type FileToolCall = FileRequest &
  { [Tool in keyof FileTools]: { tool: Tool; args: FileToolArgs<Tool> } }[keyof FileTools];

const VERBS = {
  read_file: 'read',
  write_file: 'write',
  edit_file: 'edit',
  list_files: 'list',
  search_files: 'search',
};
const DIFF_TIMEOUT_MS = 200;
const MAX_WRITE_ATTEMPTS = 20;
const PRIVATE_WORKSPACE_HINT =
  ' Each client token and channel sender has a private workspace. To share a directory, an operator sets agents.NAME.workspace in the config.';

/** Rejects with a message meant for the model. */
export async function runFileTool(request: FileRequest, signal: AbortSignal): Promise<FileResult> {
  const call = request as FileToolCall;
  const { workspace, checkedPaths } = request;
  const isWrite = call.tool === 'write_file' || call.tool === 'edit_file';
  const path = call.args.path || '.';
  try {
    const realPath = resolveWorkspacePath(path, workspace, request.hidden);
    if (checkedPaths) {
      const paths = listAccessPaths(realPath, path, workspace, isWrite);
      const isUncheckedAppCode =
        isWrite && request.appCode !== undefined && isAppCode(realPath, request.appCode);
      if (isUncheckedAppCode || !isDeepStrictEqual(paths, checkedPaths))
        return { uncheckedPaths: paths, isAppCode: isUncheckedAppCode || undefined };
    }
    const action = () => executeCall(call, realPath, signal);
    return await (isWrite
      ? writeQueues.enqueue(realPath, action)
      : writeQueues.runAfterPending(realPath, action));
  } catch (error) {
    const { errno, code, message } = error as NodeJS.ErrnoException;
    const cause = getSystemErrorMap().get(errno ?? 0)?.[1] ?? message;
    const needsHint = request.owner !== undefined && (code === 'ENOENT' || message === OUTSIDE_WORKSPACE);
    const hint = needsHint ? PRIVATE_WORKSPACE_HINT : '';
    throw new Error(`Cannot ${VERBS[call.tool]} ${path}: ${cause}.${hint}`, { cause: error });
  }
}

/** A call on a file runs after the earlier writes to that file. */
const writeQueues = new KeyedQueue();

async function executeCall(call: FileToolCall, realPath: string, signal: AbortSignal): Promise<FileResult> {
  const { tool, args, knownVersion } = call;
  signal.throwIfAborted();
  if (tool === 'list_files')
    return { text: await listFiles(createSearchScope(call, realPath), args, signal) };
  if (tool === 'search_files')
    return { text: await searchFiles(createSearchScope(call, realPath), args, signal) };
  if (tool === 'read_file') {
    return withFile(realPath, async (fd, stats) => ({
      // Computed before the read, so that a concurrent change makes the version stale.
      version: getFileVersion(fd, stats),
      ...(await readPage(fd, args.offset ?? 1, args.limit ?? Infinity, signal)),
    }));
  }
  if (call.isPreview) return { text: await previewWrite(args, realPath) };
  // Shell commands bypass `writeQueues`. If one changes the file during the write, the write is retried.
  for (let attempt = 0; attempt < MAX_WRITE_ATTEMPTS; attempt++) {
    const result = await (tool === 'write_file'
      ? tryWrite(args, realPath, knownVersion, signal)
      : tryEdit(args, realPath, knownVersion, signal));
    if (result) return result;
  }
  throw new Error('another process keeps changing it');
}

async function withFile<T>(
  realPath: string,
  callback: (fd: number, stats: Stats) => T | Promise<T>,
): Promise<T> {
  const fd = openRealPath(realPath);
  try {
    const stats = fstatSync(fd);
    assertRegularFile(stats);
    return await callback(fd, stats);
  } finally {
    closeSync(fd);
  }
}

type KnownVersion = FileRequest['knownVersion'];

/** Returns the file's metadata, or null if it does not exist. Throws unless its content is `knownVersion`. */
async function requireVersion(realPath: string, knownVersion: string | null): Promise<Stats | null> {
  if (!existsSync(realPath)) return null;
  return withFile(realPath, (fd, stats) => {
    if (getFileVersion(fd, stats) === knownVersion) return stats;
    const cause =
      knownVersion === null ? 'it exists, and you have not read it' : 'it has changed since you read it';
    throw new Error(
      `${cause}. Read it first with read_file, then write it again. After a change, only a read of the whole file counts, so use edit_file on a long one`,
    );
  });
}

async function tryWrite(
  args: FileToolArgs<'write_file'>,
  realPath: string,
  knownVersion: KnownVersion,
  signal: AbortSignal,
) {
  const expectedStats = knownVersion === undefined ? undefined : await requireVersion(realPath, knownVersion);
  const version = await writeAtomically(realPath, args.content, signal, expectedStats);
  return version && { text: `Wrote ${Buffer.byteLength(args.content)} bytes to ${args.path}.`, version };
}

function readText(fd: number, stats: Stats): string {
  if (stats.size > MAX_EDIT_BYTES) throw new Error(TOO_LARGE_MESSAGE);
  const bytes = readFileSync(fd);
  if (!isUtf8(bytes) || bytes.includes(0)) throw new Error('it is not UTF-8 text');
  return bytes.toString();
}

/** Returns the unified diff of a write, or an empty string if it takes too long to compute. */
async function previewWrite(
  args: FileToolArgs<'write_file' | 'edit_file'>,
  realPath: string,
): Promise<string> {
  const { createTwoFilesPatch, FILE_HEADERS_ONLY } = await import('diff');
  const before = existsSync(realPath) ? await withFile(realPath, readText) : undefined;
  const after =
    'content' in args
      ? args.content
      : replaceText(before ?? '', args.old_text, args.new_text, !!args.replace_all).text;
  const oldName = before === undefined ? '/dev/null' : `a/${args.path}`;
  const options = { context: 3, timeout: DIFF_TIMEOUT_MS, headerOptions: FILE_HEADERS_ONLY };
  return (
    createTwoFilesPatch(oldName, `b/${args.path}`, before ?? '', after, undefined, undefined, options) ?? ''
  );
}

/** Needs no earlier read: `old_text` is its precondition, and it preserves every other byte. */
function tryEdit(
  args: FileToolArgs<'edit_file'>,
  realPath: string,
  knownVersion: KnownVersion,
  signal: AbortSignal,
) {
  return withFile(realPath, async (fd, stats) => {
    const { text, count } = replaceText(
      readText(fd, stats),
      args.old_text,
      args.new_text,
      !!args.replace_all,
    );
    // The caller knows the new content only if it knew the previous version.
    const wasKnown = getFileVersion(fd, stats) === knownVersion;
    const version = await writeAtomically(realPath, text, signal, stats);
    const summary = `Replaced ${count} ${count === 1 ? 'passage' : 'passages'} in ${args.path}.`;
    return version && { text: summary, version: wasKnown ? version : undefined };
  });
}
