import { FairQueue } from './semaphore.ts';

/** Keeps work that never waits on I/O (starting members, running a playbook) from blocking the event loop. */
export class TimeSlicer {
  readonly #queue = new FairQueue();
  #sliceDeadline: number | undefined;

  constructor(private readonly sliceMs = 20) {}

  /** Returns a promise only if the time slice of this event loop iteration is used up. */
  acquire(rootId: number, signal?: AbortSignal): Promise<void> | undefined {
    return this.#hasTime() ? undefined : this.#queue.wait(rootId, signal);
  }

  #hasTime(): boolean {
    const now = performance.now();
    if (this.#sliceDeadline === undefined) {
      this.#sliceDeadline = now + this.sliceMs;
      setImmediate(() => void this.#startNextSlice());
    }
    return now < this.#sliceDeadline;
  }

  async #startNextSlice(): Promise<void> {
    this.#sliceDeadline = undefined;
    while (!this.#queue.isEmpty && this.#hasTime()) {
      this.#queue.admitNext();
      // Lets the admitted work run, so that its time counts against this slice.
      await new Promise((resolve) => process.nextTick(resolve));
    }
  }
}

/** Shared by all long reads, so that together they take about 3 ms of each event loop iteration. */
const readSlicer = new TimeSlicer(3);

/** Await it between the statements of a long read. */
export const maybeYield = (): Promise<void> | undefined => readSlicer.acquire(0);
