import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import type { Store } from '../store/store.ts';

const POLL_MS = 20;

/** The first phase of a shutdown. Machines still run and commit, but no new effect starts. */
export class Drain {
  #deadline: number | undefined;

  constructor(
    private readonly tree: { listLive(): IteratorObject<{ hasEffectInFlight: boolean }> },
    private readonly store: Store,
  ) {}

  get isDraining(): boolean {
    return this.#deadline !== undefined;
  }

  /** Resolves when no effect is in flight, or after `graceMs`. A later call can only shorten the wait. */
  async run(graceMs: number): Promise<void> {
    this.#deadline = Math.min(this.#deadline ?? Infinity, performance.now() + graceMs);
    // Polling adds no cost per effect, and cannot mistake a gap between two microtasks for an effect's end.
    await setImmediate();
    while (performance.now() < this.#deadline && this.tree.listLive().some((work) => work.hasEffectInFlight))
      await sleep(POLL_MS);
    // Callers that wait for a commit get their response before the store closes.
    await this.store.tryCommit();
    await setImmediate();
  }
}
