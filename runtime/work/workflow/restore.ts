import { type AnyActor, type AnyMachineSnapshot, createActor } from 'xstate';
import { deserialize } from './serialization.ts';
import {
  type ActorPath,
  type ActorSnapshot,
  createStoppedActor,
  getChildren,
  listStateEffects,
  type StateEffect,
  type Timer,
  toActorId,
  type WorkflowSnapshot,
} from './snapshot.ts';

/* Completes the actors that XState restored from a snapshot, and fits them to the code that is now loaded. */

interface RestoreOptions {
  now: number;
  /** True if `migrate` returned the snapshot. What the machine no longer has is then dropped, not an error. */
  isMigrated: boolean;
}

interface RestoreContext extends RestoreOptions {
  timers: Timer[];
}

/** Starts an `invoke` or `after` that the new code has in an active state. */
function startEffect(actor: AnyActor, [id, source]: StateEffect, { timers, now }: RestoreContext): void {
  const { machine, context, children, _nodes: nodes } = actor.getSnapshot() as AnyMachineSnapshot;
  const args = { context: context as unknown, event: { type: 'xstate.init' }, self: actor };
  const evaluate = (value: unknown): unknown =>
    typeof value === 'function' ? (value as (args: object) => unknown)(args) : value;
  for (const node of nodes) {
    const index = node.invoke.findIndex((invoke) => invoke.id === id);
    const { input, systemId, onSnapshot } = node.invoke[index] ?? {};
    if (index < 0) continue;
    const src = String(source);
    const logic = machine.implementations.actors[src] ?? [node.config.invoke].flat()[index]?.src;
    if (typeof logic !== 'object')
      throw new Error(`State "${node.id}" invokes "${src}", which the machine does not define.`);
    const options = { id, src, systemId, parent: actor, input: evaluate(input), syncSnapshot: !!onSnapshot };
    children[id] = createActor(logic as AnyActor['logic'], options);
    return;
  }
  const delay = typeof source === 'number' ? source : evaluate(machine.implementations.delays[source]);
  if (delay === Infinity) return;
  timers.push({ id, dueAt: now + (Number(delay) || 0), event: { type: id }, source: actor, target: actor });
}

/**
 * Compares the invokes and timers of the active states with those that were `stored`. One that only moved
 * to another state keeps running, so renaming a state repeats no effect and keeps its deadline.
 */
function fitEffects(actor: AnyActor, stored: StateEffect[], context: RestoreContext): void {
  const current = listStateEffects(actor.getSnapshot() as AnyMachineSnapshot);
  const subtract = (effects: StateEffect[], others: StateEffect[]) =>
    effects.filter(([id, source]) => !others.some((other) => other[0] === id && other[1] === source));
  const added = new Set(subtract(current, stored));
  const children = getChildren(actor);
  const removed = subtract(stored, current).map(([id, source]) => {
    const child = children[id];
    delete children[id];
    return {
      id,
      source,
      child,
      timer: context.timers.find((timer) => timer.source === actor && timer.id === id),
    };
  });
  const isTimerId = (id: string) => id.startsWith('xstate.after.');
  for (const { id, source, child, timer } of removed) {
    const moved = added
      .values()
      .find((effect) => effect[1] === source && isTimerId(effect[0]) === isTimerId(id));
    if (moved) {
      const [newId] = moved;
      added.delete(moved);
      if (child) children[newId] = Object.assign(child, { id: newId });
      if (timer) Object.assign(timer, { id: newId, event: { type: newId } });
      continue;
    }
    const isRunning = timer ?? (child?.getSnapshot() as ActorSnapshot | undefined)?.status === 'active';
    if (isRunning && !context.isMigrated)
      throw new Error(
        `${timer ? `Timer "${id}"` : `Actor "${source}"`} is running, but its state no longer defines it.`,
      );
    context.timers = context.timers.filter((other) => other !== timer);
  }
  for (const effect of added) startEffect(actor, effect, context);
}

/** Copies `stored` data into the restored `actor`, and throws if its logic does not fit. */
function linkActor(actor: AnyActor, stored: ActorSnapshot, context: RestoreContext): void {
  const snapshot = actor.getSnapshot() as ActorSnapshot & { error?: unknown };
  if (snapshot.status === 'error' && stored.status !== 'error') throw snapshot.error;
  if ('context' in stored) snapshot.context = stored.context;
  if ('input' in stored) snapshot.input = stored.input;
  for (const [key, { src, snapshot: storedChild }] of Object.entries(stored.children ?? {})) {
    const child = getChildren(actor)[key];
    if (child) linkActor(Object.assign(child, { id: toActorId(key) }), storedChild, context);
    else if (storedChild.status === 'active' && !context.isMigrated)
      throw new Error(`Actor "${src}" is running, but the machine no longer defines it.`);
  }
  if (!stored.effects || stored.status !== 'active') return;
  const { machine, _nodes: nodes } = actor.getSnapshot() as AnyMachineSnapshot;
  const final =
    machine.root.type === 'compound' &&
    nodes.find(({ type, parent }) => type === 'final' && parent === machine.root);
  if (final) throw new Error(`State "${final.id}" is final, and only a transition can enter a final state.`);
  fitEffects(actor, stored.effects, context);
}

/**
 * Replaces the actor references under `root`, which was restored from `text`, and returns its timers.
 * Throws, naming the cause, if the snapshot does not fit the machine.
 */
export function linkWorkflow(root: AnyActor, text: string, options: RestoreOptions): Timer[] {
  const findActor = (path: ActorPath) =>
    path.reduce<AnyActor | undefined>((actor, key) => actor && getChildren(actor)[key], root) ??
    createStoppedActor(path);
  const stored = deserialize<WorkflowSnapshot>(text, { Actor: findActor });
  const context = { ...options, timers: stored.timers as Timer[] };
  linkActor(root, stored, context);
  return context.timers.sort((a, b) => a.dueAt - b.dueAt);
}
