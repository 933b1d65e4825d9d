import type { WorkContext } from '../../work/types.ts';
import type { StoredSession } from '../../tree/tables/sessions.ts';
import type { ArchiveWriter } from './archive-writer.ts';
import type { SlicedTask } from './time-slices.ts';

/* Copies the rows of an item or a session to an archive, and deletes them. */

/** Small, since a message can be 1 MB. */
const ROWS_PER_READ = 32;
const IDS_PER_DELETE = 100;
const ROWS_PER_DELETE = 500;

/** `work` is first: without its row, an item is read from the archive, which has all of its data. */
const ID_COLUMN_BY_TABLE = {
  work: 'id',
  events: 'work',
  messages: 'thread',
  deliveries: 'target',
  file_reads: 'thread',
  thread_contexts: 'thread',
};

function* forEachPage<Row>(
  readPage: (after: number) => Iterable<Row>,
  consumeRow: (row: Row) => number,
): SlicedTask {
  for (let after = 0, count = ROWS_PER_READ; count === ROWS_PER_READ;) {
    const page = [...readPage(after)];
    for (const row of page) after = consumeRow(row);
    count = page.length;
    yield;
  }
}

const buildPageClause = (key: string) => `AND ${key} > ? ORDER BY ${key} LIMIT ${ROWS_PER_READ}`;

const copyTranscript = ({ messages }: WorkContext, thread: number, writer: ArchiveWriter) =>
  forEachPage(
    (after) => messages.selectWhere(`thread = ? ${buildPageClause('id')}`, thread, after),
    (message) => (writer.add(thread, 'message', message), message.id),
  );

/** The messages of a session's turn belong to the session's thread, and are copied by `copySession`. */
export function* copyItem(runtime: WorkContext, id: number, writer: ArchiveWriter): SlicedTask {
  const record = runtime.records.get(id);
  if (!record) return;
  writer.add(id, 'work', record);
  yield* forEachPage(
    (after) => runtime.events.selectWhere(`work = ? ${buildPageClause('seq')}`, id, after),
    (event) => (writer.add(id, 'event', event), event.seq),
  );
  if (record.kind !== 'agent' && record.kind !== 'batch') return;
  yield* copyTranscript(runtime, id, writer);
  yield* forEachPage(
    (after) => runtime.receipts.selectWhere(`target = ? ${buildPageClause('id')}`, id, after),
    (receipt) => (writer.add(id, 'receipt', receipt), receipt.id),
  );
}

export function* copySession(
  runtime: WorkContext,
  session: StoredSession,
  writer: ArchiveWriter,
): SlicedTask {
  writer.add(session.id, 'session', session);
  yield* copyTranscript(runtime, session.id, writer);
}

/** Items and sessions share one id sequence, so `ids` can contain both. Idempotent. */
export function* deleteRows({ store }: WorkContext, ids: number[]): SlicedTask {
  for (const [table, column] of Object.entries(ID_COLUMN_BY_TABLE)) {
    const statement = store.prepare(
      `DELETE FROM ${table} WHERE ${column} IN (SELECT value FROM json_each(?)) LIMIT ${ROWS_PER_DELETE}`,
    );
    for (let from = 0; from < ids.length; from += IDS_PER_DELETE) {
      const idList = JSON.stringify(ids.slice(from, from + IDS_PER_DELETE));
      while (statement.run(idList).changes === ROWS_PER_DELETE) yield;
      yield;
    }
  }
}
