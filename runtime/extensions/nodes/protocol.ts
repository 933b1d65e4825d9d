import { z } from 'zod';
import { Labels } from '../../config/schema.ts';
import type { EffectReply, EffectRequest } from '../../models/executors/protocol.ts';
import type { CommandSpec, ExitStatus, ProcessId } from '../../os/processes/types.ts';

/** A node's entry in the presence bucket. Writing it renews the node's lease. */
export const Presence = z.object({
  /** The id of the data directory that records the node's processes. */
  folder: z.string(),
  /** A node acquires a new lease only after all work under the previous one has terminated. */
  lease: z.uuid(),
  /** The daemon writes `revoked`. The node writes `released`, after all its work has terminated. */
  state: z.enum(['held', 'revoked', 'released']),
  leaseMs: z.number().positive(),
  renewedAt: z.number(),
  version: z.string(),
  labels: Labels,
  slots: z.int().positive(),
  cores: z.number(),
  load: z.number(),
  memoryUsed: z.number(),
  memoryTotal: z.number(),
});
export type Presence = z.infer<typeof Presence>;

export const getRenewalIntervalMs = (leaseMs: number): number => Math.min(leaseMs / 6, 2000);

/** The daemon's reply to a claim: `used` acknowledges the offer, and `full` returns it to the queue. */
export type ClaimVerdict = 'used' | 'full';

/** Selects the directory of an effect on a node. With neither field, it is the node's workspace. */
export interface NodeLocation {
  /** The owner whose private workspace it is. */
  owner?: string | undefined;
  /** The id of the run or session that has its own directory, unless the node's config sets `workspace`. */
  runId?: string | undefined;
}

export type NodeCommandSpec = CommandSpec & NodeLocation;

export type DaemonToNodeMessage =
  | { type: 'hello' }
  /** The queues to consume offers from. Empty while the node has no capacity. */
  | { type: 'pull'; queues: string[] }
  | { type: 'verdict'; queue: string; verdict: ClaimVerdict }
  /** `seat` identifies one run's executor within the session. */
  | { type: 'effect'; seat: number; request: EffectRequest }
  | { type: 'leave'; seat: number }
  | { type: 'start'; command: number; spec: NodeCommandSpec }
  | { type: 'kill'; command: number };

export type CommandEvent = { command: number } & (
  | { type: 'started'; id: ProcessId }
  | { type: 'refused'; message: string }
  | { type: 'printed'; output: string }
  | { type: 'exited'; exit: ExitStatus; fullOutput?: string | undefined }
  | { type: 'gone' }
);

export type NodeToDaemonMessage =
  /** All work started under an earlier daemon or lease has terminated. */
  | { type: 'ready' }
  /** The node is shutting down, and must not be sent new effects. */
  | { type: 'stopping' }
  | { type: 'claim'; queue: string }
  | { type: 'effect'; seat: number; reply: EffectReply }
  | CommandEvent;

/** The NATS resource names of a fleet. A session pairs one lease with one daemon process. */
export const createNatsNames = (fleet: string) => ({
  bucket: `troupe-${fleet}-nodes`,
  stream: `troupe-${fleet}-offers`,
  daemon: `troupe.${fleet}.daemon`,
  offers: (queue: string) => `troupe.${fleet}.offers.${queue}`,
  toNode: (lease: string, session: string) => `troupe.${fleet}.to-node.${lease}.${session}`,
  toDaemon: (lease: string, session: string) => `troupe.${fleet}.to-daemon.${lease}.${session}`,
});
export type NatsNames = ReturnType<typeof createNatsNames>;
