import { z } from 'zod';
import { Labels } from '../../config/schema.ts';
import { Row } from '../../operations/queries/rows.ts';

/**
 * `unreachable`: not renewing, but its lease may still be valid. `lost`: its lease has ended, and the
 * state of its work is unknown. `stopped`: it shut down cleanly, and all its work has terminated.
 */
export const NodeState = z.enum(['ready', 'draining', 'drained', 'unreachable', 'lost', 'stopped']);
export type NodeState = z.infer<typeof NodeState>;

/** The maximum length of `NodeRow.work`. */
export const MAX_LISTED_WORK = 20;

export const NodeRow = z.object({
  name: z.string(),
  state: NodeState,
  /** True if an operator has drained it. */
  drain: z.boolean(),
  /** The fields from here to `memory_total_bytes` are absent if the node has no presence entry. */
  last_seen_unix_ms: z.number().optional(),
  version: z.string().optional(),
  labels: Labels.optional(),
  slots: z.number().optional(),
  cores: z.number().optional(),
  /** The load average over one minute. */
  load: z.number().optional(),
  memory_used_bytes: z.number().optional(),
  memory_total_bytes: z.number().optional(),
  runs: z.number(),
  commands: z.number(),
  slots_used: z.number(),
  /** The first of its runs and commands. */
  work: z.array(Row),
});
export type NodeRow = z.infer<typeof NodeRow>;

export const NodeListing = z.object({
  /** Null for a daemon that was started without `--nats`. */
  nats: z.object({ url: z.string(), fleet: z.string(), connected: z.boolean() }).nullable(),
  nodes: z.array(NodeRow),
  total: z.number(),
  /** Runs that have no node yet, grouped by their required labels. */
  waiting: z.array(z.object({ labels: Labels, runs: z.number(), reason: z.string() })),
});
export type NodeListing = z.infer<typeof NodeListing>;
