import type { Row } from '../../runtime/operations/queries/rows.ts';

export const isLive = (row: Row): boolean => row.ended_at_unix_ms === undefined;
export const parseWorkNumber = (id: string): number => Number(id.slice(1));

/** Above this many ended nodes, the oldest ended leaves are evicted. They can be fetched again. */
const MAX_ENDED_NODES = 10_000;

/** A set of nodes, sorted lazily by work number. */
class SiblingSet {
  readonly #nodes = new Set<WorkNode>();
  #sorted: WorkNode[] | undefined;

  get size(): number {
    return this.#nodes.size;
  }

  get all(): readonly WorkNode[] {
    return (this.#sorted ??= [...this.#nodes].sort((a, b) => a.number - b.number));
  }

  add(node: WorkNode): void {
    this.#nodes.add(node);
    this.#sorted = undefined;
  }

  delete(node: WorkNode): void {
    this.#nodes.delete(node);
    this.#sorted = undefined;
  }
}

export interface WorkNode {
  row: Row;
  readonly number: number;
  readonly parent: WorkNode | undefined;
  readonly children: SiblingSet;
  /** The number of live items in its subtree, including itself. */
  liveCount: number;
  /** The latest `active_at_unix_ms` in its subtree. */
  activeAt: number;
  /** Ended children with a higher work number may not be loaded. Null if all children are loaded. */
  missingAfter: number | null;
}

/** The trees of all live rows and a bounded number of ended rows. An update takes O(depth). */
export class Forest {
  readonly roots = new SiblingSet();
  readonly liveNodes = new Set<WorkNode>();
  /** True once `prune()` has evicted a root. */
  hasEvictedJobs = false;
  readonly #nodes = new Map<string, WorkNode>();
  /** `#ended` holds the nodes whose `liveCount` is 0. Only the leaves among them can be evicted. */
  readonly #ended = new Set<WorkNode>();
  readonly #endedLeaves = new Set<WorkNode>();

  constructor(private readonly maxEndedNodes = MAX_ENDED_NODES) {}

  get(id: string): WorkNode | undefined {
    return this.#nodes.get(id);
  }

  /** `isJustCreated`: if `row` is not stored yet, it has no children so far. */
  upsert(row: Row, isJustCreated: boolean): void {
    const node = this.#nodes.get(row.id) ?? this.#addNode(row, isJustCreated);
    const liveDelta = Number(isLive(row)) - Number(this.liveNodes.has(node));
    node.row = row;
    if (isLive(row)) this.liveNodes.add(node);
    else this.liveNodes.delete(node);
    for (let ancestor: WorkNode | undefined = node; ancestor; ancestor = ancestor.parent) {
      ancestor.liveCount += liveDelta;
      ancestor.activeAt = Math.max(ancestor.activeAt, row.active_at_unix_ms);
      this.#updateEndedSets(ancestor);
    }
  }

  /** Adds the ended rows of an HTTP response. Live rows are skipped, since the feed may be more recent. */
  addFetchedRows(rows: readonly Row[]): void {
    for (const row of rows) {
      const isParentLoaded = row.parent === undefined || this.#nodes.has(row.parent);
      if (isParentLoaded && !isLive(row) && !this.#nodes.has(row.id)) this.upsert(row, false);
    }
  }

  /** Call this between batches of rows, so an ended parent is not evicted before its children are added. */
  prune(): void {
    for (const node of this.#endedLeaves) {
      if (this.#ended.size <= this.maxEndedNodes) return;
      this.#evict(node);
    }
  }

  /** Evicting the last child of an ended parent also evicts that parent. */
  #evict(node: WorkNode): void {
    const { parent } = node;
    this.#ended.delete(node);
    this.#endedLeaves.delete(node);
    this.#nodes.delete(node.row.id);
    (parent?.children ?? this.roots).delete(node);
    if (!parent) this.hasEvictedJobs = true;
    else if (parent.liveCount === 0 && parent.children.size === 0) this.#evict(parent);
    else parent.missingAfter = Math.min(parent.missingAfter ?? Infinity, node.number - 1);
  }

  #addNode(row: Row, isJustCreated: boolean): WorkNode {
    const parent = row.parent === undefined ? undefined : this.#nodes.get(row.parent);
    const hasAllChildren = row.kind === 'process' || (isJustCreated && row.attempt === 1);
    const node: WorkNode = {
      row,
      number: parseWorkNumber(row.id),
      parent,
      children: new SiblingSet(),
      liveCount: 0,
      activeAt: 0,
      missingAfter: hasAllChildren ? null : 0,
    };
    this.#nodes.set(row.id, node);
    (parent?.children ?? this.roots).add(node);
    return node;
  }

  #updateEndedSets(node: WorkNode): void {
    if (node.liveCount === 0) this.#ended.add(node);
    else this.#ended.delete(node);
    if (node.liveCount === 0 && node.children.size === 0) this.#endedLeaves.add(node);
    else this.#endedLeaves.delete(node);
  }
}
