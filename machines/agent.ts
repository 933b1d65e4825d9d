import { assign } from 'xstate';
import {
  endStates,
  createParkTransitions,
  setupWork,
  liveTransitions,
  type LifecycleContext,
  type WorkPort,
} from './lifecycle.ts';
import {
  type Defect,
  type ExitClass,
  createFailure,
  type ModelFailure,
  type Stop,
  createSuccess,
} from './types.ts';

/** Context window usage, in percent, at which a run compacts, is asked to wrap up, and fails. */
const CONTEXT_THRESHOLDS = { compact: 75, wrapUp: 85, stop: 95 };

/** The maximum number of consecutive corrections for one kind of defect, after which the run fails. */
export const MAX_CORRECTIONS = 3;

/** The interval at which a run checks whether the store accepts writes again. */
const COMMIT_RETRY_MS = 1000;

const EXIT_CLASS_BY_DEFECT: Record<Defect['kind'], ExitClass> = {
  output_limit: 'output_limit',
  cut_off_call: 'output_limit',
  paused: 'output_limit',
  empty: 'api_error',
  invalid_output: 'invalid_output',
  loop: 'loop_detected',
};

export interface AgentRules {
  readonly maxSteps: number;
  readonly maxRetries: number;
  readonly maxRestarts: number;
  readonly compaction: boolean;
  readonly onBudget: 'fail' | 'park';
}

export interface AgentPort extends WorkPort {
  readonly rules: AgentRules;
  /** The last reply's text. Null if it has a defect, or if tool calls or inbox messages are pending. */
  getFinalAnswer(): string | null;
  findDefect(): Defect | null;
  /** True if the model has finished and the result of a live sub-agent is still pending. */
  awaitsChildren(): boolean;
  hasOpenCalls(): boolean;
  canCompact(): boolean;
  canCommit(): boolean;
  /** Sends REPLIED (or COMPACTED), MODEL_FAILED, OVER_BUDGET or INTERRUPTED. */
  callModel(purpose: 'step' | 'summary'): void;
  /** Sends CALLS_ENDED when every open call has a result. */
  runCalls(): void;
  /** Aborts the model call, tool calls or wait in flight. Each still sends its completion event. */
  interrupt(): void;
  /** `sleepUntil` and `awaitTopUp` send WOKE. */
  sleepUntil(time: number): void;
  awaitTopUp(): void;
  requestWrapUp(): void;
  /** Appends a message that describes the defect that `findDefect` returns. */
  requestCorrection(): void;
  /** The backoff after `retries` earlier retries, if the provider requested no delay. */
  getRetryDelayMs(retries: number): number;
  reportRetry(failure: ModelFailure, delayMs: number): void;
  /** Starts a new attempt on a new executor. */
  restart(): void;
}

/** The persisted part of the machine's context. All other run state is in the transcript. */
export interface LoopState {
  readonly steps: number;
  /** Failed rounds of model calls since the last reply. */
  readonly retries: number;
  /** An absolute timestamp, so that a backoff survives a restart. */
  readonly retryAt: number;
  readonly restarts: number;
  readonly pauseRequested: boolean;
  readonly contextPct: number | null;
  /** `steps` at the last compaction. Prevents another one before its effect has been measured. */
  readonly compactedAt: number | null;
  readonly wrappingUp: boolean;
}

export const INITIAL_LOOP_STATE: LoopState = {
  steps: 0,
  retries: 0,
  retryAt: 0,
  restarts: 0,
  pauseRequested: false,
  contextPct: null,
  compactedAt: null,
  wrappingUp: false,
};

const LOOP_KEYS = Object.keys(INITIAL_LOOP_STATE) as (keyof LoopState)[];

/** Returns the fields of `context` that differ from `INITIAL_LOOP_STATE`. Only these are stored. */
export function getLoopChanges(context: LoopState): Partial<LoopState> {
  const loop: Record<string, unknown> = {};
  for (const key of LOOP_KEYS) if (context[key] !== INITIAL_LOOP_STATE[key]) loop[key] = context[key];
  return loop;
}

export type AgentContext = LifecycleContext<AgentPort> & LoopState;

interface ReplyPayload {
  contextPct: number | null;
}

export interface FailurePayload {
  failure: ModelFailure;
  /** True if one of the agent's models has not been tried in this round. */
  hasFallback: boolean;
  /** True if the call was rate-limited while other calls to the provider succeeded. */
  isThrottled: boolean;
}

export type AgentEvent =
  | { type: 'RECALLED'; contextPct: number | null }
  | { type: 'ADMITTED' }
  | ({ type: 'REPLIED' } & ReplyPayload)
  | { type: 'COMPACTED' }
  | ({ type: 'MODEL_FAILED' } & FailurePayload)
  | { type: 'OVER_BUDGET'; reason: string }
  | { type: 'INTERRUPTED' }
  | { type: 'CALLS_ENDED' }
  | { type: 'WOKE' }
  | { type: 'STEERED' }
  | { type: 'MESSAGE_QUEUED' }
  | { type: 'PAUSE' }
  | { type: 'RESUME' }
  | { type: 'CRASHED'; stop: Stop };

const getContextPct = (context: AgentContext) => context.contextPct ?? 0;
const mayCompact = ({ work, steps, compactedAt }: AgentContext) =>
  work.rules.compaction && (compactedAt === null || steps > compactedAt + 1) && work.canCompact();

const agentSetup = setupWork<AgentContext, AgentEvent>().extend({
  guards: {
    awaitsChildren: ({ context }) => context.work.awaitsChildren(),
    hasAnswered: ({ context: { work } }) => work.getFinalAnswer() !== null && !work.awaitsChildren(),
    hasDefect: ({ context }) => context.work.findDefect() !== null,
    defectIs: ({ context }, kind: Defect['kind']) => context.work.findDefect()?.kind === kind,
    exceedsCorrectionLimit: ({ context }) => (context.work.findDefect()?.count ?? 0) > MAX_CORRECTIONS,
    hasNoOpenCalls: ({ context }) => !context.work.hasOpenCalls(),
    pauseRequested: ({ context }) => context.pauseRequested,
    cannotCommit: ({ context }) => !context.work.canCommit(),
    hasOpenCalls: ({ context }) => context.work.hasOpenCalls(),
    mustBackOff: ({ context }) => context.retryAt > Date.now(),
    isAtStepLimit: ({ context }) => context.steps >= context.work.rules.maxSteps,
    shouldCompact: ({ context }) =>
      getContextPct(context) >= CONTEXT_THRESHOLDS.compact && mayCompact(context),
    shouldWrapUp: ({ context }) => getContextPct(context) >= CONTEXT_THRESHOLDS.wrapUp && !context.wrappingUp,
    contextIsFull: ({ context }) => getContextPct(context) >= CONTEXT_THRESHOLDS.stop,
    compactionMayHelp: ({ context }, { failure }: FailurePayload) =>
      failure.exitClass === 'context_overflow' && !failure.compactionCannotHelp && mayCompact(context),
    hasFallback: (_, { hasFallback }: FailurePayload) => hasFallback,
    isThrottled: (_, { isThrottled }: FailurePayload) => isThrottled,
    mayRetry: ({ context }, { failure }: FailurePayload) =>
      failure.retryable && context.retries < context.work.rules.maxRetries,
    mayRestart: ({ context }) => context.restarts < context.work.rules.maxRestarts,
    waitsForTopUp: ({ context }) => context.work.rules.onBudget === 'park',
  },
  actions: {
    callModel: ({ context }) => context.work.callModel('step'),
    requestSummary: ({ context }) => context.work.callModel('summary'),
    runCalls: ({ context }) => context.work.runCalls(),
    interrupt: ({ context }) => context.work.interrupt(),
    sleep: ({ context }) => context.work.sleepUntil(context.retryAt),
    awaitTopUp: ({ context }) => context.work.awaitTopUp(),
    requestWrapUp: ({ context }) => context.work.requestWrapUp(),
    requestCorrection: ({ context }) => context.work.requestCorrection(),
    restart: ({ context }) => context.work.restart(),
    reportRetry: ({ context }, { failure }: FailurePayload) =>
      context.work.reportRetry(failure, Math.max(0, context.retryAt - Date.now())),

    recordContextPct: assign((_, contextPct: number | null) => ({ contextPct })),
    countStep: assign(({ context }, contextPct: number | null) => ({
      steps: context.steps + 1,
      retries: 0,
      contextPct,
      wrappingUp: context.wrappingUp && (contextPct ?? 0) >= CONTEXT_THRESHOLDS.wrapUp,
    })),
    countRetry: assign(({ context: { retries, work } }, { failure }: FailurePayload) => ({
      retries: retries + 1,
      retryAt: Date.now() + Math.ceil(failure.retryAfterMs ?? work.getRetryDelayMs(retries)),
    })),
    resetRetries: assign({ retries: 0 }),
    countRestart: assign({ restarts: ({ context }) => context.restarts + 1 }),
    scheduleCommitRetry: assign({
      retryAt: ({ context }) => Math.max(context.retryAt, Date.now() + COMMIT_RETRY_MS),
    }),
    markCompaction: assign({ compactedAt: ({ context }) => context.steps, retries: 0 }),
    resetContextPct: assign({ contextPct: null, wrappingUp: false }),
    markWrappingUp: assign({ wrappingUp: true }),
    requestPause: assign({ pauseRequested: true }),
    clearPause: assign({ pauseRequested: false }),

    recordAnswer: assign({ outcome: ({ context }) => createSuccess(context.work.getFinalAnswer() ?? '') }),
    failOnSteps: assign({
      outcome: ({ context }) =>
        createFailure('step_limit', `The run reached limits.max_steps after ${context.steps} model calls.`),
    }),
    failOnContext: assign({
      outcome: ({ context }) =>
        createFailure(
          'context_overflow',
          `The conversation fills ${getContextPct(context)}% of the model's context window.`,
        ),
    }),
    failOnDefect: assign({
      outcome: ({ context }) => {
        const { kind, detail } = context.work.findDefect() as Defect;
        return createFailure(
          EXIT_CLASS_BY_DEFECT[kind],
          `Stopped after ${MAX_CORRECTIONS} corrections. ${detail}`,
        );
      },
    }),
    failOnModel: assign((_, { failure }: FailurePayload) => ({
      outcome: createFailure(failure.exitClass, failure.message),
    })),
    failOnBudget: assign((_, reason: string) => ({ outcome: createFailure('budget_exhausted', reason) })),
  },
});

const countStep = {
  type: 'countStep',
  params: ({ event }: { event: ReplyPayload }) => event.contextPct,
} as const;
const getFailurePayload = ({ event }: { event: FailurePayload }) => event;
const reportRetry = { type: 'reportRetry', params: getFailurePayload } as const;
const countRetry = { type: 'countRetry', params: getFailurePayload } as const;

/**
 * After a failed call, tries the next fallback model immediately, or else all models after a backoff.
 * A rate limit does not count towards `maxRetries` while other calls succeed.
 */
const retryTransitions = [
  { guard: { type: 'hasFallback', params: getFailurePayload }, target: 'deciding', actions: reportRetry },
  {
    guard: { type: 'isThrottled', params: getFailurePayload },
    target: 'deciding',
    actions: ['resetRetries', countRetry, reportRetry],
  },
  {
    guard: { type: 'mayRetry', params: getFailurePayload },
    target: 'deciding',
    actions: [countRetry, reportRetry],
  },
] as const;

/** A state in which a step's model call is in flight. */
const modelCallState = {
  on: {
    REPLIED: [
      { guard: 'hasAnswered', target: '#succeeded', actions: [countStep, 'recordAnswer'] },
      { target: 'deciding', actions: countStep },
    ],
    MODEL_FAILED: [
      {
        guard: { type: 'compactionMayHelp', params: getFailurePayload },
        target: 'compacting',
        actions: 'requestSummary',
      },
      ...retryTransitions,
      { target: '#failed', actions: { type: 'failOnModel', params: getFailurePayload } },
    ],
  },
} as const;

const correctionActions = ['requestCorrection', 'callModel'] as const;

const PARK = createParkTransitions('queue_full', 'budget', 'join', 'approval', 'reply');

/**
 * The agent loop: call the model, run the tools, read queued messages, repeat.
 * Effects start on transitions, not on entry, so that a return from `parked` does not repeat them.
 */
export const agentMachine = agentSetup.createMachine({
  id: 'agent',
  context: ({ input }) => input,
  initial: 'queued',
  on: {
    ...liveTransitions,
    PAUSE: { actions: 'requestPause' },
    RESUME: { actions: 'clearPause' },
    CRASHED: [{ guard: 'mayRestart', actions: ['countRestart', 'restart'] }, ...liveTransitions.CANCEL],
  },
  states: {
    // Waits for a lane, for earlier turns of the conversation, or for an executor.
    queued: {
      on: {
        RECALLED: { actions: { type: 'recordContextPct', params: ({ event }) => event.contextPct } },
        ADMITTED: 'running',
      },
    },

    running: {
      id: 'running',
      initial: 'deciding',
      on: {
        PARK,
        STEERED: { actions: 'interrupt' },
        INTERRUPTED: '.deciding',
        OVER_BUDGET: [
          { guard: 'waitsForTopUp', target: '#parked.budget', actions: 'awaitTopUp' },
          { target: '#failed', actions: { type: 'failOnBudget', params: ({ event }) => event.reason } },
        ],
      },
      states: {
        // A transient state between steps. The first transition whose guard passes is taken.
        deciding: {
          always: [
            { guard: 'hasAnswered', target: '#succeeded', actions: 'recordAnswer' },
            { guard: 'pauseRequested', target: '#parked.paused' },
            { guard: 'awaitsChildren', target: '#parked.join' },
            { guard: 'cannotCommit', target: '#parked.backoff', actions: ['scheduleCommitRetry', 'sleep'] },
            { guard: 'hasOpenCalls', target: 'acting', actions: 'runCalls' },
            { guard: 'exceedsCorrectionLimit', target: '#failed', actions: 'failOnDefect' },
            { guard: 'mustBackOff', target: '#parked.backoff', actions: 'sleep' },
            { guard: 'isAtStepLimit', target: '#failed', actions: 'failOnSteps' },
            { guard: 'shouldCompact', target: 'compacting', actions: 'requestSummary' },
            { guard: 'contextIsFull', target: '#failed', actions: 'failOnContext' },
            { guard: 'hasDefect', target: 'correcting' },
            {
              guard: 'shouldWrapUp',
              target: 'thinking',
              actions: ['markWrappingUp', 'requestWrapUp', 'callModel'],
            },
            { target: 'thinking', actions: 'callModel' },
          ],
        },
        thinking: modelCallState,
        correcting: {
          always: [
            // The error result of the truncated call already describes the defect.
            { guard: { type: 'defectIs', params: 'cut_off_call' }, target: 'thinking', actions: 'callModel' },
            { guard: { type: 'defectIs', params: 'loop' }, target: 'thinking', actions: correctionActions },
            {
              guard: { type: 'defectIs', params: 'invalid_output' },
              target: 'repairing',
              actions: correctionActions,
            },
            { target: 'continuing', actions: correctionActions },
          ],
        },
        continuing: modelCallState,
        repairing: modelCallState,
        acting: { on: { CALLS_ENDED: 'deciding' } },
        compacting: {
          on: {
            COMPACTED: { target: 'deciding', actions: ['markCompaction', 'resetContextPct'] },
            MODEL_FAILED: [...retryTransitions, { target: 'deciding', actions: 'markCompaction' }],
          },
        },
        resumed: { type: 'history' },
      },
    },

    parked: {
      id: 'parked',
      initial: 'paused',
      on: { PARK, UNPARK: 'running.resumed', WOKE: 'running', STEERED: { actions: 'interrupt' } },
      states: {
        paused: { on: { RESUME: { target: '#running', actions: 'clearPause' } } },
        backoff: {},
        budget: {},
        queue_full: {},
        // With open calls, a `join` call is waiting. With none, the run waits for its sub-agents' results.
        join: { on: { MESSAGE_QUEUED: { guard: 'hasNoOpenCalls', target: '#running' } } },
        approval: {},
        reply: {},
      },
    },

    ...endStates,
  },
});
