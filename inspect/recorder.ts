import type {
  ActorRefLike,
  AnyActor,
  AnyEventObject,
  AnyMachineSnapshot,
  AnyTransitionDefinition,
  InspectionEvent,
  Snapshot,
  StateValue,
  Subscription,
} from 'xstate';
import { hasEffect } from './chart.ts';

/** How many of each actor's transitions are kept. */
export const MAX_HISTORY_LENGTH = 50;
/** Without watchers, recording is suspended for the rest of a second after this many inspection events. */
export const MAX_EVENTS_PER_SECOND = 2000;

const INIT_EVENT = 'xstate.init';

/** One transition. It references XState's own objects, which are copied only when they are read. */
export interface TransitionRecord {
  readonly number: number;
  readonly at: number;
  readonly event: AnyEventObject;
  readonly transitions: readonly AnyTransitionDefinition[];
  readonly value: StateValue;
  readonly context: unknown;
  /** The number of suspensions before this transition. */
  readonly gapCount: number;
  /** True if recording was suspended since the actor's previous record, so transitions may be missing. */
  readonly afterGap: boolean;
}

/** Records the recent transitions of every actor in a system, until that actor is garbage-collected. */
export class TransitionRecorder {
  readonly #histories = new WeakMap<ActorRefLike, TransitionRecord[]>();
  readonly #watchers = new Set<(event: InspectionEvent) => void>();
  #subscription: Subscription | undefined;
  #eventCount = 0;
  #gapCount = 0;

  constructor(private readonly system: AnyActor['system']) {
    this.#subscribe();
  }

  getHistory(actor: ActorRefLike): readonly TransitionRecord[] {
    return this.#histories.get(actor) ?? [];
  }

  /** Whether recording has been suspended since the actor's last record. */
  mayHaveGap(actor: ActorRefLike): boolean {
    return this.getHistory(actor).at(-1)?.gapCount !== this.#gapCount;
  }

  /** Calls `watcher` with every inspection event, after recording it. Returns the unsubscribe function. */
  watch(watcher: (event: InspectionEvent) => void): () => void {
    this.#watchers.add(watcher);
    this.#subscribe();
    return () => this.#watchers.delete(watcher);
  }

  #subscribe(): void {
    this.#subscription ??= this.system.inspect((event) => this.#handleEvent(event));
  }

  #handleEvent(inspectionEvent: InspectionEvent): void {
    if (inspectionEvent.type === '@xstate.microstep' && inspectionEvent._transitions.some(hasEffect))
      this.#record(inspectionEvent, inspectionEvent._transitions);
    else if (inspectionEvent.type === '@xstate.snapshot' && inspectionEvent.event.type === INIT_EVENT)
      this.#record(inspectionEvent, []);
    for (const watcher of this.#watchers) watcher(inspectionEvent);

    if (this.#eventCount === 0) setTimeout(() => this.#resetWindow(), 1000).unref();
    if (++this.#eventCount >= MAX_EVENTS_PER_SECOND && this.#watchers.size === 0) this.#suspend();
  }

  #record(
    {
      actorRef,
      event,
      snapshot,
    }: { actorRef: ActorRefLike; event: AnyEventObject; snapshot: Snapshot<unknown> },
    transitions: readonly AnyTransitionDefinition[],
  ): void {
    const { value, context } = snapshot as AnyMachineSnapshot;
    const afterGap = event.type !== INIT_EVENT && this.mayHaveGap(actorRef);
    const history = this.#histories.getOrInsert(actorRef, []);
    const number = (history.at(-1)?.number ?? 0) + 1;
    history.push({
      number,
      at: Date.now(),
      event,
      transitions,
      value,
      context,
      gapCount: this.#gapCount,
      afterGap,
    });
    if (history.length > MAX_HISTORY_LENGTH) history.shift();
  }

  /** With no observer, XState skips inspection altogether. */
  #suspend(): void {
    this.#subscription?.unsubscribe();
    this.#subscription = undefined;
    this.#gapCount++;
  }

  #resetWindow(): void {
    this.#eventCount = 0;
    this.#subscribe();
  }
}
