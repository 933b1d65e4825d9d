import type { AnyActor, AnyStateMachine, EventObject, StateValue } from 'xstate';
import type { EventPayloads, EventType } from '../../machines/events.ts';
import type { LifecycleEvent, LifecycleContext, WorkPort } from '../../machines/lifecycle.ts';
import {
  type ExitClass,
  createFailure,
  type Outcome,
  type ParkReason,
  type Phase,
  type Stop,
} from '../../machines/types.ts';
import type { Settings } from '../config/settings.ts';
import { getErrorMessage } from '../lib/refusal.ts';
import type { Clock } from '../lib/clock.ts';
import type { Logger } from '../lib/logger.ts';
import type { Redactor } from '../lib/redaction.ts';
import type { Drain } from './drain.ts';
import type { EventLog } from './tables/event-log.ts';
import type { WorkTable } from './tables/records.ts';
import type { Tree } from './tree.ts';
import type { Flushable, Store } from '../store/store.ts';
import { MAX_DELAY_MS, waitForNotification, waitForAbort } from '../lib/async.ts';
import { startActor, stopActor } from './actor.ts';
import type { WorkRecord } from './record.ts';

/** The shared abort reason. The default reason would capture a stack trace for each aborted item. */
const ABORTED = new Error('The operation was stopped.');
const NO_CHILDREN: ReadonlySet<never> = new Set();

/** The dependencies of every work item. */
export interface TreeContext {
  readonly store: Store;
  readonly records: WorkTable;
  readonly events: EventLog;
  readonly tree: Tree<Work>;
  readonly drain: Drain;
  readonly redactor: Redactor;
  readonly logger: Logger;
  readonly clock: Clock;
  /** The settings that new root items start with. */
  readonly settings: Settings;
}

/** The class of each kind and variant, for `Work.is`. The module that declares a class adds its entry. */
// eslint-disable-next-line @typescript-eslint/no-empty-object-type
export interface WorkTypes {}

/**
 * A work item: one actor, its position in the tree, and its effects in flight.
 * It is the port of the actor's machine: it executes the machine's actions and persists its state.
 */
export abstract class Work<
  Spec = unknown,
  Progress = unknown,
  Event extends EventObject = never,
  Context extends TreeContext = TreeContext,
>
  implements WorkPort, Flushable
{
  readonly root: Work;
  /** The settings at the time the root was created. */
  readonly settings: Settings;
  actor!: AnyActor;
  /** True if it was cancelled locally, but the remote system did not confirm the cancellation. */
  isCancelUnconfirmed = false;
  /** The resource that it is waiting for, as a noun phrase. */
  waitReason: string | undefined;

  #children: Set<Work> | undefined;
  #controller: AbortController | undefined;
  #effectCount = 0;
  #waiters: Set<() => void> | undefined;
  #timeout: unknown;
  /** True while `#end()` runs its hooks. Prevents removal of this item when a hook removes its last child. */
  #isEnding = false;
  /** The number of the commit that inserts its row. */
  #insertCommit = Infinity;

  constructor(
    readonly runtime: Context,
    readonly record: WorkRecord<Spec, Progress>,
    readonly parent: Work | null,
  ) {
    this.root = parent?.root ?? this;
    this.settings = parent?.settings ?? runtime.settings;
  }

  protected abstract get machine(): AnyStateMachine;

  // Snapshot accessors

  get id(): number {
    return this.record.id;
  }

  /** True if `name` is its kind or its variant. */
  is<Name extends keyof WorkTypes>(name: Name): this is WorkTypes[Name] {
    return this.record.kind === name || this.record.variant === name;
  }

  protected get snapshot(): { value: StateValue; context: LifecycleContext } {
    return this.actor.getSnapshot() as { value: StateValue; context: LifecycleContext };
  }

  get phase(): Phase {
    const { value } = this.snapshot;
    if (typeof value === 'string') return value as Phase;
    return 'running' in value ? 'running' : 'parked';
  }

  /** The state within `running`, for a machine that has steps. */
  get step(): string | undefined {
    return (this.snapshot.value as { running?: string }).running;
  }

  get parkedOn(): ParkReason | undefined {
    return (this.snapshot.value as { parked?: ParkReason }).parked;
  }

  get isLive(): boolean {
    return this.record.endedAt === null;
  }

  /** True if it has started, under this daemon or an earlier one. */
  get hasStarted(): boolean {
    return this.phase !== 'queued';
  }

  /** True once it has received `CANCEL`. No child may be created after that. */
  get isStopRequested(): boolean {
    return this.snapshot.context.stop !== null;
  }

  /** Copies `state` and `stop` from the snapshot to the record, and returns the record. */
  syncRecord(): WorkRecord<Spec, Progress> {
    this.record.state = this.phase;
    this.record.stop = this.snapshot.context.stop ?? undefined;
    return this.record;
  }

  // Tree structure

  get children(): ReadonlySet<Work> {
    return this.#children ?? NO_CHILDREN;
  }

  /** This item and its ancestors, ending with the root. */
  getLineage(): Work[] {
    const items: Work[] = [this];
    for (let work = this.parent; work; work = work.parent) items.push(work);
    return items;
  }

  /** This item and its descendants, in breadth-first order. */
  getSubtree(): Work[] {
    const items: Work[] = [this];
    for (const work of items) for (const child of work.children) items.push(child);
    return items;
  }

  /** Adds a new item to the tree, in the `queued` state. */
  spawn(): this {
    this.runtime.tree.add(this);
    if (this.parent) (this.parent.#children ??= new Set()).add(this);
    if (this.isLive) this.runtime.tree.updateLiveCount(this, 1);
    this.#createActor();
    this.markDirty();
    return this;
  }

  /** Adds a stored item to the tree. An ended item is restored only as an ancestor of live items. */
  restore(): this {
    this.#insertCommit = -1;
    const { outcome } = this.record;
    this.spawn();
    if (outcome) this.send({ type: 'END', outcome });
    return this;
  }

  /** Resets an ended item to `queued`, as its next attempt. */
  protected reopen(): void {
    stopActor(this.actor);
    Object.assign(this.record, { endedAt: null, outcome: null, deadline: undefined });
    this.record.attempt++;
    this.spawn();
  }

  /** The machine's initial context, in addition to the lifecycle fields. */
  protected getInitialContext(): object {
    return {};
  }

  #createActor(): void {
    const context = { work: this, stop: null, outcome: null, ...this.getInitialContext() };
    this.actor = startActor(this.machine, `w${this.id}`, (this.parent ?? this.runtime.tree).actor, context);
    this.actor.subscribe({ next: () => this.#onTransition(), error: (error) => this.#onActorError(error) });
  }

  // Machine events

  send(event: Event | LifecycleEvent): void {
    this.actor.send(event);
  }

  start(): void {
    this.send({ type: 'START' });
  }

  /** Resumes after a restart. Called once the whole tree is restored. */
  recover(): void {
    this.start();
  }

  cancel(reason: string, { cascade = true, exitClass = 'user_killed' as ExitClass } = {}): void {
    this.send({ type: 'CANCEL', stop: { target: this.id, cascade, exitClass, reason } });
  }

  /** Cancels the item after `seconds`. The deadline is stored, so a restart does not reset it. */
  protected startTimeout(seconds: number | undefined): void {
    if (seconds === undefined) return;
    const { clock } = this.runtime;
    const now = clock.now();
    const delayMs = (this.record.deadline ??= now + seconds * 1000) - now;
    const expire = () => this.cancel(`Timed out after ${seconds} s.`, { exitClass: 'wall_clock_timeout' });
    if (delayMs <= 0) expire();
    else this.#timeout = clock.setTimeout(expire, Math.min(delayMs, MAX_DELAY_MS));
  }

  #clearTimeout(): void {
    if (this.#timeout !== undefined) this.runtime.clock.clearTimeout(this.#timeout);
  }

  // Effects

  /** Aborts when the effects now in flight should stop. */
  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  /** Runs an effect, and sends the machine the event that it returns. Cancellation waits for the effect. */
  protected runEffect(run: (signal: AbortSignal) => Promise<Event | LifecycleEvent | void>): void {
    const { signal } = this;
    const finish = (event: Event | LifecycleEvent | void) => {
      this.#effectCount--;
      if (event) this.#sendUnlessStopping(event);
      this.#checkSettled();
      this.#wakeWaiters();
    };
    this.#effectCount++;
    run(signal).then(finish, (error: unknown) =>
      finish({ type: 'END', outcome: createFailure('unknown', getErrorMessage(error)) }),
    );
  }

  /** A cancelling machine ignores the events of its effects, so sending them would only cost transitions. */
  #sendUnlessStopping(event: Event | LifecycleEvent): void {
    if (!this.isStopRequested) this.send(event);
  }

  protected abortEffects(): void {
    this.#controller?.abort(ABORTED);
    this.#controller = undefined;
  }

  /** Parks the item with `reason` until `promise` settles. */
  async parkWhile<Value>(reason: ParkReason, promise: Promise<Value>): Promise<Value> {
    this.send({ type: 'PARK', reason });
    try {
      return await promise;
    } finally {
      this.#sendUnlessStopping({ type: 'UNPARK' });
    }
  }

  /** Sets `waitReason` to `reason` until `promise` settles. */
  async withWaitReason<Value>(reason: string, promise: Promise<Value>): Promise<Value> {
    this.setWaitReason(reason);
    try {
      return await promise;
    } finally {
      this.setWaitReason(undefined);
    }
  }

  setWaitReason(reason: string | undefined): void {
    if (this.waitReason === reason) return;
    this.waitReason = reason;
    this.recordActivity();
  }

  /** Await it before starting an effect. During a drain it blocks until `signal` aborts, and then rejects. */
  blockDuringDrain(signal: AbortSignal): Promise<never> | undefined {
    return this.runtime.drain.isDraining
      ? this.withWaitReason('the daemon to restart', waitForAbort(signal))
      : undefined;
  }

  /** True if a shutdown now would interrupt an effect, as opposed to a wait for a resource or a child. */
  get hasEffectInFlight(): boolean {
    if (this.#effectCount === 0 || this.phase !== 'running' || this.waitReason !== undefined) return false;
    return !this.children.values().some(({ isLive }) => isLive);
  }

  /** Stops the actor without ending the item, so the next daemon resumes it. Resolves when no effect is left. */
  suspend(): Promise<void> {
    stopActor(this.actor);
    this.#clearTimeout();
    this.abortEffects();
    return this.waitUntil(() => this.#effectCount === 0);
  }

  // `WorkPort` implementation

  abort(_stop: Stop): void {
    this.abortEffects();
  }

  isSettled({ cascade }: Stop): boolean {
    return this.#effectCount === 0 && !(cascade && this.children.size > 0);
  }

  // Persistence

  /** Schedules the record for the next commit, and notifies the change listeners. */
  markDirty(): void {
    this.runtime.store.scheduleFlush(this);
    this.recordActivity();
  }

  recordActivity(): void {
    this.record.activeAt = Date.now();
    for (const listener of this.runtime.tree.changeListeners) listener(this);
  }

  log<Type extends EventType>(type: Type, payload: EventPayloads[Type]): void {
    this.recordActivity();
    this.runtime.events.append(this.record, type, payload);
  }

  flush(): void {
    const { store, records } = this.runtime;
    // A failed commit is retried under the same number, and must then insert again.
    if (this.#insertCommit < store.commitCount) return records.update(this.syncRecord());
    this.#insertCommit = store.commitCount;
    records.insert(this.syncRecord());
  }

  // Waiting

  /** Resolves once `condition` is true. It is evaluated whenever this item changes. */
  async waitUntil(condition: () => boolean, signal?: AbortSignal): Promise<void> {
    while (!condition()) await waitForNotification((this.#waiters ??= new Set()), signal);
  }

  waitForEnd(signal?: AbortSignal): Promise<void> {
    return this.waitUntil(() => !this.isLive, signal);
  }

  /** Resolves when this item and all its descendants have ended. */
  waitForSubtreeEnd(): Promise<void> {
    return this.waitUntil(() => !this.isLive && this.children.size === 0);
  }

  // Transition handling

  protected onEnded(_outcome: Outcome): void {}
  protected onChildChanged(_child: Work): void {}
  protected onChildEnded(_child: Work, _outcome: Outcome): void {}

  #onTransition(): void {
    const { outcome } = this.snapshot.context;
    if (outcome && this.isLive) this.#end(outcome);
    else this.markDirty();
    if (!outcome) this.#runHook(() => this.parent?.onChildChanged(this));
    this.#wakeWaiters();
  }

  #end(reported: Outcome): void {
    // Every tool result, command output and failure passes through here, so it is redacted here.
    const text = this.runtime.redactor.redact(reported.text);
    const outcome = text === reported.text ? reported : { ...reported, text };
    this.record.outcome = outcome;
    this.record.endedAt = Date.now();
    this.markDirty();
    this.runtime.tree.updateLiveCount(this, -1);
    this.#clearTimeout();
    this.#controller = undefined;
    this.#isEnding = true;
    this.#runHook(() => this.onEnded(outcome));
    for (const listener of this.runtime.tree.endListeners) this.#runHook(() => listener(this, outcome));
    // The parent is notified while this child still keeps it in the tree, so it can start a follow-up turn.
    this.#runHook(() => this.parent?.onChildEnded(this, outcome));
    this.#isEnding = false;
    this.#removeIfDone();
    if (this.parent) this.parent.#checkSettled();
  }

  #removeIfDone(): void {
    if (this.isLive || this.#isEnding || this.children.size > 0) return;
    if (this.runtime.tree.get(this.id) !== this) return;
    this.runtime.tree.remove(this);
    stopActor(this.actor);
    this.#wakeWaiters();
    if (!this.parent) return;
    this.parent.#children?.delete(this);
    this.parent.#checkSettled();
    this.parent.#removeIfDone();
  }

  #checkSettled(): void {
    const { stop, outcome } = this.snapshot.context;
    if (stop && !outcome && this.isSettled(stop)) this.send({ type: 'SETTLED' });
  }

  #wakeWaiters(): void {
    this.#waiters?.forEach((wake) => wake());
  }

  /** Logs the error of `hook`. XState would rethrow it as an uncaught exception, which ends the daemon. */
  #runHook(hook: () => void): void {
    try {
      hook();
    } catch (error) {
      this.runtime.logger.error({ err: error, work: this.id }, 'a lifecycle hook failed');
    }
  }

  /** Replaces an actor that threw, so that the item can still go through an orderly cancellation. */
  #onActorError(error: unknown): void {
    this.runtime.logger.error({ err: error, work: this.id }, 'an actor failed');
    this.#createActor();
    const { outcome } = this.record;
    if (outcome) this.send({ type: 'END', outcome });
    else this.cancel(`Internal error: ${getErrorMessage(error)}`, { exitClass: 'unknown' });
  }
}
