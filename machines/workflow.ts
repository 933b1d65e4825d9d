import {
  createParkTransitions,
  endStates,
  type LifecycleContext,
  liveTransitions,
  setupWork,
  type WorkPort,
} from './lifecycle.ts';

export interface WorkflowPort extends WorkPort {
  readonly isPaused: boolean;
  /** Starts the user's machine. Sends END when it is done, and CANCEL if it fails. */
  startMachine(): void;
  /** Starts the invocations and timers that a pause held. */
  dispatch(): void;
}

type WorkflowContext = LifecycleContext<WorkflowPort>;
export type WorkflowEvent = { type: 'PAUSE' } | { type: 'RESUME' };

/** Hosts a user's machine. A run whose snapshot does not fit the loaded code parks on `version`. */
export const workflowMachine = setupWork<WorkflowContext, WorkflowEvent>()
  .extend({
    guards: { isPaused: ({ context }) => context.work.isPaused },
    actions: {
      startMachine: ({ context }) => context.work.startMachine(),
      dispatch: ({ context }) => context.work.dispatch(),
    },
  })
  .createMachine({
    id: 'workflow',
    context: ({ input }) => input,
    initial: 'queued',
    on: liveTransitions,
    states: {
      queued: {
        on: {
          START: [
            { guard: 'isPaused', target: 'parked.paused', actions: 'startMachine' },
            { target: 'running', actions: 'startMachine' },
          ],
          PARK: createParkTransitions('version'),
        },
      },
      running: { id: 'running', on: { PAUSE: 'parked.paused' } },
      parked: {
        id: 'parked',
        initial: 'paused',
        states: {
          paused: { on: { RESUME: { target: '#running', actions: 'dispatch' } } },
          version: {},
        },
      },
      ...endStates,
    },
  });
