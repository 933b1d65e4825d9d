/**
 * Resolves when the callback passed to `subscribe` is called, or rejects when `signal` aborts.
 * `subscribe` returns an unsubscribe function, which is called in both cases.
 */
export function waitForCallback<Value = void>(
  signal: AbortSignal | undefined,
  subscribe: (callback: (value: Value) => void) => () => unknown,
): Promise<Value> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      unsubscribe();
      reject(signal?.reason as Error);
    };
    const unsubscribe = subscribe((value) => {
      signal?.removeEventListener('abort', abort);
      unsubscribe();
      resolve(value);
    });
    signal?.addEventListener('abort', abort, { once: true });
  });
}

/** Adds a callback to `waiters`, and resolves when the owner of the set calls it. */
export const waitForNotification = (
  waiters: Set<() => void>,
  signal: AbortSignal | undefined,
): Promise<void> =>
  waitForCallback(signal, (wake) => {
    waiters.add(wake);
    return () => waiters.delete(wake);
  });

/** Rejects with the reason of `signal` when it aborts. */
export const waitForAbort = (signal: AbortSignal): Promise<never> =>
  waitForCallback<never>(signal, () => () => {});

/** Longer delays overflow a timer. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

/** Milliseconds until `time`, clamped to the range that `setTimeout` accepts. */
export const getDelayUntil = (time: number): number => Math.min(Math.max(0, time - Date.now()), MAX_DELAY_MS);

export const sleepUntil = (time: number, signal: AbortSignal): Promise<void> =>
  waitForCallback(signal, (wake) => {
    const timer = setTimeout(wake, getDelayUntil(time));
    return () => clearTimeout(timer);
  });

/** Waits for `promise`, or resolves after `timeoutMs` if that is sooner. */
export async function waitWithTimeout(timeoutMs: number, promise: Promise<unknown>): Promise<void> {
  const timeout = Promise.withResolvers<void>();
  using _timer = setTimeout(timeout.resolve, timeoutMs);
  await Promise.race([promise, timeout.promise]);
}
