import { isAgent, getThreadId } from '../../work/agent/record.ts';
import { type Caller, canSee } from '../../tree/caller.ts';
import { resolveJob } from '../commands/jobs.ts';
import { parseAddress, resolveRecord, findRecord } from '../commands/address.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../context.ts';
import type { StoredEvent } from '../../tree/tables/event-log.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { QuestionRecord } from '../../work/question.ts';
import type { ToolCallRecord } from '../../work/tool-call.ts';
import { listTranscript, type MessageView, toMessageView } from '../queries/conversations.ts';
import { type EventQuery, listEvents, toLoggedEvent } from '../queries/events.ts';
import { type CursorPage, takePage, takePageById } from '../queries/page.ts';
import { type Row, toRow } from '../queries/rows.ts';
import { listChildren } from '../queries/tasks.ts';
import { type ArchiveQuery, findInArchive, readArchive } from './archive.ts';

/* Queries that fall back to the archive when an item is no longer in the database. */

/** Limits memory: messages of up to 1 MB each are loaded before the page is truncated by size. */
const MESSAGES_PER_PAGE = 50;

/** Collects `limit + 1` items, to detect a next page. `select` returns false to skip a line. */
async function collectPage<Line, Item>(
  lines: AsyncIterable<Line>,
  limit: number,
  select: (line: Line) => Item | false,
) {
  const items: Item[] = [];
  for await (const line of lines) {
    const item = select(line);
    if (item && items.push(item) > limit) break;
  }
  return items;
}

const loadRecord = async (runtime: OperationContext, id: number) =>
  findRecord(runtime, id) ?? findInArchive(runtime, 'work', id);

/** Resolves `address` to a live, stored or archived item. For reads only. */
export const loadWork = async (
  runtime: OperationContext,
  caller: Caller,
  address: string,
): Promise<WorkRecord> =>
  resolveRecord(runtime, caller, address, await loadRecord(runtime, parseAddress(address)));

export async function loadJob(
  runtime: OperationContext,
  caller: Caller,
  address: string,
): Promise<WorkRecord> {
  const record = await loadWork(runtime, caller, address).catch((error: unknown) => {
    if (!(error instanceof Refusal && error.kind === 'unknown')) throw error;
  });
  // The second lookup throws the job-specific error message.
  return record?.job ? record : resolveJob(runtime, caller, address);
}

export async function loadChildren(
  runtime: OperationContext,
  record: WorkRecord,
  after: number,
  limit: number,
): Promise<CursorPage<Row>> {
  if (findRecord(runtime, record.id)) return listChildren(runtime, record, after, limit);
  const children = readArchive(runtime, 'work', { under: record.id, from: after + 1 });
  // Keeps only the rows in memory, since records can be large.
  const rows = await collectPage(children, limit, (child) => ({ id: child.id, row: toRow(runtime, child) }));
  return takePageById(rows, limit, ({ row }) => row);
}

/** The events of a tool call, delivery or question are in an ancestor's log. Returns the filter that selects them. */
function createEventFilter(record: WorkRecord): ((event: StoredEvent) => boolean) | undefined {
  if (record.kind === 'tool_call') {
    const { callId } = (record as ToolCallRecord).spec;
    return ({ payload }) => 'callId' in payload && payload.callId === callId;
  }
  if (record.kind === 'delivery')
    return ({ payload }) => 'deliveryId' in payload && payload.deliveryId === record.ref;
  if (record.kind === 'question')
    return ({ payload }) => 'questionId' in payload && payload.questionId === `w${record.id}`;
  return undefined;
}

export async function loadEvents(
  runtime: OperationContext,
  caller: Caller,
  record: WorkRecord,
  query: EventQuery,
): Promise<ReturnType<typeof listEvents>> {
  if (findRecord(runtime, record.id)) return listEvents(runtime, caller, record, query);
  const { after, before = Infinity, limit, type } = query;
  const filter = createEventFilter(record);
  const logOwnerId = record.kind === 'question' ? (record as QuestionRecord).spec.asker : record.parent;
  const logOwner = (filter && (await loadRecord(runtime, logOwnerId ?? 0))) ?? record;
  const search: ArchiveQuery = {
    under: logOwner.id,
    from: after + 1,
    to: before - 1,
    descending: before < Infinity,
  };
  const events = await collectPage(
    readArchive(runtime, 'event', search),
    limit,
    (event) => (filter?.(event) ?? (!type || event.type === type)) && event,
  );
  const page = takePage(
    events,
    limit,
    (event) => toLoggedEvent(event, logOwner),
    ({ seq }) => seq,
  );
  return { ...page, last: page.items.at(-1)?.seq };
}

export async function loadTranscript(
  runtime: OperationContext,
  record: WorkRecord,
  after: number,
  limit: number,
): Promise<CursorPage<MessageView>> {
  const thread = isAgent(record) && getThreadId(record);
  if (!thread || findRecord(runtime, thread) || runtime.sessions.selectWhere('id = ?', thread).length > 0) {
    return listTranscript(runtime, record, after, limit);
  }
  const count = Math.min(limit, MESSAGES_PER_PAGE);
  const messages = readArchive(runtime, 'message', { under: thread, from: after + 1 });
  return takePageById(await collectPage(messages, count, toMessageView), count, (view) => view);
}

/** A session's messages are archived later than its turns, so the two are loaded separately. */
export async function loadMessage(
  runtime: OperationContext,
  caller: Caller,
  id: number,
): Promise<MessageView> {
  const [stored] = runtime.messages.selectWhere('id = ?', id);
  const message = stored ?? (await findInArchive(runtime, 'message', id));
  if (message && canSee(caller, (await loadRecord(runtime, message.work)) ?? { owner: null }))
    return toMessageView(message);
  throw new Refusal('unknown', `There is no message ${id}.`);
}
