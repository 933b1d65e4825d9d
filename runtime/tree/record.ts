import { z } from 'zod';
import type { Outcome, Phase, Stop } from '../../machines/types.ts';
import type { Budget, Spend } from './budget/spend.ts';
import type { Caller } from './caller.ts';
import type { RunMetadata } from './run-metadata.ts';

export type WorkKind =
  | 'agent'
  | 'job'
  | 'batch'
  | 'task'
  | 'tool_call'
  | 'process'
  | 'delivery'
  | 'question'
  | 'workflow'
  | 'step';

export const JobKind = z.enum(['webhook', 'session_message', 'mcp_tool_call', 'channel_message', 'schedule']);
export type JobKind = z.infer<typeof JobKind>;

/** Identifiers that are added to each of an item's events. */
export interface Attribution {
  batchId?: string;
  agentId?: string;
  role?: string;
  laneNumber?: number;
  taskId?: string;
  repoId?: string;
}

/** The stored state of a work item. Recovery rebuilds actors from records, and views read them. */
export interface WorkRecord<Spec = unknown, Progress = unknown> extends RunMetadata {
  readonly id: number;
  readonly parent: number | null;
  readonly root: number;
  readonly kind: WorkKind;
  /** Selects a subclass of its kind in the `WorkKindRegistry`. */
  readonly variant?: string | undefined;
  /** Set on a root that was submitted as a job. */
  readonly job: JobKind | null;
  /** Null for an operator's work. */
  readonly owner: string | null;
  /** The public id: a run id, job id, batch id or delivery id. */
  readonly ref: string | null;
  readonly name: string;
  readonly startedAt: number;
  /** The immutable input. */
  readonly spec: Spec;

  state: Phase;
  attempt: number;
  activeAt: number;
  endedAt: number | null;
  outcome: Outcome | null;
  spend: Spend;
  /** The mutable state that is specific to its kind. */
  progress: Progress;
  stop?: Stop | undefined;
  budget?: Budget | undefined;
  attribution?: Attribution | undefined;
  /** The Unix time, in milliseconds, at which it times out. */
  deadline?: number | undefined;
  /** On a root: who started it, unless an operator did. */
  caller?: Caller | undefined;
  /** On a root: commands that are approved for the rest of the job. */
  approved?: string[] | undefined;
}
