import { assign } from 'xstate';
import { endStates, setupWork, liveTransitions, type LifecycleContext, type WorkPort } from './lifecycle.ts';
import { type ExitClass, createFailure, type Outcome } from './types.ts';

/** The limits of the supervisor's fixed rules. */
export const TASK_LIMITS = { iterations: 20, idleIterations: 3, restarts: 3 };

/** A condition that blocks the task until a person resolves it. */
export interface TaskConflict {
  reason: string;
  files: string[];
}

export interface TaskPort extends WorkPort {
  /** True for a shell task, which cannot act on the output of a failed verification. */
  readonly isCommand: boolean;
  /** True if the task runs in a worktree, where a command's changes can be undone. */
  readonly hasWorktree: boolean;
  isPaused(): boolean;
  isSupervised(): boolean;
  hasLane(): boolean;
  /** True if a worker was started and its outcome has not been processed. */
  hasWorker(): boolean;
  isPrepared(): boolean;
  hasWorkLeft(): boolean;
  hasReviewDue(): boolean;
  awaitsDecision(): boolean;
  /** True if the last worker ended while waiting for an answer. Disables automatic restarts. */
  hasUnansweredQuestion(): boolean;
  /** The findings of the last review or verification, for the failure message. */
  getLastFinding(): string;
  getRestartDelayMs(restartCount: number): number;

  /** `prepare` and `resetWorktree` send PREPARED or CONFLICT. */
  prepare(): void;
  resetWorktree(): void;
  /** Sends WORKED or INTERRUPTED. */
  runWorker(): void;
  /** Sends REVIEWED or REVIEW_FAILED. */
  review(): void;
  /** Sends END, REJECTED or CONFLICT. */
  merge(): void;
  /** `sleepUntil` and `requestLane` send WOKE. */
  sleepUntil(time: number): void;
  requestLane(): void;
  releaseLane(): void;
  reportRestart(cause: Outcome, restart: number, delayMs: number): void;
  reportConflict(conflict: TaskConflict): void;
}

/** The persisted part of the machine's context. */
export interface TaskRetryState {
  readonly iterations: number;
  /** Consecutive iterations without progress. */
  readonly idle: number;
  readonly restarts: number;
  /** An absolute time, so that a backoff survives a restart. */
  readonly retryAt: number;
  readonly conflict: TaskConflict | null;
}

export const INITIAL_RETRY_STATE: TaskRetryState = {
  iterations: 0,
  idle: 0,
  restarts: 0,
  retryAt: 0,
  conflict: null,
};

export type TaskContext = LifecycleContext<TaskPort> & TaskRetryState;

export interface OutcomeParams {
  outcome: Outcome;
}

export interface WorkerResult extends OutcomeParams {
  progressed: boolean;
}

export type TaskEvent =
  | { type: 'PREPARED' }
  | ({ type: 'WORKED' } & WorkerResult)
  | { type: 'INTERRUPTED' }
  | { type: 'REVIEWED' }
  | ({ type: 'REVIEW_FAILED' } & OutcomeParams)
  | { type: 'REJECTED' }
  | { type: 'CONFLICT'; conflict: TaskConflict }
  | { type: 'RETRY' }
  | { type: 'WOKE' };

/** Exit classes after which a new worker can continue from the checklist. */
const CONTINUABLE_EXIT_CLASSES = new Set<ExitClass>([
  'completed',
  'context_overflow',
  'step_limit',
  'output_limit',
  'loop_detected',
  'invalid_output',
]);
const CRASH_EXIT_CLASSES = new Set<ExitClass>(['process_crash', 'session_vanished']);

const INTERRUPTED_MESSAGE =
  'Troupe stopped while the command was running. Without a worktree its effects cannot be undone, so it was not run again. Check them, then retry or skip the task.';

/** Applied when a worker makes progress. */
const RESET_COUNTERS = { idle: 0, restarts: 0 };

const mayRestart = ({ work, restarts }: TaskContext, progressed = false) =>
  work.isSupervised() && (progressed || restarts < TASK_LIMITS.restarts);

const taskSetup = setupWork<TaskContext, TaskEvent>().extend({
  guards: {
    hasWorker: ({ context }) => context.work.hasWorker(),
    hasConflict: ({ context }) => context.conflict !== null,
    isPaused: ({ context }) => context.work.isPaused(),
    awaitsDecision: ({ context }) => context.work.awaitsDecision(),
    needsLane: ({ context }) => !context.work.hasLane(),
    mustBackOff: ({ context }) => context.retryAt > Date.now(),
    needsPreparation: ({ context }) => !context.work.isPrepared(),
    hasStalled: ({ context }) => context.idle >= TASK_LIMITS.idleIterations && context.work.hasWorkLeft(),
    isAtIterationLimit: ({ context }) =>
      context.iterations >= TASK_LIMITS.iterations && context.work.hasWorkLeft(),
    hasWorkLeft: ({ context }) => context.work.hasWorkLeft(),
    hasReviewDue: ({ context }) => context.work.hasReviewDue(),
    isContinuable: (_, { outcome }: OutcomeParams) => CONTINUABLE_EXIT_CLASSES.has(outcome.exitClass),
    isRetryableCrash: ({ context }, { outcome, progressed }: WorkerResult) =>
      CRASH_EXIT_CLASSES.has(outcome.exitClass) &&
      !context.work.hasUnansweredQuestion() &&
      mayRestart(context, progressed),
    mayRestart: ({ context }) => mayRestart(context),
    wasKilled: (_, { outcome }: OutcomeParams) => outcome.state === 'cancelled',
    isCommand: ({ context }) => context.work.isCommand,
    canResetWorktree: ({ context }) => context.work.hasWorktree,
  },
  actions: {
    prepare: ({ context }) => context.work.prepare(),
    resetWorktree: ({ context }) => context.work.resetWorktree(),
    runWorker: ({ context }) => context.work.runWorker(),
    review: ({ context }) => context.work.review(),
    merge: ({ context }) => context.work.merge(),
    sleep: ({ context }) => context.work.sleepUntil(context.retryAt),
    requestLane: ({ context }) => context.work.requestLane(),
    releaseLane: ({ context }) => context.work.releaseLane(),
    reportRestart: ({ context: { work, restarts, retryAt } }, { outcome }: OutcomeParams) =>
      work.reportRestart(outcome, restarts, Math.max(0, retryAt - Date.now())),
    reportConflict: ({ context: { work, conflict } }) => conflict && work.reportConflict(conflict),

    countIteration: assign({ iterations: ({ context }) => context.iterations + 1 }),
    recordProgress: assign((_, { progressed }: WorkerResult) => (progressed ? RESET_COUNTERS : {})),
    countIdle: assign(({ context: { idle } }, { progressed }: WorkerResult) =>
      progressed ? {} : { idle: idle + 1 },
    ),
    resetRestarts: assign({ restarts: 0 }),
    countRestart: assign(({ context: { work, restarts } }) => ({
      restarts: restarts + 1,
      retryAt: Date.now() + work.getRestartDelayMs(restarts),
    })),
    setConflict: assign((_, conflict: TaskConflict) => ({ conflict })),
    clearConflict: assign({ conflict: null }),

    setOutcome: assign((_, { outcome }: OutcomeParams) => ({ outcome })),
    failOnStall: assign({
      outcome: ({ context: { idle, work } }) =>
        createFailure(
          'stall_timeout',
          `${idle} iterations in a row made no progress. ${work.getLastFinding()}`.trim(),
        ),
    }),
    failOnIterations: assign({
      outcome: ({ context }) =>
        createFailure('step_limit', `The task is unfinished after ${context.iterations} iterations.`),
    }),
    failOnVerify: assign({
      outcome: ({ context }) => createFailure('unknown', context.work.getLastFinding()),
    }),
    failOnInterruption: assign({ outcome: createFailure('session_vanished', INTERRUPTED_MESSAGE) }),
  },
});

const toOutcomeParams = ({ event }: { event: OutcomeParams }) => event;
const toWorkerResult = ({ event }: { event: WorkerResult }) => event;
const recordProgress = { type: 'recordProgress', params: toWorkerResult } as const;
const restart = ['countRestart', { type: 'reportRestart', params: toOutcomeParams }] as const;
const setOutcome = { type: 'setOutcome', params: toOutcomeParams } as const;
const cancelIfKilled = {
  guard: { type: 'wasKilled', params: toOutcomeParams },
  target: '#cancelled',
  actions: setOutcome,
} as const;

/** One task of a plan: runs workers until each segment is done, then the reviews, then the merge. */
export const taskMachine = taskSetup.createMachine({
  id: 'task',
  context: ({ input }) => input,
  initial: 'queued',
  on: liveTransitions,
  states: {
    queued: { on: { START: 'running' } },

    running: {
      id: 'running',
      initial: 'deciding',
      on: {
        CONFLICT: {
          target: '.deciding',
          actions: [{ type: 'setConflict', params: ({ event }) => event.conflict }, 'reportConflict'],
        },
      },
      states: {
        // Entered between steps and after recovery. The first enabled transition is taken.
        deciding: {
          always: [
            { guard: 'hasWorker', target: 'working', actions: 'runWorker' },
            { guard: 'hasConflict', target: '#parked.conflict', actions: 'releaseLane' },
            { guard: 'isPaused', target: '#parked.paused' },
            { guard: 'awaitsDecision', target: '#parked.reply', actions: 'releaseLane' },
            { guard: 'needsLane', target: '#parked.queue_full', actions: 'requestLane' },
            { guard: 'mustBackOff', target: '#parked.backoff', actions: 'sleep' },
            { guard: 'needsPreparation', target: 'preparing', actions: 'prepare' },
            { guard: 'hasStalled', target: '#failed', actions: 'failOnStall' },
            { guard: 'isAtIterationLimit', target: '#failed', actions: 'failOnIterations' },
            { guard: 'hasWorkLeft', target: 'working', actions: ['countIteration', 'runWorker'] },
            { guard: 'hasReviewDue', target: 'reviewing', actions: 'review' },
            { target: 'merging', actions: 'merge' },
          ],
        },
        preparing: { on: { PREPARED: 'deciding' } },
        working: {
          on: {
            WORKED: [
              {
                guard: { type: 'isContinuable', params: toOutcomeParams },
                target: 'deciding',
                actions: [recordProgress, { type: 'countIdle', params: toWorkerResult }],
              },
              cancelIfKilled,
              {
                guard: { type: 'isRetryableCrash', params: toWorkerResult },
                target: 'deciding',
                actions: [recordProgress, ...restart],
              },
              { target: '#failed', actions: setOutcome },
            ],
            INTERRUPTED: [
              { guard: 'canResetWorktree', target: 'preparing', actions: 'resetWorktree' },
              { target: '#failed', actions: 'failOnInterruption' },
            ],
          },
        },
        reviewing: {
          on: {
            REVIEWED: { target: 'deciding', actions: 'resetRestarts' },
            REVIEW_FAILED: [
              cancelIfKilled,
              { guard: 'mayRestart', target: 'deciding', actions: restart },
              { target: '#failed', actions: setOutcome },
            ],
          },
        },
        merging: {
          on: {
            REJECTED: [
              { guard: 'isCommand', target: '#failed', actions: 'failOnVerify' },
              { target: 'deciding' },
            ],
          },
        },
      },
    },

    parked: {
      id: 'parked',
      initial: 'paused',
      states: {
        paused: { on: { WOKE: '#running' } },
        reply: { on: { WOKE: '#running' } },
        queue_full: { on: { WOKE: '#running' } },
        backoff: { on: { WOKE: '#running' } },
        conflict: { on: { RETRY: { target: '#running', actions: 'clearConflict' } } },
      },
    },

    ...endStates,
  },
});
