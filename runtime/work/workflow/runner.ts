import type { AnyEventObject, AnyMachineSnapshot, StateValue } from 'xstate';
import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import { MAX_DELAY_MS } from '../../lib/async.ts';
import { truncate } from '../../lib/text.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { Work } from '../../tree/work.ts';
import type { ToolHost } from '../types.ts';
import { getDescriptor } from './actors.ts';
import { attachChild, createChild } from './children.ts';
import { getVersion, type WorkflowDefinition } from './definition.ts';
import { type Invocation, type TransitionRecord, WorkflowInterpreter } from './interpreter.ts';
import type { WorkflowRecord } from './record.ts';
import { getRecord, type InvokedBatchRecord, readBatchOutput, readOutput, settle } from './results.ts';
import { describeError, deserialize, toJsonText } from './serialization.ts';
import { assertSnapshotSize, listActors, parseSnapshot } from './snapshot.ts';
import { migrateSnapshot } from './versions.ts';

interface RunnerHost extends ToolHost {
  readonly record: WorkflowRecord;
  readonly isPaused: boolean;
  /** Called with the machine's output, after its final snapshot is in the record. */
  finish(output: unknown): void;
  fail(error: unknown): void;
}

/** Runs a workflow's machine: stores its snapshots, runs its invocations as work items and fires its timers. */
export class WorkflowRunner {
  readonly #interpreter: WorkflowInterpreter;
  /** By the id of the live item that runs each. */
  readonly #invocations = new Map<number, Invocation>();
  /** Invocations that wait for an item, with the item of an earlier attempt. */
  readonly #pending = new Map<Invocation, WorkRecord | undefined>();
  /** Items that start once the snapshot that refers to them is in the record. */
  readonly #queued = new Set<Work>();
  #unmigratedSnapshot: string | undefined;
  #timer: { dueAt: number; handle: unknown } | undefined;
  #isDirty = false;
  #isStartingChildren = false;
  #isStopped = false;

  /** Throws if the stored snapshot does not fit `definition`. `endedChildren` may not be committed yet. */
  constructor(
    private readonly host: RunnerHost,
    readonly definition: WorkflowDefinition,
    private readonly endedChildren: ReadonlyMap<number, WorkRecord>,
  ) {
    const { clock } = host.runtime;
    const { snapshot, isMigrated } = migrateSnapshot(definition, host.record.progress);
    if (isMigrated) this.#unmigratedSnapshot = host.record.progress.snapshot;
    const input = snapshot === undefined ? deserialize(host.record.spec.input) : undefined;
    this.#interpreter = new WorkflowInterpreter(
      definition.machine,
      { input, snapshot, isMigrated },
      { now: () => clock.now(), onChange: () => this.#markDirty() },
    );
  }

  get snapshot(): AnyMachineSnapshot {
    return this.#interpreter.snapshot;
  }

  start(): void {
    this.#interpreter.start();
    this.checkpoint();
    if (this.#unmigratedSnapshot === undefined) return;
    for (const { workId } of listActors(parseSnapshot(this.#unmigratedSnapshot))) {
      if (workId !== undefined && !this.#invocations.has(workId))
        this.host.runtime.tree.get(workId)?.cancel('A migration removed the actor that ran it.');
    }
    this.#unmigratedSnapshot = undefined;
  }

  /** Returns true if the machine took a transition for `event`. */
  send(event: AnyEventObject): boolean {
    const isProcessed = this.#interpreter.send(event);
    this.checkpoint();
    return isProcessed;
  }

  /** Fires the timers that are due at `time`. Those that they start wait for the next call. */
  fireTimers(time: number): void {
    const countDue = () =>
      this.#isStopped || this.#isHeld
        ? 0
        : this.#interpreter.timers.findLastIndex(({ dueAt }) => dueAt <= time) + 1;
    for (let count = countDue(); count > 0 && countDue() > 0; count--) {
      this.#interpreter.fireTimer();
      this.checkpoint();
    }
  }

  /** Passes the result of an ended child to its invocation. */
  deliver(child: Work): void {
    const invocation = this.#invocations.get(child.id);
    if (!invocation) return;
    this.#invocations.delete(child.id);
    if (child.is('step') && child.result) invocation.settle(child.result);
    else this.#deliverRecord(invocation, child.record);
    this.checkpoint();
  }

  enqueue(child: Work): void {
    this.#queued.add(child);
    this.checkpoint();
  }

  /** Stores what the machine did, in the same commit as its cause, and then starts the effects. */
  checkpoint(): void {
    if (this.#isStopped) return;
    try {
      this.#persist(this.#applyChanges());
    } catch (error) {
      return this.host.fail(error);
    }
    this.#isDirty = false;
    if (this.snapshot.status === 'done') return this.host.finish(this.snapshot.output);
    this.#scheduleTimer(this.#isHeld ? undefined : this.host.record.progress.wakeAt);
    this.#startChildren();
  }

  /** Stops the machine and its timer. The record and the children stay as they are. */
  stop(): void {
    this.#isStopped = true;
    this.#scheduleTimer(undefined);
    this.#interpreter.stop();
  }

  get #isHeld(): boolean {
    return this.host.isPaused || this.host.runtime.drain.isDraining;
  }

  /** Callback and observable actors change the machine without a call from the host. */
  #markDirty(): void {
    if (this.#isDirty) return;
    this.#isDirty = true;
    queueMicrotask(() => this.#isDirty && this.checkpoint());
  }

  /** Cancels and creates children until the machine is at rest. Returns the transitions that it took. */
  #applyChanges(): TransitionRecord[] {
    const transitions: TransitionRecord[] = [];
    for (;;) {
      if (this.#interpreter.failure) throw this.#interpreter.failure.error;
      const changes = this.#interpreter.takeChanges();
      transitions.push(...changes.transitions);
      for (const invocation of changes.stopped) this.#cancelChild(invocation);
      this.#resumeInvocations(changes.started);
      if (!this.#isHeld && !this.#isStartingChildren)
        for (const entry of this.#pending) this.#createChild(...entry);
      if (!this.#interpreter.hasChanges) return transitions;
    }
  }

  #cancelChild(invocation: Invocation): void {
    const { workId } = invocation;
    this.#pending.delete(invocation);
    if (workId === undefined) return;
    this.#invocations.delete(workId);
    this.host.runtime.tree.get(workId)?.cancel(`Workflow w${this.host.id} stopped the actor that ran it.`);
  }

  #createChild(invocation: Invocation, previous: WorkRecord | undefined): void {
    this.#pending.delete(invocation);
    if (!invocation.isActive) return;
    try {
      const child = createChild(this.host, invocation, previous);
      invocation.workId = child.id;
      this.#attach(invocation, child);
      this.#queued.add(child);
    } catch (reason) {
      invocation.settle({ status: 'rejected', reason });
    }
  }

  #attach(invocation: Invocation, child: Work): void {
    this.#invocations.set(child.id, invocation);
    attachChild(child, invocation);
  }

  /** Marks new invocations as pending. A restored one reattaches to its item, or receives its stored result. */
  #resumeInvocations(invocations: Invocation[]): void {
    const { tree, records } = this.host.runtime;
    const ended: [Invocation, WorkRecord][] = [];
    for (const invocation of invocations) {
      const { workId } = invocation;
      const child = workId === undefined ? undefined : tree.get(workId);
      if (workId === undefined) this.#pending.set(invocation, undefined);
      else if (!child?.isLive)
        ended.push([invocation, this.endedChildren.get(workId) ?? getRecord(records, workId)]);
      else {
        this.#attach(invocation, child);
        // Recovery resumes the other kinds.
        if (child.is('step') || child.is('tool_call')) this.#queued.add(child);
      }
    }
    ended.sort(([, a], [, b]) => (a.endedAt ?? 0) - (b.endedAt ?? 0));
    for (const [invocation, record] of ended) {
      const isRetried = record.id <= (this.host.record.progress.lastRetriedId ?? 0);
      if (isRetried && this.#readResult(invocation, record).status === 'rejected')
        this.#pending.set(invocation, record);
      else this.#deliverRecord(invocation, record);
    }
  }

  #readResult(invocation: Invocation, record: WorkRecord): PromiseSettledResult<unknown> {
    const descriptor = getDescriptor(invocation.logic);
    return settle(() =>
      descriptor?.kind === 'batch'
        ? readBatchOutput(this.host.runtime.records, record as InvokedBatchRecord, descriptor)
        : readOutput(record, descriptor),
    );
  }

  #deliverRecord(invocation: Invocation, record: WorkRecord): void {
    const deliver = () => !this.#isStopped && invocation.settle(this.#readResult(invocation, record));
    if (record.kind === 'batch') this.host.runtime.store.afterCommit(deliver);
    else deliver();
  }

  #persist(transitions: TransitionRecord[]): void {
    const { host } = this;
    const { progress } = host.record;
    const snapshot = assertSnapshotSize('The snapshot', this.#interpreter.persist());
    for (const { event, value } of transitions)
      host.log('workflow_transition', { event: event.type, value, detail: this.#describeEvent(event) });
    const version = getVersion(this.definition);
    if (snapshot === progress.snapshot && version === progress.version) return;
    progress.version = version;
    progress.snapshot = snapshot;
    progress.value = this.snapshot.value as StateValue;
    progress.wakeAt = this.#interpreter.timers[0]?.dueAt;
    host.markDirty();
  }

  /** A preview of an actor's error, or of the fields of a user's event. An actor's output is in its row. */
  #describeEvent({ type, ...fields }: AnyEventObject): string | undefined {
    const isError = type.startsWith('xstate.error.');
    if (!isError && (type.startsWith('xstate.') || Object.keys(fields).length === 0)) return undefined;
    return truncate(
      this.host.runtime.redactor.redact(isError ? describeError(fields.error) : toJsonText(fields)),
      PREVIEW_LENGTH.text,
    );
  }

  #scheduleTimer(dueAt: number | undefined): void {
    if (dueAt === this.#timer?.dueAt) return;
    const { clock } = this.host.runtime;
    if (this.#timer) clock.clearTimeout(this.#timer.handle);
    this.#timer = undefined;
    if (dueAt === undefined) return;
    const wake = () => {
      this.#timer = undefined;
      this.fireTimers(clock.now());
      // A delay above `MAX_DELAY_MS` takes several timers.
      if (!this.#isStopped && !this.#isHeld) this.#scheduleTimer(this.host.record.progress.wakeAt);
    };
    this.#timer = {
      dueAt,
      handle: clock.setTimeout(wake, Math.min(Math.max(0, dueAt - clock.now()), MAX_DELAY_MS)),
    };
  }

  #startChildren(): void {
    if (this.#isHeld || this.#isStartingChildren) return;
    this.#isStartingChildren = true;
    for (const child of this.#queued) {
      this.#queued.delete(child);
      if (child.phase === 'queued') child.start();
    }
    this.#isStartingChildren = false;
    // A child that ended at once led to another invocation. A loop of those must not block the event loop.
    if (this.#pending.size > 0) this.host.runtime.store.afterCommit(() => this.checkpoint());
  }
}
