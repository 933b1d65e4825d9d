import { type BatchEvent, batchMachine, type BatchPort } from '../../machines/batch.ts';
import { type Outcome, type Stop, createSuccess } from '../../machines/types.ts';
import type { Limits } from '../config/schema.ts';
import { Refusal } from '../lib/refusal.ts';
import type { WorkRecord } from '../tree/record.ts';
import { Work } from '../tree/work.ts';
import type { WorkContext, WorkWithContext } from './types.ts';

export interface BatchSpec {
  /** The maximum number of concurrent members. Unlimited when absent. */
  lanes?: number | undefined;
}

export interface BatchProgress {
  total: number;
  ended: Record<Outcome['state'], number>;
  paused?: boolean;
}

export type BatchRecord = WorkRecord<BatchSpec, BatchProgress>;

declare module '../tree/work.ts' {
  interface WorkTypes {
    batch: BatchWork;
  }
}

export function assertBatchSize(memberCount: number, { max_batch }: Limits): void {
  if (memberCount <= max_batch) return;
  throw new Refusal(
    'limit',
    `A batch may have ${max_batch} members (limits.max_batch), and this one has ${memberCount}.`,
  );
}

/** Members that were launched together, and are joined and killed as one. */
export class BatchWork<
  Spec extends BatchSpec = BatchSpec,
  Progress extends BatchProgress = BatchProgress,
  Context extends WorkContext = WorkContext,
>
  extends Work<Spec, Progress, BatchEvent, Context>
  implements BatchPort
{
  /** Members that have not started, in reverse order. */
  #pending: Work[] = [];
  #running = new Set<Work>();
  #isYielding = false;

  /** Spawn the members under it, then `start` it. */
  static create(parent: WorkWithContext, spec: BatchSpec): BatchWork {
    const progress = { total: 0, ended: { succeeded: 0, failed: 0, cancelled: 0 } };
    const record = parent.runtime.tree.createRecord(parent, { kind: 'batch', name: 'batch', spec, progress });
    record.attribution = { batchId: record.ref ?? '' };
    return new BatchWork(parent.runtime, record, parent).spawn();
  }

  protected get machine() {
    return batchMachine;
  }

  override start(): void {
    this.record.progress.total = this.children.size;
    this.log('batch_started', { members: this.children.size, lanes: this.record.spec.lanes ?? null });
    this.recover();
  }

  override recover(): void {
    this.#pending = [...this.children].reverse();
    // A member that had started keeps its lane, even if the batch is restored as paused.
    for (const member of this.children) {
      if (member.phase !== 'queued' || !member.hasStarted) continue;
      this.#running.add(member);
      member.recover();
    }
    this.send({ type: this.record.progress.paused ? 'PAUSE' : 'START' });
  }

  dispatch(): void {
    if (this.runtime.drain.isDraining) return;
    const lanes = this.record.spec.lanes ?? Infinity;
    while (!this.#isYielding && this.#pending.length > 0 && this.#running.size < lanes) {
      const nextSlice = this.runtime.timeSlicer.acquire(this.root.id, this.signal);
      if (nextSlice) return this.#dispatchAfter(nextSlice);
      const member = this.#pending.pop();
      if (member?.phase !== 'queued' || this.#running.has(member)) continue;
      this.#running.add(member);
      member.start();
    }
  }

  onPauseChanged(paused: boolean): void {
    this.record.progress.paused = paused;
  }

  getOutcome(): Outcome | null {
    const { total, ended } = this.record.progress;
    if (ended.succeeded + ended.failed + ended.cancelled < total) return null;
    return createSuccess(`${ended.succeeded} completed, ${ended.failed} failed, ${ended.cancelled} killed`);
  }

  /** Cancelling a batch cancels its members, even when `stop.cascade` is false. */
  override abort(stop: Stop): void {
    super.abort(stop);
    if (!stop.cascade) for (const member of this.children) member.send({ type: 'CANCEL', stop });
  }

  override isSettled(stop: Stop): boolean {
    return super.isSettled(stop) && this.getOutcome() !== null;
  }

  protected override onChildEnded(member: Work, { state }: Outcome): void {
    this.record.progress.ended[state]++;
    this.#running.delete(member);
    this.markDirty();
    if (!this.isStopRequested) this.send({ type: 'LANE_FREED' });
  }

  protected override onEnded({ text }: Outcome): void {
    this.#pending = [];
    this.log('batch_finished', { summary: text });
  }

  #dispatchAfter(nextSlice: Promise<void>): void {
    this.#isYielding = true;
    this.runEffect(async () => {
      await nextSlice;
      this.#isYielding = false;
      return { type: 'LANE_FREED' };
    });
  }
}
