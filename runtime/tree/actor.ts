import {
  type AnyActor,
  type AnyActorLogic,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  createActor,
} from 'xstate';
import type { LifecycleContext } from '../../machines/lifecycle.ts';

/** The event that `actor.stop()` sends. XState allows that method only on actors without a parent. */
const STOP = { type: 'xstate.stop' };

const logicByMachine = new WeakMap<AnyStateMachine, AnyActorLogic>();

/**
 * Wraps `machine` to skip XState's computation of each actor's initial and final snapshot.
 * The machine must start in `queued`, use its input as context, and invoke no actors.
 */
export function toLogic(machine: AnyStateMachine): AnyActorLogic {
  const queued = machine.resolveState({ value: 'queued', context: {} });
  return {
    getInitialSnapshot: (_, context: LifecycleContext) => ({ ...queued, context }),
    transition: (snapshot: AnyMachineSnapshot, event, scope) =>
      event === STOP ? { ...snapshot, status: 'stopped' } : machine.transition(snapshot, event, scope),
    getPersistedSnapshot: machine.getPersistedSnapshot,
  };
}

/** With `spawnChild`, XState would copy the parent's children for each new one. */
export const startActor = (machine: AnyStateMachine, id: string, parent: AnyActor, input: LifecycleContext) =>
  createActor(logicByMachine.getOrInsertComputed(machine, toLogic), { id, parent, input }).start();

export const stopActor = (actor: AnyActor): void => actor.send(STOP);

export const getMachine = (actor: AnyActor): AnyStateMachine =>
  (actor.getSnapshot() as AnyMachineSnapshot).machine;
