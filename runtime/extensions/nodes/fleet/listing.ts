import type { OperationContext } from '../../../operations/context.ts';
import { toRow } from '../../../operations/queries/rows.ts';
import { type NodeListing, type NodeRow, MAX_LISTED_WORK } from '../view.ts';
import type { Fleet } from './fleet.ts';
import type { RemoteNode } from './remote-node.ts';

export function toNodeRow(runtime: OperationContext, node: RemoteNode): NodeRow {
  const { presence } = node;
  const records = [...node.workloads].map(({ work }) => work.record);
  const commands = records.filter(({ kind }) => kind === 'process').length;
  return {
    name: node.name,
    state: node.state,
    drain: node.isDrained,
    last_seen_unix_ms: presence?.renewedAt,
    version: presence?.version,
    labels: presence?.labels,
    slots: presence?.slots,
    cores: presence?.cores,
    load: presence?.load,
    memory_used_bytes: presence?.memoryUsed,
    memory_total_bytes: presence?.memoryTotal,
    runs: records.length - commands,
    commands,
    slots_used: node.semaphore.usedCount,
    work: records.slice(0, MAX_LISTED_WORK).map((record) => toRow(runtime, record)),
  };
}

/** One page of the nodes, sorted by name. */
export function listNodes(
  runtime: OperationContext,
  fleet: Fleet | undefined,
  offset: number,
  limit: number,
): NodeListing {
  if (!fleet) return { nats: null, nodes: [], total: 0, waiting: [] };
  const { bus, registry, placement } = fleet;
  const nodes = [...registry.nodes.values()].sort((a, b) => a.name.localeCompare(b.name));
  return {
    nats: { url: bus.displayUrl, fleet: bus.fleet, connected: bus.isConnected },
    nodes: nodes.slice(offset, offset + limit).map((node) => toNodeRow(runtime, node)),
    total: nodes.length,
    waiting: placement.waiting.slice(0, limit),
  };
}
