import { createActor, fromTransition } from 'xstate';
import type { Outcome } from '../../machines/types.ts';
import { NO_SPEND } from './budget/spend.ts';
import type { Limits } from '../config/schema.ts';
import { Refusal } from '../lib/refusal.ts';
import { Counter } from '../store/counter.ts';
import { createRef } from '../store/ids.ts';
import type { Store } from '../store/store.ts';
import type { WorkKind, WorkRecord } from './record.ts';

type WorkDraft<Spec, Progress> = Pick<WorkRecord<Spec, Progress>, 'kind' | 'name' | 'spec' | 'progress'> &
  Partial<Pick<WorkRecord, 'variant' | 'job' | 'budget' | 'attribution' | 'caller' | 'user' | 'metadata'>>;

/** The members of `Work` that the tree reads. */
interface TreeItem {
  readonly id: number;
  readonly record: WorkRecord;
  readonly root: { readonly id: number };
  readonly isLive: boolean;
  readonly isStopRequested: boolean;
}

const REF_PREFIX: Partial<Record<WorkKind, string>> = {
  agent: '',
  job: '',
  workflow: '',
  delivery: '',
  batch: 'batch-',
};

/** Tool calls, steps and batches are bounded by the items that create them, so they are not counted. */
const countsTowardsLimits = ({ record }: TreeItem) =>
  record.kind !== 'tool_call' && record.kind !== 'step' && record.kind !== 'batch';

/** Every item that is live, or that has ended and has live descendants. */
export class Tree<Item extends TreeItem> {
  /** The parent of every root, which puts all actors in one system. It ignores every event. */
  readonly actor = createActor(
    fromTransition(() => null, null),
    { id: 'troupe' },
  ).start();
  /** Called with an item whenever any of its displayed fields may have changed. */
  readonly changeListeners = new Set<(work: Item) => void>();
  /** Called synchronously when an item ends, so a listener's writes are in the same commit. */
  readonly endListeners = new Set<(work: Item, outcome: Outcome) => void>();
  /** Allocates the ids of work items, sessions and inbox messages. */
  readonly ids: Counter;

  readonly #items = new Map<number, Item>();
  readonly #liveCountByRoot = new Map<number, number>();
  #liveCount = 0;

  constructor(store: Store) {
    this.ids = new Counter(store, 'work');
  }

  get(id: number): Item | undefined {
    return this.#items.get(id);
  }

  /** In insertion order, so parents come before their children. */
  listAll(): MapIterator<Item> {
    return this.#items.values();
  }

  listLive(): IteratorObject<Item> {
    return this.listAll().filter(({ isLive }) => isLive);
  }

  /** Throws if one more item would exceed `limits`. Queueing the spawn instead could deadlock a join. */
  assertCapacity(parent: Item | null, limits: Limits): void {
    if (this.#liveCount >= limits.max_live) {
      throw new Refusal('limit', `${this.#liveCount} items are live, the maximum set by limits.max_live.`);
    }
    const jobCount = parent ? (this.#liveCountByRoot.get(parent.root.id) ?? 0) : 0;
    if (jobCount >= limits.max_live_per_job) {
      throw new Refusal(
        'limit',
        `This job has ${jobCount} live items, the maximum set by limits.max_live_per_job.`,
      );
    }
  }

  /** Creates the record of a new item. Throws if `parent` has been cancelled. */
  createRecord<Spec, Progress>(
    parent: Item | null,
    draft: WorkDraft<Spec, Progress>,
  ): WorkRecord<Spec, Progress> {
    if (parent?.isStopRequested)
      throw new Refusal('conflict', `w${parent.id} was cancelled, and cannot start new work.`);
    const id = this.ids.next();
    const now = Date.now();
    const prefix = REF_PREFIX[draft.kind];
    return {
      id,
      parent: parent?.id ?? null,
      root: parent?.root.id ?? id,
      kind: draft.kind,
      variant: draft.variant,
      job: draft.job ?? null,
      owner: parent ? parent.record.owner : (draft.caller?.owner ?? null),
      ref: prefix === undefined ? null : prefix + createRef(id),
      name: draft.name,
      startedAt: now,
      spec: draft.spec,
      state: 'queued',
      attempt: 1,
      activeAt: now,
      endedAt: null,
      outcome: null,
      spend: NO_SPEND,
      progress: draft.progress,
      stop: undefined,
      budget: draft.budget,
      attribution: draft.attribution,
      deadline: undefined,
      caller: draft.caller,
      user: draft.user,
      metadata: draft.metadata,
    };
  }

  add(work: Item): void {
    this.#items.set(work.id, work);
  }

  remove(work: Item): void {
    this.#items.delete(work.id);
  }

  updateLiveCount(work: Item, delta: 1 | -1): void {
    if (!countsTowardsLimits(work)) return;
    this.#liveCount += delta;
    const jobCount = (this.#liveCountByRoot.get(work.root.id) ?? 0) + delta;
    if (jobCount === 0) this.#liveCountByRoot.delete(work.root.id);
    else this.#liveCountByRoot.set(work.root.id, jobCount);
  }
}
