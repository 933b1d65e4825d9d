import type { ActorRefLike, AnyActor, AnyEventObject, AnyMachineSnapshot, InspectionEvent } from 'xstate';
import { type Caller, canSee } from '../runtime/tree/caller.ts';
import { getMachine } from '../runtime/tree/actor.ts';
import type { Work } from '../runtime/tree/work.ts';
import { waitForCallback } from '../runtime/lib/async.ts';
import type { Row } from '../runtime/operations/queries/rows.ts';
import type { ActorInspection, Inspector, TransitionStep } from './inspector.ts';

/** The version of @statelyai/inspect whose message format is used. */
const FORMAT_VERSION = '0.7.3';
/** The stream ends when its consumer is this many messages behind. The consumer can reconnect. */
const MAX_BACKLOG = 20_000;

type ActorSnapshot = Pick<AnyMachineSnapshot, 'status' | 'value' | 'context'>;

type InspectMessageBody =
  | {
      type: '@xstate.actor';
      name: string;
      parentId: string | undefined;
      definition: string;
      snapshot: ActorSnapshot;
      /** A Troupe extension, present when one actor is followed. A service actor has no `item`. */
      inspection?: ActorInspection & { item?: Row };
    }
  | { type: '@xstate.event'; event: object; sourceId: string | undefined }
  | {
      type: '@xstate.snapshot';
      event: object;
      snapshot: ActorSnapshot;
      /** A Troupe extension, present when one actor is followed: the transitions to this snapshot. */
      steps?: TransitionStep[];
    };

/** A message in the format of @statelyai/inspect. */
export type InspectMessage = InspectMessageBody & {
  id: string;
  sessionId: string;
  rootId: string;
  createdAt: string;
  _version: string;
};

/** Serialises the machine's config, replacing each function with its name. */
const serializeDefinition = (actor: AnyActor) =>
  JSON.stringify(getMachine(actor).config, (_, value: unknown) =>
    typeof value === 'function' ? { type: value.name } : value,
  );

/**
 * Yields the existing actors, then their events and snapshots. Only operators receive service actors.
 * `followed` is a work item or a service actor's name, and the stream ends when that actor is removed.
 * Messages are built lazily, so watching does not slow a transition.
 */
export async function* streamInspection(
  inspector: Inspector,
  caller: Caller,
  followed: Work | string | undefined,
  signal: AbortSignal,
): AsyncGenerator<InspectMessage> {
  const { tree, serviceActors } = inspector.runtime;
  const queue: { actor: AnyActor; at: number; createBody(): InspectMessageBody }[] = [];
  let wake: (() => void) | undefined;
  let maxQueueLength = Infinity;
  const enqueue = (actor: AnyActor, createBody: () => InspectMessageBody) => {
    if (queue.length < maxQueueLength) queue.push({ actor, at: Date.now(), createBody });
    wake?.();
  };
  const redactSnapshot = ({ status, value, context }: ActorSnapshot) => ({
    status,
    value,
    context: inspector.redact(context),
  });
  /** The number of the followed actor's last enqueued step. */
  let lastSentStep = 0;
  const announced = new WeakMap<ActorRefLike, AnyActor>();
  const unwatchByName = new Map<string, () => void>();

  function enqueueActor(actor: AnyActor, work?: Work): void {
    announced.set(actor, actor);
    const snapshot = actor.getSnapshot() as ActorSnapshot;
    const inspection =
      followed === undefined ? undefined : work ? inspector.inspect(work) : inspector.inspectActor(actor);
    lastSentStep = inspection?.steps.at(-1)?.number ?? 0;
    enqueue(actor, () => ({
      type: '@xstate.actor',
      name: actor.id,
      parentId: work?.parent?.actor.sessionId,
      definition: serializeDefinition(actor),
      snapshot: redactSnapshot(snapshot),
      inspection,
    }));
  }

  function handleWorkChange(work: Work): void {
    if (announced.has(work.actor)) return;
    if (followed === undefined ? canSee(caller, work.record) : work === followed)
      enqueueActor(work.actor, work);
  }

  function handleServiceChange(name: string): void {
    if (caller.role !== 'operator' || (followed ?? name) !== name) return;
    unwatchByName.get(name)?.();
    unwatchByName.delete(name);
    const actor = serviceActors.get(name);
    if (!actor) return wake?.();
    enqueueActor(actor);
    unwatchByName.set(name, inspector.getRecorder(actor).watch(handleEvent));
  }

  function enqueueSnapshot(actor: AnyActor, event: AnyEventObject, snapshot: ActorSnapshot): void {
    const history = followed === undefined ? undefined : inspector.getRecorder(actor).getHistory(actor);
    const records = history?.filter(({ number }) => number > lastSentStep);
    lastSentStep = records?.at(-1)?.number ?? lastSentStep;
    enqueue(actor, () => ({
      type: '@xstate.snapshot',
      event: inspector.redact(event),
      snapshot: redactSnapshot(snapshot),
      steps: records && inspector.toSteps(actor, records),
    }));
  }

  function handleEvent(inspectionEvent: InspectionEvent): void {
    if (inspectionEvent.type !== '@xstate.event' && inspectionEvent.type !== '@xstate.snapshot') return;
    const { actorRef, event } = inspectionEvent;
    const actor = announced.get(actorRef);
    if (!actor) return;
    if (inspectionEvent.type === '@xstate.snapshot')
      enqueueSnapshot(actor, event, inspectionEvent.snapshot as AnyMachineSnapshot);
    else {
      const sourceId = inspectionEvent.sourceRef?.sessionId;
      enqueue(actor, () => ({ type: '@xstate.event', event: inspector.redact(event), sourceId }));
    }
  }

  for (const work of typeof followed === 'object' ? [followed] : tree.listAll()) handleWorkChange(work);
  for (const name of serviceActors.keys()) handleServiceChange(name);
  maxQueueLength = queue.length + MAX_BACKLOG;
  // The tree notifies listeners after a new actor has started and before it receives any event.
  tree.changeListeners.add(handleWorkChange);
  serviceActors.changeListeners.add(handleServiceChange);
  const unwatch = inspector.getRecorder(tree.actor).watch(handleEvent);

  try {
    for (let count = 0; queue.length < maxQueueLength;) {
      for (const { actor, at, createBody } of queue.splice(0)) {
        const envelope = {
          id: `${++count}`,
          sessionId: actor.sessionId,
          rootId: (actor.system === tree.actor.system ? tree.actor : actor).sessionId,
          createdAt: `${at}`,
          _version: FORMAT_VERSION,
        };
        yield { ...createBody(), ...envelope };
      }
      if (queue.length > 0) continue;
      if (typeof followed === 'string' ? !serviceActors.has(followed) : followed && !tree.get(followed.id))
        return;
      await waitForCallback(signal, (resolve) => {
        wake = resolve;
        return () => (wake = undefined);
      });
    }
  } finally {
    tree.changeListeners.delete(handleWorkChange);
    serviceActors.changeListeners.delete(handleServiceChange);
    for (const stopWatching of [unwatch, ...unwatchByName.values()]) stopWatching();
  }
}
