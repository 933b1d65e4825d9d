import type { Row, RowState } from '../../../runtime/operations/queries/rows.ts';
import { isLive, type WorkNode } from '../../data/forest.ts';

/** A batch with more members is collapsed by default, and shows only counts. */
const MAX_EXPANDED_MEMBERS = 12;
/** Ended tool calls before the latest ones are collapsed into one line. */
const VISIBLE_CALL_COUNT = 3;
/** Ended work stays expanded and keeps its position for this long, so a cascading kill is visible. */
const RECENT_ACTIVITY_MS = 15_000;

interface LineBase {
  key: string;
  node: WorkNode;
  depth: number;
}

export type ItemLine = LineBase & { kind: 'item'; row: Row; canExpand: boolean; isExpanded: boolean };

/** `calls` is a placeholder for collapsed tool calls, and `missing` for ended children not yet loaded. */
export type TreeLine =
  ItemLine | (LineBase & { kind: 'calls'; hiddenCount: number }) | (LineBase & { kind: 'missing' });

export interface OutlineOptions {
  now: number;
  /** The lines that the user expanded (true) or collapsed (false), by key. */
  expanded: ReadonlyMap<string, boolean>;
  /** Keeps only matching rows and their ancestors. */
  filter?: ((row: Row) => boolean) | undefined;
  /** Expands roots by default, even if they ended long ago. */
  expandRoots?: boolean;
  /** Whether a request for the node's ended children has settled. */
  hasFetchedChildren(node: WorkNode): boolean;
}

const isActive = (node: WorkNode, now: number) =>
  node.liveCount > 0 || now - node.activeAt < RECENT_ACTIVITY_MS;

const isLargeBatch = (node: WorkNode): boolean => (node.row.members?.total ?? 0) > MAX_EXPANDED_MEMBERS;

function isExpandedByDefault(node: WorkNode, now: number): boolean {
  if (node.row.kind === 'batch') return !isLargeBatch(node);
  return node.row.kind === 'tool_call' ? node.liveCount > 0 : isActive(node, now);
}

/** Active roots first, then inactive ones. Each group is sorted newest first. */
export function sortRoots(roots: readonly WorkNode[], now: number): WorkNode[] {
  const newest = roots.toReversed();
  return [...newest.filter((root) => isActive(root, now)), ...newest.filter((root) => !isActive(root, now))];
}

/** Flattens the trees into their visible lines, in display order. */
export function buildOutline(
  roots: readonly WorkNode[],
  { now, expanded, filter, expandRoots, hasFetchedChildren }: OutlineOptions,
): TreeLine[] {
  const lines: TreeLine[] = [];
  const matchesFilter = (node: WorkNode): boolean =>
    !filter || filter(node.row) || (node.liveCount > 0 && node.children.all.some(matchesFilter));

  function visit(node: WorkNode, depth: number): void {
    const { row } = node;
    const mayHaveUnloadedChildren =
      node.missingAfter !== null && (row.tool_calls !== 0 || row.attempt > 1) && !filter;
    const canExpand = node.children.size > 0 || mayHaveUnloadedChildren;
    const isAncestorOfMatch = filter !== undefined && !filter(row);
    const startsExpanded =
      isAncestorOfMatch || (expandRoots === true && depth === 0) || isExpandedByDefault(node, now);
    const isExpanded = canExpand && (expanded.get(row.id) ?? startsExpanded);
    lines.push({ kind: 'item', key: row.id, node, row, depth, canExpand, isExpanded });
    if (!isExpanded) return;

    const children = filter ? node.children.all.filter(matchesFilter) : node.children.all;
    const key = `${row.id} calls`;
    const endedCalls = expanded.get(key)
      ? []
      : children.filter(({ row, liveCount }) => row.kind === 'tool_call' && liveCount === 0);
    const collapsedCalls = new Set(
      endedCalls.length > VISIBLE_CALL_COUNT + 1 ? endedCalls.slice(0, -VISIBLE_CALL_COUNT) : [],
    );
    if (collapsedCalls.size > 0)
      lines.push({ kind: 'calls', key, node, depth: depth + 1, hiddenCount: collapsedCalls.size });
    for (const child of children) if (!collapsedCalls.has(child)) visit(child, depth + 1);
    if (mayHaveUnloadedChildren && hasFetchedChildren(node))
      lines.push({ kind: 'missing', key: `${row.id} missing`, node, depth: depth + 1 });
  }

  for (const root of roots) if (matchesFilter(root)) visit(root, 0);
  return lines;
}

/** Counts a batch's members by state. Ended counts come from `row.members`, since nodes can be evicted. */
export function countMembers({ row, children }: WorkNode): [RowState, number][] {
  const { succeeded = 0, failed = 0, cancelled = 0 } = row.members ?? {};
  const counts = { running: 0, parked: 0, queued: 0, kill_requested: 0, succeeded, failed, cancelled };
  for (const { row: child } of children.all) {
    // A plan's supervisor is a child of the plan, but not a member.
    if (isLive(child) && (row.variant !== 'plan' || child.kind === 'task')) counts[child.state]++;
  }
  return (Object.entries(counts) as [RowState, number][]).filter(([, count]) => count > 0);
}

export function getRoot(node: WorkNode): WorkNode {
  return node.parent ? getRoot(node.parent) : node;
}

/** Keeps up to `maxCount` lines, in order. Prefers the path to `selected`, then the lowest depth. */
export function limitLines(lines: ItemLine[], maxCount: number, selected: WorkNode | undefined): ItemLine[] {
  const path = new Set<WorkNode>();
  for (let node = selected; node; node = node.parent) path.add(node);
  const getRank = ({ node, depth }: ItemLine) => (path.has(node) ? -1 : depth);
  const kept = new Set(lines.toSorted((a, b) => getRank(a) - getRank(b)).slice(0, maxCount));
  return lines.filter((line) => kept.has(line));
}

/** The vertical position of each node: leaves are consecutive, and a parent is centered on its leaves. */
export function computeLevels(lines: ItemLine[]): Map<WorkNode, number> {
  const leaves = lines.filter(({ depth }, index) => depth >= (lines[index + 1]?.depth ?? 0));
  const firstLeafLevels = new Map<WorkNode, number>();
  const levels = new Map<WorkNode, number>();
  for (const [level, leaf] of leaves.entries()) {
    for (let node: WorkNode | undefined = leaf.node; node; node = node.parent) {
      const first = firstLeafLevels.get(node) ?? level;
      firstLeafLevels.set(node, first);
      levels.set(node, (first + level) / 2);
    }
  }
  return levels;
}
