import { endStates, setupWork, liveTransitions, type LifecycleContext, type WorkPort } from './lifecycle.ts';

export interface JobPort extends WorkPort {
  /** Starts the job's tool call, and sends END when it ends. */
  startCall(): void;
}

type JobContext = LifecycleContext<JobPort>;

/**
 * A job that calls one tool directly, and is the parent of all work that the tool starts.
 * A job that consists of one agent turn uses `agentMachine` instead.
 */
export const jobMachine = setupWork<JobContext>()
  .extend({ actions: { startCall: ({ context }) => context.work.startCall() } })
  .createMachine({
    id: 'job',
    context: ({ input }) => input,
    initial: 'queued',
    on: liveTransitions,
    states: {
      queued: { on: { START: 'running' } },
      running: { entry: 'startCall' },
      ...endStates,
    },
  });
