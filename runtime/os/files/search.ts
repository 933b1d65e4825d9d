import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, readSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { z } from 'zod';
import { normalizeText } from '../../lib/text.ts';
import { createReadAliasResolver } from './path-aliases.ts';
import { createPathMatcher, type PathMatcher } from './path-pattern.ts';
import { isCredentialFile, isGitConfig } from './sensitive-paths.ts';
import type { FileRequest, ReadFilter } from './types.ts';
import { containsPath, listHiddenPaths, openRealPath, resolveSymlinks } from './workspace.ts';

const PAGE_LENGTH = 32_000;
const PAGE_FILE_COUNT = 500;
const PAGE_LINE_COUNT = 200;
/** A search stops at this many lines, since they must all be sorted to give stable pages. */
const MAX_LINE_COUNT = 10_000;
/** A longer line is omitted and not truncated, since redaction would not match a part of a secret. */
const MAX_LINE_BYTES = 1000;
const OMITTED_LINE = /^\[Omitted long (matching|context) line]$/;
/** What follows the path in a line of ripgrep's output: line number, separator, byte offset and text. */
const RESULT_FIELDS = /^(\d+[:-])(\d+)[:-](.*?)\r?$/s;
const TIMEOUT_MS = 60_000;

const Argument = z
  .string()
  .max(4096)
  .refine((text) => !text.includes('\0'), 'must not contain a NUL character');
const offset = z.int().min(1).optional().describe('The first result to return, counting from 1.');
const SKIPPED_FILES =
  'Skips what .gitignore excludes, symlinks, and files that you need approval to read, such as .env.';

export const searchTools = {
  list_files: {
    description: `Lists the files in the workspace recursively, sorted by path. Use it in place of ls or find. ${SKIPPED_FILES}`,
    input: z.object({
      pattern: Argument.optional().describe(
        'A glob, such as "*.test.ts" or "src/**/*.{js,ts}". One without a slash matches at any depth.',
      ),
      path: Argument.optional().describe('The directory to list, relative to the workspace.'),
      offset,
    }),
  },
  search_files: {
    description: `Searches the content of the files in the workspace, and returns each matching line as path:line:text. Use it in place of grep. ${SKIPPED_FILES}`,
    input: z.object({
      pattern: Argument.min(1).describe(
        'A regular expression in ripgrep syntax, matched within one line. Escape literal ( [ { with a backslash.',
      ),
      path: Argument.optional().describe('The directory or file to search, relative to the workspace.'),
      glob: Argument.optional().describe('Searches only the files that match, such as "*.ts" or "!*.md".'),
      ignore_case: z.boolean().optional(),
      context: z.int().min(0).max(20).optional().describe('The number of lines to show around each match.'),
      offset,
    }),
  },
};

/** Where a search runs. `target` is relative to `root`, the real path of the workspace. */
interface SearchScope {
  root: string;
  target: string;
  isReadable: PathMatcher;
  /** Whether the file at `path` exists, and has `text` at `byteOffset`. */
  isConfirmed(path: string, byteOffset?: number, text?: string): boolean;
}

/** Whether `read_file` would return the file at a path with no approval and no redaction of its own. */
function createReadableMatcher(root: string, hidden: readonly string[], filter?: ReadFilter): PathMatcher {
  const hiddenPaths = listHiddenPaths(root, hidden).map((path) => relative(root, path));
  const excluded = filter?.excludedGlobs.map((glob) => createPathMatcher(glob, true)) ?? [];
  const exemptions = filter?.credentialGlobs.map((globs) => globs.map((glob) => createPathMatcher(glob)));
  const isPermitted = (path: string) =>
    !excluded.some((matches) => matches(path)) &&
    (!!exemptions?.every((matchers) => matchers.some((matches) => matches(path))) || !isCredentialFile(path));
  const listAliases = createReadAliasResolver(root);
  return (path) =>
    !hiddenPaths.some((hiddenPath) => containsPath(hiddenPath, path)) &&
    !isGitConfig(`/${path}`) &&
    (!filter || [path, ...listAliases(path)].every(isPermitted));
}

/**
 * Ripgrep runs outside the sandbox, and would follow a directory that a concurrent command replaces with a
 * symlink. So a result is read again through a path that has no symlink.
 */
function confirmResult(realPath: string, byteOffset = 0, text = ''): boolean {
  let fd: number | undefined;
  try {
    fd = openRealPath(realPath);
    if (text === '' || OMITTED_LINE.test(text)) return true;
    // Ripgrep's offsets do not count a byte order mark.
    const buffer = Buffer.alloc(MAX_LINE_BYTES + 4);
    return buffer.toString('utf8', 0, readSync(fd, buffer, 0, buffer.length, byteOffset)).includes(text);
  } catch {
    return false;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

export function createSearchScope(
  { workspace, hidden, readFilter, isSandboxed }: FileRequest,
  realPath: string,
): SearchScope {
  const stats = statSync(realPath);
  if (!stats.isDirectory() && !stats.isFile()) throw new Error('it is not a directory or a regular file');
  if (realPath.includes('\n')) throw new Error('its path contains a newline');
  const root = resolveSymlinks(resolve(workspace));
  const target = relative(root, realPath);
  return {
    root,
    target,
    isReadable: createReadableMatcher(root, hidden, readFilter),
    isConfirmed: (path, ...line) => !isSandboxed || confirmResult(join(root, path), ...line),
  };
}

/** A ripgrep `--glob` overrides the ignore files, so globs are matched here. Either base directory is accepted. */
function createGlobMatcher(glob: string | undefined, target: string): PathMatcher {
  if (!glob) return () => true;
  const isNegated = glob.length > 1 && glob.startsWith('!');
  const matches = createPathMatcher(isNegated ? glob.slice(1) : glob);
  return (path) => (matches(path) || (target !== '' && matches(path.slice(target.length + 1)))) !== isNegated;
}

/** Lets ripgrep skip the files with another extension. A file type does not override the ignore files. */
const toTypeArguments = (glob = ''): string[] =>
  /^(\*\*\/)?\*\.\w+$/.test(glob) ? ['--type-add', `selected:${basename(glob)}`, '--type', 'selected'] : [];

const isInRepository = (directory: string): boolean =>
  existsSync(join(directory, '.git')) ||
  (directory !== dirname(directory) && isInRepository(dirname(directory)));

/** Passes each line of ripgrep's output, less its leading `./`, to `onLine` until that returns false. */
async function runRipgrep(
  { root, target }: SearchScope,
  args: string[],
  signal: AbortSignal,
  onLine: (line: string) => boolean,
): Promise<void> {
  const { rgPath } = await import('@vscode/ripgrep');
  const options = [
    ...['--no-config', '--no-messages', '--hidden', '--glob=!.git'],
    // The output is split at newlines, so a name that has one could pose as another file.
    '--glob=!*\n*',
    // Within a repository, this option would also apply the ignore files above its root.
    ...(isInRepository(root) ? [] : ['--no-require-git']),
  ];
  const child = spawn(rgPath, [...options, ...args, '--', `./${target}`], {
    cwd: root,
    signal,
    timeout: TIMEOUT_MS,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let partialLine = '';
  let isStopped = false;
  child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
    const lines = (partialLine + chunk).split('\n');
    partialLine = lines.pop() ?? '';
    isStopped ||= !lines.every((line) => onLine(line.slice(2)));
    if (isStopped) child.kill();
  });
  const [stderr] = await Promise.all([readText(child.stderr), once(child, 'close')]);
  if (isStopped) return;
  if (child.signalCode) throw new Error(`it did not finish in ${TIMEOUT_MS / 1000} s. Give a narrower path`);
  // Exit code 2 with no such message means that some file was unreadable.
  if (child.exitCode === 2 && /^rg: .*regex|^rg: the literal|^rg: pattern/.test(stderr))
    throw new Error(`pattern is invalid: ${stderr.slice(4).split('\n\n')[0]?.trim()}`);
}

/** Joins up to `limit` of `results` from the 1-based `offset` on, with a note if more follow. */
function formatPage(
  results: IteratorObject<string>,
  offset: number,
  limit: number,
  emptyNote: string,
): string {
  const lines: string[] = [];
  let length = 0;
  for (const line of results.drop(offset - 1)) {
    if (lines.length === limit || (length += line.length + 1) > PAGE_LENGTH) {
      lines.push(
        `[More results follow. Narrow the request, or continue with offset ${offset + lines.length}.]`,
      );
      break;
    }
    lines.push(line);
  }
  return normalizeText(lines.join('\n')) || (offset > 1 ? `[No results at offset ${offset}.]` : emptyNote);
}

export async function listFiles(
  scope: SearchScope,
  { pattern, offset = 1 }: z.infer<typeof searchTools.list_files.input>,
  signal: AbortSignal,
): Promise<string> {
  const matchesGlob = createGlobMatcher(pattern, scope.target);
  const paths: string[] = [];
  await runRipgrep(scope, ['--files', ...toTypeArguments(pattern)], signal, (path) => {
    if (matchesGlob(path)) paths.push(path);
    return true;
  });
  const results = paths
    .sort()
    .values()
    .filter((path) => scope.isReadable(path) && scope.isConfirmed(path));
  return formatPage(results, offset, PAGE_FILE_COUNT, '[No files.]');
}

export async function searchFiles(
  scope: SearchScope,
  { pattern, glob, ignore_case, context = 0, offset = 1 }: z.infer<typeof searchTools.search_files.input>,
  signal: AbortSignal,
): Promise<string> {
  const matchesGlob = createGlobMatcher(glob, scope.target);
  const args = [
    ...['--null', '--with-filename', '--line-number', '--byte-offset', '--no-context-separator', '--crlf'],
    ...[`--max-columns=${MAX_LINE_BYTES}`, `--context=${context}`, ...toTypeArguments(glob)],
    ...(ignore_case ? ['--ignore-case'] : []),
    ...['--regexp', pattern],
  ];
  /** Null for a file that is left out. Its lines count toward no limit, which would reveal that it matched. */
  const linesByPath = new Map<string, string[] | null>();
  const createEntry = (path: string) => (matchesGlob(path) && scope.isReadable(path) ? [] : null);
  let lineCount = 0;
  await runRipgrep(scope, args, signal, (line) => {
    const separatorIndex = line.indexOf('\0');
    // A line without a separator is a notice about a binary file.
    if (separatorIndex < 0) return true;
    const lines = linesByPath.getOrInsertComputed(line.slice(0, separatorIndex), createEntry);
    lines?.push(line.slice(separatorIndex + 1));
    return !lines || ++lineCount < MAX_LINE_COUNT;
  });
  const paths = [...linesByPath.keys()].sort();
  const results = paths.values().flatMap(function* (path) {
    for (const fields of linesByPath.get(path) ?? []) {
      const [, lineNumber, byteOffset, text] = RESULT_FIELDS.exec(fields) ?? [];
      if (scope.isConfirmed(path, Number(byteOffset), text)) yield `${path}:${lineNumber}${text}`;
    }
  });
  const page = formatPage(results, offset, PAGE_LINE_COUNT, '[No matches.]');
  return lineCount < MAX_LINE_COUNT
    ? page
    : `${page}\n[The search stopped at ${MAX_LINE_COUNT} lines, so some files were not searched. Narrow pattern, path or glob.]`;
}
