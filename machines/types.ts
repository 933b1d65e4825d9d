import { z } from 'zod';

/** The states that every work item shares. */
export const Phase = z.enum([
  'queued',
  'running',
  'parked',
  'cancelling',
  'succeeded',
  'failed',
  'cancelled',
]);
export type Phase = z.infer<typeof Phase>;

export const ParkReason = z.enum([
  'queue_full',
  'join',
  'approval',
  'budget',
  'reply',
  'backoff',
  'paused',
  'conflict',
  'version',
]);
export type ParkReason = z.infer<typeof ParkReason>;

export const ExitClass = z.enum([
  'completed',
  'user_killed',
  'wall_clock_timeout',
  'stall_timeout',
  'context_overflow',
  'budget_exhausted',
  'step_limit',
  'output_limit',
  'invalid_output',
  'loop_detected',
  'command_failed',
  'workflow_error',
  'model_access_error',
  'api_error',
  'spawn_failure',
  'process_crash',
  'session_vanished',
  'unknown',
]);
export type ExitClass = z.infer<typeof ExitClass>;

/** How an item ended. `text` is its result when it succeeded, and otherwise the reason. */
export interface Outcome {
  readonly state: 'succeeded' | 'failed' | 'cancelled';
  readonly exitClass: ExitClass;
  readonly text: string;
}

export const createSuccess = (text: string): Outcome => ({
  state: 'succeeded',
  exitClass: 'completed',
  text,
});
export const createFailure = (exitClass: ExitClass, text: string): Outcome => ({
  state: 'failed',
  exitClass,
  text,
});

/** A request to stop. The same object is forwarded to every item in a cascade. */
export interface Stop {
  /** The id of the item on which the stop was requested. */
  readonly target: number;
  readonly cascade: boolean;
  readonly exitClass: ExitClass;
  readonly reason: string;
}

/** The reason why a model call returned no reply. */
export interface ModelFailure {
  readonly message: string;
  readonly exitClass: Extract<ExitClass, 'api_error' | 'model_access_error' | 'context_overflow'>;
  /** Whether the same request could succeed later. */
  readonly retryable: boolean;
  /** The delay that the provider requested. */
  readonly retryAfterMs?: number;
  /** True if the request exceeded the provider's request or token rate limit. */
  readonly rateLimited?: boolean;
  /** For `context_overflow`: true if a summary request would overflow too. */
  readonly compactionCannotHelp?: boolean;
}

/**
 * How a model's reply ended. Only a `complete` one can be an answer.
 * `output_limit`: it was truncated, or has only reasoning. `paused`: the provider suspended a long turn.
 * `empty`: it has no text, tool call or reasoning.
 */
export type ReplyEnding = 'complete' | 'output_limit' | 'paused' | 'empty';

/** Why an agent's last step needs a correction. */
export interface Defect {
  readonly kind: Exclude<ReplyEnding, 'complete'> | 'cut_off_call' | 'invalid_output' | 'loop';
  readonly detail: string;
  /** The number of occurrences, including this one. */
  readonly count: number;
}

/** `interrupt` cancels the step in flight; `next` waits for it to end. */
export const SteerMode = z.enum(['interrupt', 'next']);
export type SteerMode = z.infer<typeof SteerMode>;
