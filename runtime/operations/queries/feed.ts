import { type Caller, canSee } from '../../tree/caller.ts';
import { loadEvents } from '../history/queries.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../context.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { Work } from '../../tree/work.ts';
import { sleepUntil, waitForCallback } from '../../lib/async.ts';
import { type LoggedEvent, queryEventPage } from './events.ts';
import { type Row, toRow } from './rows.ts';

export type FeedMessage =
  /** The current tree, in chunks. It includes ended items that have live descendants. */
  | { type: 'snapshot'; rows: Row[]; more: boolean; seq: number }
  /** Each row replaces the previous row with its id. `seq` is the cursor to resume from. */
  | { type: 'changes'; rows: Row[]; events: LoggedEvent[]; seq: number }
  /** The reply that the followed agent is streaming: keep `offset` characters, then add `text`. */
  | { type: 'draft'; id: string; offset: number; text: string };

interface FeedQuery {
  /** Replays the events after this one. By default, only new events are sent. */
  after?: number | undefined;
  events: boolean;
  /** Follows one item, instead of all. */
  work?: WorkRecord | undefined;
}

const MAX_MESSAGE_ITEMS = 1000;
/** Changes within this interval are sent in one message. */
const COALESCE_MS = 25;

/**
 * Yields a snapshot, then changes. Events are read from the store by cursor and rows from a set of changed
 * items, so a slow consumer needs no queue and blocks no producer.
 */
export async function* streamFeed(
  runtime: OperationContext,
  caller: Caller,
  query: FeedQuery,
  signal: AbortSignal,
): AsyncGenerator<FeedMessage> {
  const { tree, store } = runtime;
  const followed = query.work;
  // A tool call's and a delivery's events are logged by its parent.
  const isRelevant = ({ id, record }: Work) =>
    followed ? id === followed.id || id === followed.parent : canSee(caller, record);
  const changed = new Set<Work>();
  let wake: (() => void) | undefined;
  // `changed` retains ended items in memory, so its size must be bounded.
  const maxPendingChanges = runtime.settings.config.limits.max_live + 10 * MAX_MESSAGE_ITEMS;
  let hasOverflowed = false;
  const listener = (work: Work) => {
    if (hasOverflowed || !isRelevant(work)) return;
    hasOverflowed = changed.add(work).size > maxPendingChanges;
    if (hasOverflowed) changed.clear();
    wake?.();
  };

  tree.changeListeners.add(listener);
  try {
    let seq = query.after ?? runtime.events.lastSeq;
    const records = followed
      ? [followed]
      : [...tree.listAll()].filter(isRelevant).map(({ record }) => record);
    for (let start = 0; start === 0 || start < records.length; start += MAX_MESSAGE_ITEMS) {
      const rows = records.slice(start, start + MAX_MESSAGE_ITEMS).map((record) => toRow(runtime, record));
      await store.tryCommit();
      yield { type: 'snapshot', rows, more: start + MAX_MESSAGE_ITEMS < records.length, seq };
    }

    let draft = '';
    while (!hasOverflowed) {
      const rows: Row[] = [];
      for (const work of changed) {
        if (rows.length === MAX_MESSAGE_ITEMS) break;
        changed.delete(work);
        if (!followed || work.id === followed.id) rows.push(toRow(runtime, work.syncRecord()));
      }
      const agent = followed && tree.get(followed.id);
      const currentDraft = agent?.is('agent') ? agent.draft : '';
      await store.tryCommit();

      const page = !query.events
        ? undefined
        : followed
          ? await loadEvents(runtime, caller, followed, { after: seq, limit: MAX_MESSAGE_ITEMS })
          : queryEventPage(runtime, caller, MAX_MESSAGE_ITEMS, 'seq > ? ORDER BY seq', seq);
      seq = page?.last ?? seq;
      const events = page?.items ?? [];
      const hasMoreEvents = typeof page?.next === 'number';
      if (rows.length + events.length > 0) yield { type: 'changes', rows, events, seq };
      if (followed && currentDraft !== draft) {
        const offset = currentDraft.startsWith(draft) ? draft.length : 0;
        yield { type: 'draft', id: `w${followed.id}`, offset, text: currentDraft.slice(offset) };
        draft = currentDraft;
      }

      if (hasMoreEvents || changed.size >= MAX_MESSAGE_ITEMS) continue;
      if (changed.size === 0 && !hasOverflowed) {
        await waitForCallback(signal, (resolve) => {
          wake = resolve;
          return () => (wake = undefined);
        });
      }
      await sleepUntil(Date.now() + COALESCE_MS, signal);
    }
    throw new Refusal('limit', `The feed's reader fell too far behind. Open it again, after ${seq}.`);
  } finally {
    tree.changeListeners.delete(listener);
  }
}
