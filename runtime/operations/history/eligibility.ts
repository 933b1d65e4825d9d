import { isAgent, getThreadId } from '../../work/agent/record.ts';
import type { WorkContext } from '../../work/types.ts';
import type { StoredSession } from '../../tree/tables/sessions.ts';
import type { SlicedTask } from './time-slices.ts';

/* Finds the trees and sessions that are eligible for archiving. */

const PAGE_SIZE = 1000;

interface WorkTimestamps {
  id: number;
  started_at: number;
  ended_at: number | null;
}

/** The item ids of a tree, root first. */
export type TreeIds = [root: number, ...below: number[]];

const hasEndedBefore = ({ ended_at }: WorkTimestamps, cutoff: number) =>
  ended_at !== null && ended_at < cutoff;

const readChildPage = ({ store }: WorkContext, parent: number | null, after: number) =>
  store
    .prepare<WorkTimestamps>(
      `SELECT id, started_at, ended_at FROM work WHERE parent IS ? AND id > ? ORDER BY id LIMIT ${PAGE_SIZE}`,
    )
    .all(parent, after);

/** Returns the ids in the tree of `root`, or undefined if one of its items has not ended before `cutoff`. */
function* collectEndedTree(
  runtime: WorkContext,
  root: number,
  cutoff: number,
): SlicedTask<TreeIds | undefined> {
  const ids: TreeIds = [root];
  for (const parent of ids) {
    let page: WorkTimestamps[] = [];
    do {
      page = readChildPage(runtime, parent, page.at(-1)?.id ?? 0);
      if (!page.every((child) => hasEndedBefore(child, cutoff))) return undefined;
      ids.push(...page.map(({ id }) => id));
      yield;
    } while (page.length === PAGE_SIZE);
  }
  return ids;
}

/**
 * Returns the next trees with a root id above `after` whose items all ended before `cutoff`, oldest first.
 * `last` is the last root id examined, or undefined if there are no more roots.
 */
export function* findArchivableTrees(
  runtime: WorkContext,
  cutoff: number,
  after: number,
): SlicedTask<{ trees: TreeIds[]; last: number | undefined }> {
  const roots = readChildPage(runtime, null, after).filter(({ started_at }) => started_at < cutoff);
  const trees: TreeIds[] = [];
  let [itemCount, last] = [0, undefined as number | undefined];
  for (const root of roots) {
    last = root.id;
    if (!hasEndedBefore(root, cutoff) || runtime.tree.get(root.id)) continue;
    const tree = yield* collectEndedTree(runtime, root.id, cutoff);
    if (tree) trees.push(tree);
    if ((itemCount += tree?.length ?? 0) >= 10 * PAGE_SIZE) break;
  }
  return { trees, last };
}

/** Returns the sessions that have had no message since `cutoff`, and have no stored or live turn. */
export function findArchivableSessions({ sessions, tree }: WorkContext, cutoff: number): StoredSession[] {
  // A stored last turn can still be retried, or get a follow-up turn from a child that outlived it.
  const idle = sessions.selectWhere(
    `updated_at < ? AND NOT EXISTS (
       SELECT 1 FROM work WHERE id = (SELECT work FROM messages WHERE thread = sessions.id ORDER BY id DESC LIMIT 1))
     ORDER BY updated_at LIMIT ${PAGE_SIZE}`,
    cutoff,
  );
  if (idle.length === 0) return [];
  const inUse = new Set<number>();
  for (const { record } of tree.listAll()) if (isAgent(record)) inUse.add(getThreadId(record));
  return idle.filter(({ id }) => !inUse.has(id));
}
