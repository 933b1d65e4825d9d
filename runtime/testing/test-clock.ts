import { waitForCallback } from '../lib/async.ts';
import type { Clock } from '../lib/clock.ts';

interface TestTimer {
  dueAt: number;
  callback: () => void;
}

/** A number of milliseconds, or the units of a `Temporal.Duration`, such as `{ days: 30 }`. */
export type Duration = number | Partial<Record<keyof typeof UNIT_MS, number>>;

const UNIT_MS = { weeks: 6048e5, days: 864e5, hours: 36e5, minutes: 6e4, seconds: 1e3, milliseconds: 1 };

export function toMilliseconds(duration: Duration): number {
  const parts = Object.entries(typeof duration === 'number' ? { milliseconds: duration } : duration);
  const total = parts.reduce((sum, [unit, count]) => sum + count * UNIT_MS[unit as keyof typeof UNIT_MS], 0);
  if (total >= 0) return total;
  throw new RangeError(
    `duration must be a non-negative number of milliseconds, or an object with the keys ${Object.keys(UNIT_MS).join(', ')}. Got ${JSON.stringify(duration)}.`,
  );
}

/** What a mock receives besides its input. */
export interface MockContext {
  /** Aborts when the call is cancelled, or the runtime crashes. */
  signal: AbortSignal;
  /** Waits on the test's clock, which can then advance. `sleep(Infinity)` is a call that hangs. */
  sleep(this: void, duration: Duration): Promise<void>;
}

/** A clock that moves only when it is told to. Unlike XState's, it can move one timer at a time. */
export class TestClock implements Clock {
  /** In order of deadline, and then of creation. */
  #timers: TestTimer[] = [];
  /** The number of mocks that wait in `sleep`. */
  sleepingMockCount = 0;

  constructor(private time: number) {}

  now(): number {
    return this.time;
  }

  setTimeout(callback: () => void, delayMs: number): TestTimer {
    const timer = { dueAt: this.time + delayMs, callback };
    this.#timers.splice(this.#timers.findLastIndex(({ dueAt }) => dueAt <= timer.dueAt) + 1, 0, timer);
    return timer;
  }

  clearTimeout(timer: unknown): void {
    this.#timers = this.#timers.filter((other) => other !== timer);
  }

  /** Moves to the first timer and fires it. Returns false if none is due by `limit`. */
  fireNextTimer(limit = Number.MAX_VALUE): boolean {
    const [timer] = this.#timers;
    if (!timer || timer.dueAt > limit) return false;
    this.#timers.shift();
    this.moveTo(timer.dueAt);
    timer.callback();
    return true;
  }

  moveTo(time: number): void {
    this.time = Math.max(this.time, time);
  }

  createMockContext(signal: AbortSignal): MockContext {
    let sleepCount = 0;
    const sleep = async (duration: Duration) => {
      const delayMs = toMilliseconds(duration);
      if (sleepCount++ === 0) this.sleepingMockCount++;
      try {
        await waitForCallback(signal, (wake) => {
          const timer = this.setTimeout(wake, delayMs);
          return () => this.clearTimeout(timer);
        });
      } finally {
        if (--sleepCount === 0) this.sleepingMockCount--;
      }
    };
    return { signal, sleep };
  }
}
