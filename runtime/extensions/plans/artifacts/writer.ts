import { findRecord } from '../../../operations/commands/address.ts';
import { KeyedQueue } from '../../../lib/keyed-queue.ts';
import { getErrorMessage, Refusal } from '../../../lib/refusal.ts';
import type { OperationContext } from '../../../operations/context.ts';
import { isPlan, type PlanRecord } from '../record.ts';
import { PlanProjection } from './projection.ts';

const DEBOUNCE_MS = 250;

/** Writes the artifact files of all plans in the background. Writes are serialised: plans share files. */
export class ArtifactWriter {
  readonly #projections = new Map<number, PlanProjection>();
  readonly #dirtyPlanIds = new Set<number>();
  /** Plans whose last write failed. Only the first failure is logged. */
  readonly #failingPlanIds = new Set<number>();
  readonly #writeQueue = new KeyedQueue();
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly runtime: OperationContext) {
    runtime.tree.changeListeners.add(({ root }) => isPlan(root.record) && this.markDirty(root.id));
  }

  markDirty(plan: number): void {
    this.#dirtyPlanIds.add(plan);
    if (!this.runtime.isClosing) this.#timer ??= setTimeout(() => void this.flush(), DEBOUNCE_MS);
  }

  /** Resolves when the files reflect all changes so far. */
  flush(): Promise<void> {
    clearTimeout(this.#timer);
    return this.#enqueueWrite(async () => {
      this.#timer = undefined;
      const planIds = [...this.#dirtyPlanIds];
      this.#dirtyPlanIds.clear();
      const isStored = await this.runtime.store.tryCommit();
      for (const plan of planIds) {
        if (isStored) await this.#project(plan);
        else this.markDirty(plan);
      }
    });
  }

  /** Writes the missing artifact files of `plan` under `root`. */
  rebuild(plan: PlanRecord, root: string): Promise<void> {
    return this.#enqueueWrite(async () => {
      // The cached projection would otherwise append the same lines again.
      this.#projections.delete(plan.id);
      await new PlanProjection(this.runtime, plan, root).catchUp().catch((error: unknown) => {
        throw new Refusal(
          'invalid',
          `The files could not be written under ${root}: ${getErrorMessage(error)}`,
        );
      });
    });
  }

  #enqueueWrite(write: () => Promise<void>): Promise<void> {
    return this.#writeQueue.enqueue('writes', write);
  }

  async #project(id: number): Promise<void> {
    const { runtime } = this;
    try {
      const plan = findRecord(runtime, id);
      if (plan && isPlan(plan))
        await this.#projections.getOrInsertComputed(id, () => new PlanProjection(runtime, plan)).catchUp();
      this.#failingPlanIds.delete(id);
    } catch (error) {
      if (!this.#failingPlanIds.has(id))
        runtime.logger.error({ err: error, work: id }, "cannot write a plan's artifact files");
      this.#failingPlanIds.add(id);
    }
    if (!runtime.store.db.open || runtime.tree.get(id) || this.#dirtyPlanIds.has(id)) return;
    this.#projections.delete(id);
    this.#failingPlanIds.delete(id);
    runtime.store.write('DELETE FROM open_plans WHERE id = ?', id);
  }
}
