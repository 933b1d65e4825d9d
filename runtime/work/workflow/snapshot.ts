import {
  type AnyActor,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type AnyStateNode,
  createEmptyActor,
  type EventObject,
  type StateValue,
} from 'xstate';
import { deserialize, serialize } from './serialization.ts';

/* The stored form of a workflow. This module, `restore.ts` and `interpreter.ts` hold all use of XState's internals. */

const MAX_SNAPSHOT_BYTES = 4 * 1024 * 1024;

/** The keys of the actors between the workflow's machine and one of its descendants. */
export type ActorPath = string[];

/** An `invoke` or `after` of an active state: its actor id and name, or its event type and delay. */
export type StateEffect = [id: string, source: string | number];

/** A delayed event, with an absolute deadline. */
export interface Timer<Actor = AnyActor> {
  id: string | undefined;
  dueAt: number;
  event: EventObject;
  source: Actor;
  target: Actor;
}

/** XState's persisted snapshot of an actor. */
export interface ActorSnapshot {
  status: string;
  context?: unknown;
  input?: unknown;
  output?: unknown;
  /** For a promise actor: the work item that runs it. */
  workId?: number;
  children?: Record<
    string,
    {
      src: string;
      snapshot: ActorSnapshot;
      systemId?: string | undefined;
      syncSnapshot?: boolean | undefined;
    }
  >;
  /** For a machine: what its active states defined, to compare with the code that restores it. */
  effects?: StateEffect[];
}

/** XState's persisted snapshot of the workflow's machine, and the state that XState does not persist. */
export interface WorkflowSnapshot extends ActorSnapshot {
  value: StateValue;
  context: unknown;
  timers: Timer<unknown>[];
  /** The number of actor ids allocated so far. */
  actorCount: number;
}

/** Stands for an actor in a parsed snapshot, before the actors exist. */
class ActorReference {
  constructor(readonly path: ActorPath) {}

  /** The same as XState's JSON for an actor. */
  toJSON() {
    return { xstate$$type: 1, id: toActorId(this.path.at(-1) ?? '') };
  }
}

/** An app may import its own copy of XState, so `instanceof` cannot be used. */
export const isMachine = (logic: object): logic is AnyStateMachine => '__xstatenode' in logic;

const isActor = (value: unknown): value is AnyActor =>
  typeof value === 'object' && value !== null && 'sessionId' in value && (value as AnyActor).ref === value;

export const getChildren = (actor: AnyActor): Record<string, AnyActor | undefined> =>
  (actor.getSnapshot() as Partial<AnyMachineSnapshot>).children ?? {};

/** The key of `child` in its parent's stored `children`. It is the id, unless another child has that id. */
function getKey(child: AnyActor): string {
  const { id, sessionId, _parent: parent } = child;
  return id === sessionId || getChildren(parent as AnyActor)[id] === child ? id : `${id}#${sessionId}`;
}

export const toActorId = (key: string): string => key.replace(/#x:\d+$/, '');

/** The actors of `createStoppedActor` have no parent, and an empty path would refer to the workflow's machine. */
const stoppedPaths = new WeakMap<AnyActor, ActorPath>();

const getPath = (actor: AnyActor): ActorPath =>
  actor._parent ? [...getPath(actor._parent as AnyActor), getKey(actor)] : (stoppedPaths.get(actor) ?? []);

/** Stands for an actor that had stopped while something still referred to it. */
export function createStoppedActor(path: ActorPath): AnyActor {
  const actor = Object.assign(createEmptyActor(), { id: toActorId(path.at(-1) ?? '') }) as AnyActor;
  actor.stop();
  stoppedPaths.set(actor, path);
  return actor;
}

/** XState stores `undefined` for a child whose name it cannot resolve, so the machine would wait forever. */
export function findUndefinedActorError(actor: AnyActor): Error | undefined {
  const children = getChildren(actor);
  const id = Object.keys(children).find((key) => !children[key]);
  if (id === undefined) return undefined;
  const snapshot = actor.getSnapshot() as AnyMachineSnapshot;
  const [, name = id] = listStateEffects(snapshot).find(([effectId]) => effectId === id) ?? [];
  return new TypeError(
    `State ${JSON.stringify(snapshot.value)} of machine "${snapshot.machine.id}" starts actor "${name}", which setup({ actors }) does not define.`,
  );
}

/** The name by which `child` is restored. Logic that was spawned by reference has one if `setup` lists it. */
export function getSourceName(child: AnyActor): string {
  if (typeof child.src === 'string') return child.src;
  const { machine, value } = child._parent?.getSnapshot() as AnyMachineSnapshot;
  const [name] =
    Object.entries(machine.implementations.actors).find(([, logic]) => logic === child.src) ?? [];
  if (name) return name;
  throw new TypeError(
    `State ${JSON.stringify(value)} of machine "${machine.id}" spawns inline logic, which cannot be restored. Add it to setup({ actors }), and spawn it by that name.`,
  );
}

const effectsByNode = new WeakMap<AnyStateNode, StateEffect[]>();

const listNodeEffects = ({ invoke, after }: AnyStateNode): StateEffect[] => [
  ...invoke.map(({ id, src }): StateEffect => [id, src as string]),
  ...new Map(after.map(({ eventType, delay }) => [eventType, delay as string | number])),
];

export const listStateEffects = ({ _nodes: nodes }: AnyMachineSnapshot): StateEffect[] =>
  nodes.flatMap((node) => effectsByNode.getOrInsertComputed(node, listNodeEffects));

/**
 * XState's own method drops references to actors other than children, and overflows on a cyclic context.
 * It also drops a running child that a later one replaced in `children`, by having the same id or none.
 */
function persistActor(actor: AnyActor, runningByParent: Map<AnyActor, AnyActor[]>): ActorSnapshot {
  const snapshot = actor.getSnapshot() as AnyMachineSnapshot;
  if (!isMachine(actor.logic) || !snapshot.machine) return actor.getPersistedSnapshot();
  const children: NonNullable<ActorSnapshot['children']> = {};
  for (const child of new Set([
    ...(runningByParent.get(actor) ?? []),
    ...Object.values(getChildren(actor)),
  ])) {
    if (!child) throw findUndefinedActorError(actor) as Error;
    const { systemId, _syncSnapshot: syncSnapshot } = child as AnyActor & { _syncSnapshot?: boolean };
    children[getKey(child)] = {
      src: getSourceName(child),
      snapshot: persistActor(child, runningByParent),
      systemId,
      syncSnapshot,
    };
  }
  const persisted = actor.logic.getPersistedSnapshot({ ...snapshot, context: {}, children: {} });
  return { ...persisted, context: snapshot.context, children, effects: listStateEffects(snapshot) };
}

const REDUCERS = {
  Actor: (value: unknown) =>
    value instanceof ActorReference ? value.path : isActor(value) && getPath(value),
};

export const formatSnapshot = (snapshot: WorkflowSnapshot): string => serialize(snapshot, REDUCERS);

export const parseSnapshot = (text: string): WorkflowSnapshot =>
  deserialize(text, { Actor: (path: ActorPath) => new ActorReference(path) });

/** Returns the serialized value `text`, or throws a `RangeError` that names `subject`. */
export function assertSnapshotSize(subject: string, text: string): string {
  const byteCount = Buffer.byteLength(text);
  if (byteCount <= MAX_SNAPSHOT_BYTES) return text;
  throw new RangeError(
    `${subject} is too large: it has ${byteCount} bytes, and the size limit is ${MAX_SNAPSHOT_BYTES}. Keep large data out of the context and the actors' input, and store a reference to it.`,
  );
}

/** The active actors below a stored machine, at any depth. */
export const listActors = (
  { children = {} }: ActorSnapshot,
  parentPath: ActorPath = [],
): { path: ActorPath; src: string; workId?: number | undefined }[] =>
  Object.entries(children).flatMap(([id, { src, snapshot }]) => {
    const path = [...parentPath, id];
    return snapshot.status === 'active'
      ? [{ path, src, workId: snapshot.workId }, ...listActors(snapshot, path)]
      : [];
  });

/** `running` lists the actors below `root` that have started and not stopped. */
export function persistWorkflow(
  root: AnyActor,
  running: AnyActor[],
  timers: Timer[],
  actorCount: number,
): string {
  const runningByParent = Map.groupBy(running, ({ _parent: parent }) => parent as AnyActor);
  return formatSnapshot({ ...persistActor(root, runningByParent), timers, actorCount } as WorkflowSnapshot);
}
