import { SvelteMap } from 'svelte/reactivity';
import type { Row } from '../../../runtime/operations/queries/rows.ts';
import { api, type Cursor } from '../../data/api.ts';
import { now } from '../../data/clock.ts';
import { type WorkNode, parseWorkNumber } from '../../data/forest.ts';
import { live } from '../../data/live.svelte.ts';
import { type TreeLine, buildOutline, type OutlineOptions } from './outline.ts';

const ROOTS_PER_PAGE = 100;

/** Tracks which nodes are expanded, and lazily loads their ended children. */
export class TreeState {
  readonly expanded = new SvelteMap<string, boolean>();
  /** The cursor of the next page of older jobs, if there is one. */
  olderCursor = $state.raw<Cursor>();

  readonly #requested = new WeakSet<WorkNode>();
  readonly #fetched = new WeakSet<WorkNode>();

  getLines(
    roots: readonly WorkNode[],
    view: Pick<OutlineOptions, 'filter' | 'expandRoots'> = {},
  ): TreeLine[] {
    void live.version;
    return buildOutline(roots, {
      now: now(),
      expanded: this.expanded,
      ...view,
      hasFetchedChildren: (node) => this.#fetched.has(node),
    });
  }

  async loadRoots(cursor?: Cursor): Promise<true> {
    const { reply, next } = await api.page(
      'GET /api/runtime/history',
      { query: { limit: ROOTS_PER_PAGE } },
      cursor,
    );
    this.olderCursor = next;
    live.addFetchedRows(reply.rows);
    return true;
  }

  /** Loads the first page of ended children, once. On failure, the `missing` line offers a retry. */
  prefetchChildren(node: WorkNode): void {
    if (node.missingAfter === null || this.#requested.has(node)) return;
    this.#requested.add(node);
    this.loadChildren(node).catch(() => this.#fetched.add(node));
  }

  async loadChildren(node: WorkNode): Promise<void> {
    const query = { after: node.missingAfter ?? 0 };
    const { reply, next } = await api.page('GET /api/runtime/tasks/:id/children', {
      id: node.row.id,
      query,
    });
    this.#fetched.add(node);
    node.missingAfter = next ? parseWorkNumber(reply.rows.at(-1)?.id ?? 'w0') : null;
    live.addFetchedRows(reply.rows);
  }

  /** Loads the item at `address` and its ancestors, expands them, and returns its work id. */
  async reveal(address: string): Promise<string | undefined> {
    const lineage: Row[] = [];
    for (let id: string | undefined = address; id; id = lineage[0]?.parent) {
      lineage.unshift(live.get(id) ?? (await api.call('GET /api/runtime/tasks/:id', { id })));
    }
    live.addFetchedRows(lineage);
    for (const { id } of lineage.slice(0, -1)) this.expanded.set(id, true);
    return lineage.at(-1)?.id;
  }
}
