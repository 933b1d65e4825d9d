import { z } from 'zod';
import { countUnjoinedBatches, getOutput, isAgent } from '../../work/agent/record.ts';
import { type Caller, canSee, getOwnerScope } from '../../tree/caller.ts';
import { KILL_TIMEOUT_MS } from '../commands/kill.ts';
import type { OperationContext } from '../context.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { ToolCallRecord } from '../../work/tool-call.ts';
import { getWorkflowOutput, isWorkflow, readInputText } from '../../work/workflow/record.ts';
import type { Work } from '../../tree/work.ts';
import { type CursorPage, takePageById } from './page.ts';
import { Row, toRow } from './rows.ts';

export const WorkListing = z.object({
  running: z.array(Row),
  /** Processes that outlived a kill. */
  unreaped: z.array(Row),
  /** The batches that have a member on this page. */
  batches: z.array(Row.extend({ live_members: z.number() })),
  /** The row count over all pages. */
  total: z.number(),
});
export type WorkListing = z.infer<typeof WorkListing>;

/** A row extended with the item's input and result. */
export const Detail = Row.extend({
  /** An agent's prompt, a command, a tool's arguments or a workflow's input. */
  task: z.string().optional(),
  result: z.string().optional(),
  error: z.string().optional(),
  /** The value that satisfies an agent's `output_schema`, a workflow's output, or a running command's output so far. */
  output: z.unknown().optional(),
  /** How many batches an ended agent started and never joined. Its result does not reflect their work. */
  unjoined_batches: z.number().optional(),
  /** On a root: these fields of the request that started it. */
  user: z.string().optional(),
  metadata: z.record(z.string(), z.unknown()).optional(),
  /** The directory that an agent was given, in place of its configured workspace. */
  workspace: z.string().optional(),
  /** An isolated run's worktree. `commit` is set once it has committed changes, and `error` if it could not. */
  worktree: z
    .object({
      path: z.string(),
      branch: z.string(),
      commit: z.string().optional(),
      error: z.string().optional(),
    })
    .optional(),
});
export type Detail = z.infer<typeof Detail>;

const isUnreaped = (work: Work) =>
  work.is('process') && Date.now() - (work.record.progress.killedAt ?? Infinity) >= KILL_TIMEOUT_MS;

/** The live items, by ascending id. */
export function listTasks(
  runtime: OperationContext,
  caller: Caller,
  after: number,
  limit: number,
): WorkListing & { next: number | null } {
  const live = [...runtime.tree.listLive()].filter(
    ({ record }) => record.kind !== 'batch' && canSee(caller, record),
  );
  const remaining = live.filter(({ id }) => id > after).sort((a, b) => a.id - b.id);
  const toWorkRow = (work: Work) => toRow(runtime, work.record);
  const page = remaining.slice(0, limit);
  const batches = new Set(page.flatMap(({ parent }) => (parent?.is('batch') ? [parent] : [])));
  return {
    running: page.filter((work) => !isUnreaped(work)).map(toWorkRow),
    unreaped: page.filter(isUnreaped).map(toWorkRow),
    batches: [...batches].map((batch) => ({
      ...toWorkRow(batch),
      live_members: [...batch.children].filter(({ isLive }) => isLive).length,
    })),
    total: live.length,
    next: remaining.length > limit ? (page.at(-1)?.id ?? null) : null,
  };
}

function getTaskText(runtime: OperationContext, record: WorkRecord): string | undefined {
  if (isAgent(record)) return record.spec.task;
  if (isWorkflow(record)) return readInputText(runtime, record);
  const { args, command, text } = record.spec as Partial<
    ToolCallRecord['spec'] & { command: string; text: string }
  >;
  return command ?? text ?? (args === undefined ? undefined : JSON.stringify(args));
}

function getLocation(record: WorkRecord): Pick<Detail, 'workspace' | 'worktree'> {
  if (!isAgent(record)) return {};
  const { workspace, worktree } = record.spec;
  return {
    workspace,
    worktree: worktree && { path: worktree.path, branch: worktree.branch, ...record.progress.changes },
  };
}

export function toDetail(runtime: OperationContext, record: WorkRecord): Detail {
  const work = runtime.tree.get(record.id);
  const { outcome } = record;
  return {
    ...toRow(runtime, record),
    task: getTaskText(runtime, record),
    ...(outcome && (outcome.state === 'succeeded' ? { result: outcome.text } : { error: outcome.text })),
    output:
      work?.is('process') && work.isLive
        ? work.output
        : isWorkflow(record)
          ? getWorkflowOutput(record)
          : getOutput(record),
    unjoined_batches: countUnjoinedBatches(record),
    user: record.user,
    metadata: record.metadata,
    ...getLocation(record),
  };
}

export const takeRowPage = (
  runtime: OperationContext,
  records: Iterable<WorkRecord>,
  limit: number,
): CursorPage<Row> => takePageById(records, limit, (record) => toRow(runtime, record));

/** An item's children, live and ended, by ascending id. */
export const listChildren = (
  runtime: OperationContext,
  { id }: WorkRecord,
  after: number,
  limit: number,
): CursorPage<Row> =>
  takeRowPage(runtime, runtime.records.selectWhere('parent = ? AND id > ? ORDER BY id', id, after), limit);

/** Every job and parentless run that is not archived, newest first. */
export function listHistory(
  runtime: OperationContext,
  caller: Caller,
  before: number,
  limit: number,
): CursorPage<Row> {
  const clause = 'parent IS NULL AND id < @before AND (@owner IS NULL OR owner = @owner) ORDER BY id DESC';
  return takeRowPage(
    runtime,
    runtime.records.selectWhere(clause, { before, owner: getOwnerScope(caller) }),
    limit,
  );
}
