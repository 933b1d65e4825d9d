import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import type { WorkContext } from '../../work/types.ts';
import type { StoredEvent } from '../../tree/tables/event-log.ts';
import type { StoredMessage } from '../../tree/tables/messages.ts';
import type { Receipt } from '../../tree/tables/receipts.ts';
import type { StoredSession } from '../../tree/tables/sessions.ts';
import type { WorkRecord } from '../../tree/record.ts';

/*
 * An archive is a gzip file of JSON Lines. Each chunk is a separate gzip member, so it can be read
 * alone, and `zcat` still reads the whole file. The `archive` table indexes the chunks.
 */

/** The value type of each kind of line. */
export interface ArchiveEntries {
  work: WorkRecord;
  event: StoredEvent;
  message: StoredMessage;
  receipt: Receipt;
  session: StoredSession;
}

export type ArchiveKind = keyof ArchiveEntries;

/** The lookup key of a line: its own `number`, and in `under` the id of its parent item or session. */
export interface ArchiveKey {
  number: number;
  under: number | null;
}

const KEY_GETTERS: { [K in ArchiveKind]: (value: ArchiveEntries[K]) => ArchiveKey } = {
  work: ({ id, parent }) => ({ number: id, under: parent }),
  event: ({ seq, work }) => ({ number: seq, under: work }),
  message: ({ id, thread }) => ({ number: id, under: thread }),
  receipt: ({ id, target }) => ({ number: id, under: target }),
  session: ({ id }) => ({ number: id, under: null }),
};

export const getArchiveKey = <K extends ArchiveKind>(kind: K, value: ArchiveEntries[K]): ArchiveKey =>
  KEY_GETTERS[kind](value);

export interface ArchiveChunk {
  file: string;
  start: number;
  bytes: number;
}

export const getArchiveDirectory = (dataDir: string): string => join(dataDir, 'archive');

/** Selects each archive file with its committed size, oldest first. */
export const SELECT_ARCHIVE_FILES =
  'SELECT file, max(start + bytes) AS size FROM archive GROUP BY file ORDER BY min(id)';
export interface ArchiveFile {
  file: string;
  size: number;
}

export const toLine = <K extends ArchiveKind>(of: number, kind: K, value: ArchiveEntries[K]): string =>
  `${JSON.stringify({ of, [kind]: value })}\n`;

/** Tests the key after `of`, so that lines of other kinds need not be parsed. */
const isOfKind = (line: string, kind: ArchiveKind) => line.startsWith(`"${kind}":`, line.indexOf(',') + 1);

async function readChunkLines(dataDir: string, { file, start, bytes }: ArchiveChunk): Promise<string[]> {
  const stream = createReadStream(join(getArchiveDirectory(dataDir), file), {
    start,
    end: start + bytes - 1,
  });
  try {
    return gunzipSync(await buffer(stream))
      .toString()
      .split('\n');
  } catch (error) {
    // An operator may have moved the file to other storage.
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
    throw new Refusal('failed', `The archive ${file} cannot be read: ${getErrorMessage(error)}.`);
  }
}

/** Selects the lines numbered `from` to `to`, inclusive. */
export interface ArchiveQuery {
  from: number;
  to?: number;
  under?: number;
  descending?: boolean;
}

/** Lines with the same `under` are yielded in the order of their numbers. */
export async function* readArchive<K extends ArchiveKind>(
  { store, dataDir }: WorkContext,
  kind: K,
  { from, to = Infinity, under, descending = false }: ArchiveQuery,
): AsyncGenerator<ArchiveEntries[K]> {
  const indexClause =
    under === undefined
      ? 'archive_by_number WHERE'
      : 'archive_by_under WHERE highest_under >= @under AND lowest_under <= @under AND';
  const chunks = store
    .prepare<ArchiveChunk>(
      `SELECT file, start, bytes FROM archive INDEXED BY ${indexClause}
       kind = @kind AND highest >= @from AND lowest <= @to ORDER BY id`,
    )
    .all({ kind, from, to, under });
  const isMatch = (key: ArchiveKey) =>
    key.number >= from && key.number <= to && (under === undefined || key.under === under);

  for (const chunk of descending ? chunks.reverse() : chunks) {
    const lines = (await readChunkLines(dataDir, chunk)).filter((line) => isOfKind(line, kind));
    for (const line of descending ? lines.reverse() : lines) {
      const value = (JSON.parse(line) as ArchiveEntries)[kind];
      if (isMatch(getArchiveKey(kind, value))) yield value;
    }
  }
}

export async function findInArchive<K extends ArchiveKind>(
  runtime: WorkContext,
  kind: K,
  number: number,
): Promise<ArchiveEntries[K] | undefined> {
  for await (const value of readArchive(runtime, kind, { from: number, to: number })) return value;
  return undefined;
}
