import { setImmediate } from 'node:timers/promises';
import { z } from 'zod';
import { type Caller, getOwnerScope } from '../../tree/caller.ts';
import type { OperationContext } from '../context.ts';
import type { CursorPage } from './page.ts';
import { type Row, toRow } from './rows.ts';

export const WorkFilter = z.object({
  /** A substring of a name or of a job's message, or a prefix of an id. */
  q: z.string().trim().max(200).default(''),
  state: z.enum(['all', 'live', 'ended', 'failed']).default('all'),
});
export type WorkQuery = z.infer<typeof WorkFilter> & { before: number; limit: number };

// Unary plus disables the `ended_at` index, so SQLite scans the id range that bounds a slice.
const STATE_CLAUSES = {
  all: 'true',
  live: '+ended_at IS NULL',
  ended: '+ended_at IS NOT NULL',
  failed: "state = 'failed'",
};
const TEXT_MATCH_CLAUSE = String.raw`(name LIKE '%' || @q || '%' ESCAPE '\' OR ref LIKE @q || '%' ESCAPE '\'
  OR data ->> '$.attribution.agentId' LIKE '%' || @q || '%' ESCAPE '\'
  OR 'w' || id LIKE @q ESCAPE '\' OR (job IS NOT NULL AND spec ->> 'task' LIKE '%' || @q || '%' ESCAPE '\'))`;

const IDS_PER_SLICE = 2000;
const SLICES_PER_PAGE = 250;

/**
 * Searches live and ended work, newest first. No index covers the query, so it scans id ranges and yields
 * to the event loop between them. A page may have fewer than `limit` items and still have a `next` cursor.
 */
export async function searchWork(
  runtime: OperationContext,
  caller: Caller,
  { q, state, before, limit }: WorkQuery,
  kind?: 'agent',
): Promise<CursorPage<Row>> {
  const clause = `id >= @from AND id < @to AND ${STATE_CLAUSES[state]} AND ${q === '' ? 'true' : TEXT_MATCH_CLAUSE}
    AND (@kind IS NULL OR kind = @kind) AND (@owner IS NULL OR owner = @owner) ORDER BY id DESC`;
  const values = { q: q.replace(/[\\%_]/g, '\\$&'), kind: kind ?? null, owner: getOwnerScope(caller) };
  const selectNewestId = runtime.store.prepare<{ id: number }>(
    state === 'live'
      ? 'SELECT id FROM work WHERE ended_at IS NULL AND id < ? ORDER BY id DESC LIMIT 1'
      : 'SELECT id FROM work WHERE id < ? ORDER BY id DESC LIMIT 1',
  );
  const items: Row[] = [];
  let lastId = before;
  for (let slice = 0; slice < SLICES_PER_PAGE; slice++) {
    const newestId = selectNewestId.get(before)?.id;
    if (newestId === undefined) return { items, next: null };
    before = newestId + 1 - IDS_PER_SLICE;
    for (const record of runtime.records.selectWhere(clause, { ...values, from: before, to: newestId + 1 })) {
      if (items.length === limit) return { items, next: lastId };
      items.push(toRow(runtime, record));
      lastId = record.id;
    }
    await setImmediate();
  }
  return { items, next: Math.max(before, 0) };
}
