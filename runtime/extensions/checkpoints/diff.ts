import { isUtf8 } from 'node:buffer';
import { setImmediate } from 'node:timers/promises';
import { z } from 'zod';
import { isCredentialFile } from '../../os/files/sensitive-paths.ts';
import type { Caller } from '../../tree/caller.ts';
import { type ChangeSet, combineChanges, listWarnings, loadChangeSet, type NetChange } from './change-set.ts';
import type { Checkpoints } from './checkpoints.ts';
import { MB } from './config.ts';
import { type FileChange, type FileState, isDirectory, isStored } from './file-state.ts';

const MAX_DIFF_INPUT_BYTES = 2 * MB;
const MAX_PAGE_INPUT_BYTES = 2 * MB;
const MAX_LISTED_STEPS = 1000;
/** The time that a diff has to find the common lines. */
const DIFF_TIMEOUT_MS = 250;

const FileDiff = z.object({
  workspace: z.string(),
  path: z.string(),
  status: z.enum(['added', 'modified', 'deleted']),
  old_mode: z.string().nullable().describe('In octal, such as "100644".'),
  new_mode: z.string().nullable(),
  additions: z.number(),
  deletions: z.number(),
  patch: z.string().describe('The hunks of a unified diff.'),
  omitted: z.string().optional().describe('Why there is no patch.'),
  shared: z.boolean().describe('Other work, or a person, may have made this change.'),
});
export type FileDiff = z.infer<typeof FileDiff>;

const StepSummary = z.object({
  id: z.string(),
  name: z.string(),
  file_count: z.number(),
  state: z.enum(['running', 'recorded', 'undone']),
});

export const Diff = z.object({
  files: z.array(FileDiff),
  total: z.number(),
  steps: z.array(StepSummary).describe(`The last ${MAX_LISTED_STEPS} steps that changed files.`),
  warnings: z.array(z.string()).describe('The steps whose changes are not recorded, and why.'),
});
export type Diff = z.infer<typeof Diff>;

const omitDirectory = (state: FileState | null) => (isDirectory(state) ? null : state);
const involvesFile = ({ before, after }: FileChange) =>
  (omitDirectory(before) ?? omitDirectory(after)) !== null;
const getInputBytes = ({ before, after }: FileChange) => (before?.size ?? 0) + (after?.size ?? 0);

function summarizeSteps({ steps, changes }: ChangeSet): Diff['steps'] {
  const changesByStep = Map.groupBy(changes.filter(involvesFile), ({ step }) => step);
  return steps
    .filter(({ id }) => changesByStep.has(id))
    .slice(-MAX_LISTED_STEPS)
    .map(({ id, lineage, name, isOpen }) => {
      const own = changesByStep.get(id) ?? [];
      const state = isOpen ? 'running' : own.every(({ isUndone }) => isUndone) ? 'undone' : 'recorded';
      return { id: `w${lineage[0]}`, name, file_count: new Set(own.map(({ path }) => path)).size, state };
    });
}

function findOmissionReason(change: NetChange, caller: Caller): string | undefined {
  if (isCredentialFile(change.path)) return 'It may hold credentials.';
  if (change.isShared && caller.role === 'client') return "It may be someone else's change.";
  if (!isStored(change.before) || !isStored(change.after))
    return 'Its content is not stored: it was ignored, unreadable, or above checkpoints.max_file_megabytes.';
  return getInputBytes(change) > MAX_DIFF_INPUT_BYTES ? 'It is too large to compare.' : undefined;
}

async function createPatch(
  before: Buffer | undefined,
  after: Buffer | undefined,
  redact: (text: string) => string,
) {
  if (!before || !after) return { omitted: 'Its content is missing from the checkpoint directory.' };
  if ([before, after].some((content) => content.includes(0) || !isUtf8(content)))
    return { omitted: 'It is a binary file.' };
  const { structuredPatch } = await import('diff');
  // Redacted first, since the line prefixes of a patch would split a secret of several lines.
  const [oldText, newText] = [redact(before.toString()), redact(after.toString())];
  const options = { context: 3, timeout: DIFF_TIMEOUT_MS };
  const hunks = structuredPatch('', '', oldText, newText, undefined, undefined, options)?.hunks;
  if (!hunks) return { omitted: 'It has too many changes to compare.' };
  // An empty range is numbered by the line before it.
  const formatRange = (start: number, count: number) => `${count === 0 ? start - 1 : start},${count}`;
  const lines = hunks.flatMap((hunk) => [
    `@@ -${formatRange(hunk.oldStart, hunk.oldLines)} +${formatRange(hunk.newStart, hunk.newLines)} @@`,
    ...hunk.lines,
  ]);
  const countLines = (prefix: string) => lines.filter((line) => line.startsWith(prefix)).length;
  return {
    patch: lines.map((line) => `${line}\n`).join(''),
    additions: countLines('+'),
    deletions: countLines('-'),
  };
}

/** Returns one page of the net changes of an item and its descendants, and the offset of the next page. */
export async function getDiff(
  checkpoints: Checkpoints,
  caller: Caller,
  address: string,
  { offset, limit }: { offset: number; limit: number },
): Promise<Diff & { next: number | null }> {
  const { blobs, runtime } = checkpoints;
  const changeSet = await loadChangeSet(checkpoints, caller, address);
  const changes = combineChanges(changeSet).flat().filter(involvesFile);
  const page: (NetChange & { omitted: string | undefined })[] = [];
  let pageBytes = 0;
  for (const netChange of changes.slice(offset, offset + limit)) {
    const change = {
      ...netChange,
      before: omitDirectory(netChange.before),
      after: omitDirectory(netChange.after),
    };
    const omitted = findOmissionReason(change, caller);
    page.push({ ...change, omitted });
    if (!omitted && (pageBytes += getInputBytes(change)) > MAX_PAGE_INPUT_BYTES) break;
  }

  const oids = page.flatMap(({ before, after, omitted }) => (omitted ? [] : [before?.oid, after?.oid]));
  const contents = await blobs.preventPruning(() => blobs.read(oids));
  const getContent = (state: FileState | null) => (state ? contents.get(state.oid) : Buffer.alloc(0));
  const redact = (text: string) => runtime.redactor.redact(text);
  const files: FileDiff[] = [];
  for (const { workspace, path, before, after, omitted, isShared } of page) {
    await setImmediate();
    files.push({
      workspace,
      path,
      status: !before ? 'added' : after ? 'modified' : 'deleted',
      old_mode: before?.mode.toString(8) ?? null,
      new_mode: after?.mode.toString(8) ?? null,
      additions: 0,
      deletions: 0,
      patch: '',
      shared: isShared,
      ...(omitted ? { omitted } : await createPatch(getContent(before), getContent(after), redact)),
    });
  }
  const end = offset + files.length;
  return {
    files,
    total: changes.length,
    steps: summarizeSteps(changeSet),
    warnings: listWarnings(changeSet),
    next: end < changes.length ? end : null,
  };
}
