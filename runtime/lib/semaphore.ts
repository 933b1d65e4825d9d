import { waitForCallback } from './async.ts';

/** A wait queue that is round-robin across roots, so a job with many waiters does not starve the others. */
export class FairQueue {
  readonly #waitersByRoot = new Map<number, Set<() => void>>();

  get isEmpty(): boolean {
    return this.#waitersByRoot.size === 0;
  }

  wait(rootId: number, signal: AbortSignal | undefined): Promise<void> {
    return waitForCallback(signal, (admit) => {
      const waiters = this.#waitersByRoot.getOrInsertComputed(rootId, () => new Set()).add(admit);
      return () => waiters.delete(admit) && waiters.size === 0 && this.#waitersByRoot.delete(rootId);
    });
  }

  admitNext(): void {
    for (const [rootId, waiters] of this.#waitersByRoot) {
      this.#waitersByRoot.delete(rootId);
      this.#waitersByRoot.set(rootId, waiters);
      const [admit] = waiters;
      return admit?.();
    }
  }
}

/** A counting semaphore with fair queueing and a capacity that can change. */
export class Semaphore {
  usedCount = 0;
  readonly #queue = new FairQueue();

  constructor(private readonly getCapacity: () => number) {}

  /** Acquires a permit. Returns a promise only if it has to wait. The caller must call `release`. */
  acquire(rootId: number, signal: AbortSignal): Promise<void> | undefined {
    if (!this.#queue.isEmpty || this.usedCount >= this.getCapacity()) return this.#queue.wait(rootId, signal);
    this.usedCount++;
    return undefined;
  }

  release(): void {
    this.usedCount--;
    while (this.usedCount < this.getCapacity() && !this.#queue.isEmpty) {
      this.usedCount++;
      this.#queue.admitNext();
    }
  }
}

/** Tracks whether its owner holds a permit of `semaphore`, so that `release` is idempotent. */
export class SemaphorePermit {
  constructor(
    private readonly semaphore: Semaphore,
    public isHeld = false,
  ) {}

  /** Returns a promise only if it has to wait. The permit must not be held or awaited already. */
  acquire(rootId: number, signal: AbortSignal): Promise<void> | undefined {
    const waiting = this.semaphore.acquire(rootId, signal);
    this.isHeld = !waiting;
    return waiting?.then(() => void (this.isHeld = true));
  }

  /** Returns whether the permit was held. */
  release(): boolean {
    if (!this.isHeld) return false;
    this.isHeld = false;
    this.semaphore.release();
    return true;
  }
}

/** Returns a function that lazily creates one `Semaphore` per key. */
export function createKeyedSemaphores<Key>(getCapacity: () => number): (key: Key) => Semaphore {
  const semaphores = new Map<Key, Semaphore>();
  return (key) => semaphores.getOrInsertComputed(key, () => new Semaphore(getCapacity));
}
