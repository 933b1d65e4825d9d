import { type AnyActorRef, assign, enqueueActions, type EventObject, sendTo, setup } from 'xstate';
import type { Outcome, ParkReason, Stop } from './types.ts';

/*
 * The lifecycle that every work item shares:
 *
 *     queued -> running <-> parked -> succeeded | failed
 *        any live state -> cancelling -> cancelled
 *
 * Each machine defines its own `queued` state and the substates of `running` and `parked`.
 */

/** The effects and queries that the lifecycle uses. The runtime injects it, because machines do no I/O. */
export interface WorkPort {
  readonly id: number;
  /** Stored outside the context, which XState copies on every change. */
  readonly children: ReadonlySet<{ readonly actor: AnyActorRef }>;
  /** Aborts the item's own effects. SETTLED is sent when they have ended. */
  abort(stop: Stop): void;
  /** True if no effect is in flight and, with `stop.cascade`, no child remains. */
  isSettled(stop: Stop): boolean;
}

export interface LifecycleContext<Port extends WorkPort = WorkPort> {
  readonly work: Port;
  /** Once set, the item accepts no new children. */
  readonly stop: Stop | null;
  readonly outcome: Outcome | null;
}

export type LifecycleEvent =
  | { type: 'START' }
  | { type: 'PARK'; reason: ParkReason }
  | { type: 'UNPARK' }
  | { type: 'END'; outcome: Outcome }
  | { type: 'CANCEL'; stop: Stop }
  | { type: 'SETTLED' };

/** A stop other than a kill (a timeout, a crash) fails its target. Descendants are always cancelled. */
const isFailure = (stop: Stop, id: number) => stop.target === id && stop.exitClass !== 'user_killed';

function toStopOutcome(stop: Stop, id: number): Outcome {
  const { target, exitClass, reason } = stop;
  if (target === id) return { state: isFailure(stop, id) ? 'failed' : 'cancelled', exitClass, text: reason };
  const inheritedExitClass = exitClass === 'wall_clock_timeout' ? exitClass : 'user_killed';
  return { state: 'cancelled', exitClass: inheritedExitClass, text: `Stopped with w${target}. ${reason}` };
}

/** XState's `setup`, with the lifecycle's actions and guards. A machine adds its own with `extend`. */
export function setupWork<Context extends LifecycleContext, Event extends EventObject = never>() {
  return setup({
    types: {} as { context: Context; events: Event | LifecycleEvent; input: Context },
    actions: {
      recordOutcome: assign(({ context }, outcome: Outcome) => ({ ...context, outcome })),
      // A second stop keeps the first one's cause, and can only turn `cascade` on.
      recordStop: assign(({ context }, stop: Stop) => ({
        ...context,
        stop: context.stop ? { ...context.stop, cascade: context.stop.cascade || stop.cascade } : stop,
      })),
      recordStopped: assign(({ context }) => ({
        ...context,
        outcome: context.stop && toStopOutcome(context.stop, context.work.id),
      })),
      abortEffects: ({ context: { work, stop } }) => stop && work.abort(stop),
      // `enqueue.sendTo` would build an action per child. The cast allows a reference to a sibling action.
      cancelChildren: enqueueActions(({ context, enqueue }, stop: Stop) => {
        for (const { actor: child } of context.work.children)
          enqueue({ type: 'cancelChild', params: { child, stop } } as never);
      }),
      // `sendTo` delivers after this transition, so the child sees its parent's `stop` already set.
      cancelChild: sendTo(
        (_, { child }: { child: AnyActorRef; stop: Stop }) => child,
        (_, { stop }) => ({ type: 'CANCEL', stop }),
      ),
    },
    guards: {
      is: (_, { actual, expected }: { actual: string; expected: string }) => actual === expected,
      reachesChildren: ({ context }, stop: Stop) => stop.cascade && context.work.children.size > 0,
      isSettled: ({ context: { work, stop } }) => stop !== null && work.isSettled(stop),
      isSettledFailure: ({ context: { work, stop } }) =>
        stop !== null && isFailure(stop, work.id) && work.isSettled(stop),
    },
  });
}

type EventArgs<Type> = { event: Extract<LifecycleEvent, { type: Type }> };

const getStop = ({ event }: { event: { stop: Stop } }) => event.stop;
const recordStop = { type: 'recordStop', params: getStop } as const;

/** Transitions that record a stop and, with `cascade`, forward it to the children. */
const createStopTransitions = (target?: '#cancelling') =>
  [
    {
      guard: { type: 'reachesChildren', params: getStop },
      target,
      actions: [recordStop, { type: 'cancelChildren', params: getStop }],
    },
    { target, actions: recordStop },
  ] as const;

const createEndTransition = (expected: Outcome['state']) =>
  ({
    guard: {
      type: 'is',
      params: ({ event }: EventArgs<'END'>) => ({ actual: event.outcome.state, expected }),
    },
    target: `#${expected}`,
    actions: { type: 'recordOutcome', params: ({ event }: EventArgs<'END'>) => event.outcome },
  }) as const;

/** The transitions of every live state, for a machine's top-level `on`. */
export const liveTransitions = {
  END: [createEndTransition('succeeded'), createEndTransition('failed'), createEndTransition('cancelled')],
  CANCEL: createStopTransitions('#cancelling'),
  // A child reports its own error. If this event were unhandled, XState would fail the parent too.
  'xstate.error.actor.*': {},
} as const;

/** The transitions into `parked`, for the `PARK` event of `running` and `parked`. */
export const createParkTransitions = (...reasons: ParkReason[]) =>
  reasons.map(
    (expected) =>
      ({
        guard: { type: 'is', params: ({ event }: EventArgs<'PARK'>) => ({ actual: event.reason, expected }) },
        target: `#parked.${expected}`,
      }) as const,
  );

/** An item that is cancelling or has ended handles only CANCEL, which it forwards to its children. */
const cancelOnlyTransitions = { CANCEL: createStopTransitions(), '*': {} } as const;

const settledTransitions = [
  { guard: 'isSettledFailure', target: 'failed', actions: 'recordStopped' },
  { guard: 'isSettled', target: 'cancelled', actions: 'recordStopped' },
] as const;

/**
 * The end states of every item. None is an XState `final` state: an ended item stays in the tree while it
 * has live descendants, so that it can forward a later CANCEL to them.
 */
export const endStates = {
  cancelling: {
    id: 'cancelling',
    entry: 'abortEffects',
    on: { ...cancelOnlyTransitions, SETTLED: settledTransitions },
    always: settledTransitions,
  },
  succeeded: { id: 'succeeded', on: cancelOnlyTransitions },
  failed: { id: 'failed', on: cancelOnlyTransitions },
  cancelled: { id: 'cancelled', on: cancelOnlyTransitions },
} as const;
