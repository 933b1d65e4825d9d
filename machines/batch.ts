import { endStates, setupWork, liveTransitions, type LifecycleContext, type WorkPort } from './lifecycle.ts';
import type { Outcome } from './types.ts';

export interface BatchPort extends WorkPort {
  /** Starts ready members while lanes are available. */
  dispatch(): void;
  /** Called when the batch is paused, and before it resumes. */
  onPauseChanged(paused: boolean): void;
  /** The batch's outcome. Null while a member is live or can still start. */
  getOutcome(): Outcome | null;
}

type BatchContext = LifecycleContext<BatchPort>;
export type BatchEvent = { type: 'LANE_FREED' } | { type: 'PAUSE' } | { type: 'RESUME' };

/** Supervises the members of a batch: starts, monitors and cancels them. */
export const batchMachine = setupWork<BatchContext, BatchEvent>()
  .extend({
    actions: {
      dispatch: ({ context }) => context.work.dispatch(),
      reportPause: ({ context }) => context.work.onPauseChanged(true),
      reportResume: ({ context }) => context.work.onPauseChanged(false),
      endIfFinished: ({ context, self }) => {
        const outcome = context.work.getOutcome();
        if (outcome) self.send({ type: 'END', outcome });
      },
    },
  })
  .createMachine({
    id: 'batch',
    context: ({ input }) => input,
    initial: 'queued',
    on: liveTransitions,
    states: {
      queued: { on: { START: 'running', PAUSE: 'parked.paused' } },
      running: {
        id: 'running',
        entry: ['dispatch', 'endIfFinished'],
        on: { LANE_FREED: { actions: ['dispatch', 'endIfFinished'] }, PAUSE: 'parked.paused' },
      },
      parked: {
        id: 'parked',
        initial: 'paused',
        on: { LANE_FREED: { actions: 'endIfFinished' } },
        states: {
          paused: { entry: 'reportPause', on: { RESUME: { target: '#running', actions: 'reportResume' } } },
        },
      },
      ...endStates,
    },
  });
