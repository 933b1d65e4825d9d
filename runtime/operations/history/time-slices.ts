import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Store } from '../../store/store.ts';

const SLICE_RANGE_MS = { min: 5, max: 50 };

/** A long task that yields wherever it can be suspended. No statement may stay open across a yield. */
export type SlicedTask<Result = void> = Generator<void, Result, void>;

/**
 * Runs `task` in time slices, one transaction each, so that it never blocks the event loop for long.
 * A slice lasts as long as other work took since the previous slice, because a busier daemon produces
 * more history to archive.
 */
export async function runInSlices<Result>(
  store: Store,
  task: SlicedTask<Result>,
  signal: AbortSignal,
): Promise<Result> {
  const runUntil = store.db.transaction((deadline: number) => {
    let step = task.next();
    while (!step.done && performance.now() < deadline) step = task.next();
    return step;
  });
  for (;;) {
    const yieldedAt = performance.now();
    await nextTurn(undefined, { signal });
    const now = performance.now();
    const step = runUntil(now + Math.min(Math.max(now - yieldedAt, SLICE_RANGE_MS.min), SLICE_RANGE_MS.max));
    if (step.done) return step.value;
  }
}
