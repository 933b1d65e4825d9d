import { endStates, setupWork, liveTransitions, type LifecycleContext, type WorkPort } from './lifecycle.ts';
import { createSuccess } from './types.ts';

export interface DeliveryPort extends WorkPort {
  hasCapacity(): boolean;
  /** Waits for capacity in the target's inbox. Sends ROOM, or END if the target ends first. */
  waitForCapacity(): void;
  enqueue(): void;
}

type DeliveryContext = LifecycleContext<DeliveryPort>;
export type DeliveryEvent = { type: 'ROOM' };

/** Adds one message to an agent's inbox. Its receipt tracks the message after that. */
export const deliveryMachine = setupWork<DeliveryContext, DeliveryEvent>()
  .extend({
    guards: { hasCapacity: ({ context }) => context.work.hasCapacity() },
    actions: {
      waitForCapacity: ({ context }) => context.work.waitForCapacity(),
      enqueue: ({ context }) => context.work.enqueue(),
    },
  })
  .createMachine({
    id: 'delivery',
    context: ({ input }) => input,
    initial: 'queued',
    on: liveTransitions,
    states: {
      queued: { on: { START: [{ guard: 'hasCapacity', target: 'running' }, { target: 'parked' }] } },
      running: {
        entry: 'enqueue',
        always: { target: 'succeeded', actions: { type: 'recordOutcome', params: createSuccess('queued') } },
      },
      parked: {
        initial: 'queue_full',
        on: { ROOM: 'running' },
        states: { queue_full: { entry: 'waitForCapacity' } },
      },
      ...endStates,
    },
  });
