interface BackoffOptions {
  baseMs: number;
  maxMs: number;
  /** The delay is multiplied by a random factor from `1 - jitter` to `1 + jitter`, after `maxMs` is applied. */
  jitter?: number;
}

/** The exponential delay before a retry. `attempt` counts from 0. */
export const getBackoffMs = (attempt: number, { baseMs, maxMs, jitter = 0 }: BackoffOptions): number =>
  Math.min(baseMs * 2 ** attempt, maxMs) * (1 + jitter * (2 * Math.random() - 1));
