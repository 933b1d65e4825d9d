import { join } from 'node:path';
import { getErrorMessage } from '../../lib/refusal.ts';
import { containsPath } from '../../os/files/workspace.ts';
import type { Store } from '../../store/store.ts';
import { type FileChange, listAncestors, readStats } from './file-state.ts';
import { Snapshot, type SnapshotOptions } from './snapshot.ts';
import type { CheckpointTables, Step } from './tables.ts';

const SCAN_TIMEOUT_MS = 120_000;
/** A failed scan is not repeated for this multiple of its duration, so it does not slow down every command. */
const RETRY_DELAY_FACTOR = 10;

/** `detach` keeps a step open for the processes that outlive its command. `refresh` only records changes. */
type StepAction = 'open' | 'close' | 'detach' | 'refresh';

interface TrackerOptions extends SnapshotOptions {
  store: Store;
  tables: CheckpointTables;
  /** Aborts when the daemon stops. */
  signal: AbortSignal;
}

/**
 * Takes the checkpoints of one workspace, one at a time. It attributes each change that a checkpoint finds to
 * the steps that were open since the previous one.
 */
export class WorkspaceTracker {
  readonly snapshot: Snapshot;
  readonly openSteps = new Set<Step>();
  /** The requests that the next checkpoint serves together. */
  #requests: [Step, StepAction][] = [];
  #nextCheckpoint: Promise<void> | undefined;
  #lockCount = 0;
  #failure: { message: string; retryAt: number } | undefined;
  /** Until the first checkpoint after a restart: the time at which the previous daemon was last alive. */
  #interruptedAt: number | undefined;

  constructor(readonly options: TrackerOptions) {
    this.snapshot = new Snapshot(options);
  }

  get isIdle(): boolean {
    return this.openSteps.size === 0 && this.#lockCount === 0;
  }

  /** Makes the next checkpoint close `steps`, which a previous daemon left open. */
  async restore(steps: Step[], interruptedAt: number): Promise<void> {
    await this.snapshot.loadJournal();
    this.#interruptedAt = interruptedAt;
    for (const step of steps) {
      this.openSteps.add(step);
      this.#requests.push([step, 'close']);
    }
  }

  /** Takes a checkpoint, and then applies `action`. A failure is stored on the steps, and is not thrown. */
  request(step: Step, action: StepAction): Promise<void> {
    this.#requests.push([step, action]);
    return (this.#nextCheckpoint ??= this.runExclusively(async () => {
      // A free lock is granted synchronously, which is before `#nextCheckpoint` is assigned.
      await Promise.resolve();
      this.#nextCheckpoint = undefined;
      const requests = this.#requests.splice(0);
      await this.options.blobs.preventPruning(() => this.#serve(requests));
    }));
  }

  /** Runs `action` after the pending checkpoints, and before later ones. */
  async runExclusively<Result>(action: () => Promise<Result>): Promise<Result> {
    this.#lockCount++;
    try {
      return await navigator.locks.request(this.options.stateDirectory, action);
    } finally {
      this.#lockCount--;
    }
  }

  /** Updates the snapshot for `paths`, or else for all files, and attributes the changes to `steps`. */
  async capture(paths: string[] | undefined, steps = [...this.openSteps]): Promise<void> {
    const delta = await this.snapshot.scan(paths, this.#createScanSignal());
    if (steps.length > 0 && delta.size > 0) {
      const since = steps.reduce((time, { startedAt }) => Math.min(time, startedAt), Infinity);
      for (const change of this.snapshot.listChanges(delta, since)) this.#attribute(change, steps);
      // If the journal were written first, a crash in between would lose the changes.
      await this.options.store.tryCommit();
    }
    await this.snapshot.apply(delta);
  }

  async #serve(requests: [Step, StepAction][]): Promise<void> {
    const { tables, store, signal } = this.options;
    const paths = requests.flatMap(([{ path }]) => path ?? []);
    const isFull = paths.length < requests.length;
    const error = await this.#tryCapture(paths, isFull);
    // The steps stay open in the store, so the next daemon closes them.
    if (signal.aborted) return;
    this.#interruptedAt = undefined;
    for (const [step, action] of requests) {
      if (action === 'open') {
        step.startedAt = Date.now();
        tables.insertStep(step, error);
        if (error === null) this.openSteps.add(step);
      } else if (action === 'close' || (action === 'detach' && error !== null)) {
        if (this.openSteps.delete(step)) tables.closeStep(step.id, error);
      } else if (action === 'detach') this.markUncertain(step);
    }
    // A later checkpoint would attribute the unrecorded changes to the remaining steps.
    if (error !== null) for (const step of this.openSteps) this.markUncertain(step);
    // The stat cache only saves time. Its update fails if a file disappears, and is then tried again later.
    else if (isFull) await this.snapshot.updateStatCache(this.#createScanSignal()).catch(() => {});
    if (requests.some(([, action]) => action === 'open')) await store.tryCommit();
  }

  /** Returns the error message, or null. A full scan skips ignored files, so `paths` are always captured too. */
  async #tryCapture(paths: string[], isFull: boolean): Promise<string | null> {
    const startedAt = Date.now();
    if (isFull && this.#failure && startedAt < this.#failure.retryAt) return this.#failure.message;
    try {
      if (isFull) await this.capture(undefined);
      if (paths.length > 0) await this.capture(paths);
      return null;
    } catch (error) {
      const message = `The checkpoint of ${this.options.workspace} failed: ${getErrorMessage(error)}`;
      this.#failure = { message, retryAt: startedAt + (Date.now() - startedAt) * RETRY_DELAY_FACTOR };
      return message;
    }
  }

  markUncertain(step: Step): void {
    if (step.isUncertain || step.path !== undefined) return;
    step.isUncertain = true;
    this.options.tables.updateStep(step);
  }

  #attribute(change: FileChange, steps: Step[]): void {
    const writers = steps.filter(({ path }) => path !== undefined && containsPath(change.path, path));
    const candidates = writers.length > 0 ? writers : steps.filter(({ path }) => path === undefined);
    const isUncertain = candidates.every((step) => step.isUncertain) || this.#isAfterInterruption(change);
    if (candidates.length > 0) this.options.tables.insertChange(change, candidates, isUncertain);
  }

  /** True if the change was made while no daemon ran. A deletion is dated by the nearest remaining directory. */
  #isAfterInterruption({ path }: FileChange): boolean {
    if (this.#interruptedAt === undefined) return false;
    const stats = [path, ...listAncestors(path), '.']
      .map((candidate) => readStats(join(this.options.workspace, candidate)))
      .find(Boolean);
    return (stats?.ctimeMs ?? Infinity) > this.#interruptedAt;
  }

  #createScanSignal(): AbortSignal {
    return AbortSignal.any([this.options.signal, AbortSignal.timeout(SCAN_TIMEOUT_MS)]);
  }
}
