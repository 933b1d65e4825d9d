import { z } from 'zod';
import type { LogEvent } from '../../../machines/events.ts';
import { type Caller, canSee } from '../../tree/caller.ts';
import { findRecord } from '../commands/address.ts';
import type { OperationContext } from '../context.ts';
import type { StoredEvent } from '../../tree/tables/event-log.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { QuestionRecord } from '../../work/question.ts';
import type { ToolCallRecord } from '../../work/tool-call.ts';
import { type CursorPage, takePage } from './page.ts';

const EventEnvelope = z.object({
  seq: z.number(),
  ts: z.number(),
  workId: z.string(),
  attempt: z.number(),
  batchId: z.string().nullable(),
  agentId: z.string().nullable(),
  role: z.string().nullable(),
  laneNumber: z.number().nullable(),
  taskId: z.string().nullable(),
  repoId: z.string().nullable(),
});

/** The types and their payloads are those of `EventPayloads`. */
export type LoggedEvent = z.infer<typeof EventEnvelope> & LogEvent;
export const LoggedEvent = EventEnvelope.extend({
  type: z.string(),
  payload: z.record(z.string(), z.unknown()),
}) as unknown as z.ZodType<LoggedEvent>;

const MAX_EVENT_PAGE_CHARACTERS = 1_000_000;

export function toLoggedEvent(
  { seq, ts, work, attempt, ...event }: StoredEvent,
  record: WorkRecord | undefined,
): LoggedEvent {
  const { batchId, agentId, role, laneNumber, taskId, repoId } = record?.attribution ?? {};
  const isAgent = record?.kind === 'agent';
  return {
    seq,
    ts,
    workId: `w${work}`,
    attempt,
    batchId: batchId ?? null,
    agentId: agentId ?? (isAgent ? record.ref : null),
    role: role ?? (isAgent ? (record.job ? 'job' : 'sub_agent') : null),
    laneNumber: laneNumber ?? null,
    taskId: taskId ?? null,
    repoId: repoId ?? null,
    ...event,
  };
}

/** Returns a page of the events that match the SQL `clause` and are visible to `caller`. */
export function queryEventPage(
  runtime: OperationContext,
  caller: Caller,
  limit: number,
  clause: string,
  ...values: unknown[]
): CursorPage<LoggedEvent> & { last: number | undefined } {
  const records = new Map<number, WorkRecord | undefined>();
  const toVisibleEvent = (event: StoredEvent) => {
    const record = records.getOrInsertComputed(event.work, (id) => findRecord(runtime, id));
    return canSee(caller, record ?? { owner: null }) ? toLoggedEvent(event, record) : null;
  };
  let last: number | undefined;
  const events = runtime.events.selectWhere(clause, ...values);
  const { items, next } = takePage(
    events,
    limit,
    toVisibleEvent,
    ({ seq }) => (last = seq),
    MAX_EVENT_PAGE_CHARACTERS,
  );
  return { items: items.filter((event) => event !== null), next, last };
}

export interface EventQuery {
  after: number;
  /** If set, events before this sequence number are returned, newest first. */
  before?: number | undefined;
  limit: number;
  /** Selects one type from the item's own log. */
  type?: LogEvent['type'];
}

/** Lists one item's events. Those of a tool call, delivery or question are filtered from an ancestor's log. */
export function listEvents(
  runtime: OperationContext,
  caller: Caller,
  record: WorkRecord,
  { after, before, limit, type }: EventQuery,
) {
  const range =
    before === undefined ? 'seq > @after ORDER BY seq' : 'seq > @after AND seq < @before ORDER BY seq DESC';
  const queryPage = (filter: string, values: object) =>
    queryEventPage(runtime, caller, limit, `work = @work AND ${filter} ${range}`, {
      after,
      before,
      ...values,
    });
  if (record.kind === 'tool_call') {
    return queryPage("payload ->> 'callId' = @key AND", {
      work: record.parent,
      key: (record as ToolCallRecord).spec.callId,
    });
  }
  if (record.kind === 'delivery')
    return queryPage("payload ->> 'deliveryId' = @key AND", { work: record.parent, key: record.ref });
  if (record.kind === 'question') {
    const work = (record as QuestionRecord).spec.asker;
    return queryPage("payload ->> 'questionId' = @key AND", { work, key: `w${record.id}` });
  }
  return queryPage(type ? 'type = @type AND' : '', { work: record.id, type });
}

/** Crashes, retries, timeouts and failures, newest first. */
export const listDiagnostics = (runtime: OperationContext, caller: Caller, before: number, limit: number) =>
  queryEventPage(runtime, caller, limit, 'trouble = 1 AND seq < ? ORDER BY seq DESC', before);
