import { endStates, setupWork, liveTransitions, type LifecycleContext, type WorkPort } from './lifecycle.ts';
import { createSuccess } from './types.ts';

export interface QuestionPort extends WorkPort {
  /** Logs the question, unless an earlier daemon did. */
  announce(): void;
}

type QuestionContext = LifecycleContext<QuestionPort>;
/** `json` is the validated answer, as JSON text. */
export type QuestionEvent = { type: 'ANSWER'; json: string };

/** Waits for a person's answer. Cancelling it withdraws the question. */
export const questionMachine = setupWork<QuestionContext, QuestionEvent>()
  .extend({ actions: { announce: ({ context }) => context.work.announce() } })
  .createMachine({
    id: 'question',
    context: ({ input }) => input,
    initial: 'queued',
    on: liveTransitions,
    states: {
      queued: { on: { START: 'parked' } },
      parked: {
        initial: 'reply',
        states: {
          reply: {
            entry: 'announce',
            on: {
              ANSWER: {
                target: '#succeeded',
                actions: { type: 'recordOutcome', params: ({ event }) => createSuccess(event.json) },
              },
            },
          },
        },
      },
      ...endStates,
    },
  });
