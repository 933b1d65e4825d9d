import { endStates, type LifecycleContext, liveTransitions, setupWork, type WorkPort } from './lifecycle.ts';

export interface StepPort extends WorkPort {
  /** True if an earlier attempt may have had its effect, and the step is not safe to repeat. */
  isOutcomeUnknown(): boolean;
  /** Asks a person what to do. The answer sends RETRY or END. */
  askForOutcome(): void;
  /** Commits the intent, calls the promise function and sends END. */
  execute(): void;
}

type StepContext = LifecycleContext<StepPort>;
export type StepEvent = { type: 'RETRY' };

/** One run of a workflow's promise actor. */
export const stepMachine = setupWork<StepContext, StepEvent>()
  .extend({
    guards: { isOutcomeUnknown: ({ context }) => context.work.isOutcomeUnknown() },
    actions: {
      askForOutcome: ({ context }) => context.work.askForOutcome(),
      execute: ({ context }) => context.work.execute(),
    },
  })
  .createMachine({
    id: 'step',
    context: ({ input }) => input,
    initial: 'queued',
    on: liveTransitions,
    states: {
      queued: {
        id: 'queued',
        on: { START: [{ guard: 'isOutcomeUnknown', target: 'parked' }, { target: 'running' }] },
      },
      running: { entry: 'execute' },
      parked: {
        initial: 'reply',
        states: { reply: { entry: 'askForOutcome', on: { RETRY: '#queued' } } },
      },
      ...endStates,
    },
  });
