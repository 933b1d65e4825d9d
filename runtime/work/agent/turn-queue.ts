import { waitForCallback } from '../../lib/async.ts';
import type { Work } from '../../tree/work.ts';

interface Turn extends Work {
  readonly transcript: { readonly thread: number };
}

/** Runs the turns of each conversation one at a time, in FIFO order. */
export class TurnQueue {
  /** By thread id. The first turn in each queue is active, and the value wakes a waiting turn. */
  readonly #queues = new Map<number, Map<Turn, (() => void) | null>>();

  getActiveTurn(thread: number): Turn | undefined {
    const [first] = this.#queues.get(thread)?.keys() ?? [];
    return first;
  }

  /** Resolves when `turn` becomes active. Call `release` afterwards, even if it rejects. */
  async acquire(turn: Turn, signal: AbortSignal): Promise<void> {
    const { thread } = turn.transcript;
    const queue = this.#queues.getOrInsert(thread, new Map()).set(turn, null);
    if (this.getActiveTurn(thread) === turn) return;
    const admitted = waitForCallback(signal, (wake) => {
      queue.set(turn, wake);
      return () => queue.has(turn) && queue.set(turn, null);
    });
    await turn.withWaitReason('the earlier turns of its conversation', admitted);
  }

  release(turn: Turn): void {
    const { thread } = turn.transcript;
    const queue = this.#queues.get(thread);
    if (!queue?.delete(turn)) return;
    const [wakeNext] = queue.values();
    if (queue.size === 0) this.#queues.delete(thread);
    wakeNext?.();
  }
}
