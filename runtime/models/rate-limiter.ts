import { Semaphore } from '../lib/semaphore.ts';
import { sleepUntil } from '../lib/async.ts';
import type { ProviderConfig } from './config.ts';
import { type Epoch, RateEstimator } from './rate-estimator.ts';
import type { ModelResult } from './types.ts';

/** One minute, plus a margin for requests that are reordered in transit. */
const WINDOW_MS = 60_500;
/** The maximum timer delay that later requests may compensate for. */
const MAX_CATCH_UP_MS = 20;
/** The rate grows and token estimates are corrected during a wait, so it is recomputed this often. */
const RECHECK_MS = 250;

interface RateLimits extends Pick<ProviderConfig, 'requests_per_minute' | 'tokens_per_minute'> {
  concurrency: number;
}

/** Admits one request. Pass it to `release` afterwards. */
interface RequestPermit {
  readonly epoch: Epoch;
  readonly sentAt: number;
  /** The tokens that count towards `tokens_per_minute`. An estimate until the permit is released. */
  tokenCount: number;
}

/** Paces the requests to one model of one provider: by the configured limits, and by the provider's rejections. */
export class RateLimiter {
  /** The number of replies. While it increases, a rejection indicates throttling and not an outage. */
  successCount = 0;

  readonly #estimator = new RateEstimator();
  readonly #inFlight = new Semaphore(() => this.getLimits().concurrency);
  /** A mutex held by the request that is next to be sent. */
  readonly #head = new Semaphore(() => 1);
  /** The permits of the last minute, oldest first. Kept only under `tokens_per_minute`. */
  readonly #recent = new Set<RequestPermit>();
  #recentTokenCount = 0;
  #meanOutputTokens = 0;
  #lastSentAt = -Infinity;
  #nextPause = new AbortController();

  constructor(private readonly getLimits: () => RateLimits) {}

  get isPaused(): boolean {
    return this.#estimator.pausedUntil > performance.now();
  }

  /** Aborts at the next rejection. */
  get nextPause(): AbortSignal {
    return this.#nextPause.signal;
  }

  /** Returns a promise only if the request has to wait. Jobs are served round-robin. */
  acquire(rootId: number, promptTokens: number, signal: AbortSignal): RequestPermit | Promise<RequestPermit> {
    const slot = this.#inFlight.acquire(rootId, signal);
    if (!slot && this.#head.usedCount === 0 && this.#getDelay(promptTokens) <= 0)
      return this.#admit(promptTokens);
    return this.#waitForPermit(slot, rootId, promptTokens, signal);
  }

  /** `result` is absent if the request was never sent. `tokenCount` is what the call was charged for. */
  release(permit: RequestPermit, result: ModelResult | undefined, tokenCount: number): void {
    if (result?.kind === 'failed' && result.failure.rateLimited) {
      this.#estimator.recordRejection(permit.epoch, performance.now(), result.failure.retryAfterMs);
      this.#nextPause.abort();
      this.#nextPause = new AbortController();
    } else if (result?.kind === 'replied') {
      this.#estimator.recordSuccess();
      const weight = 1 / Math.min(++this.successCount, 16);
      this.#meanOutputTokens += ((result.usage?.outputTokens ?? 0) - this.#meanOutputTokens) * weight;
    }
    if (this.#recent.has(permit)) this.#recentTokenCount += tokenCount - permit.tokenCount;
    permit.tokenCount = tokenCount;
    this.#inFlight.release();
  }

  async #waitForPermit(
    slot: Promise<void> | undefined,
    rootId: number,
    promptTokens: number,
    signal: AbortSignal,
  ): Promise<RequestPermit> {
    await slot;
    using onAbort = new DisposableStack();
    onAbort.defer(() => this.#inFlight.release());
    await this.#head.acquire(rootId, signal);
    try {
      for (let delay; (delay = this.#getDelay(promptTokens)) > 0;)
        await sleepUntil(Date.now() + Math.ceil(Math.min(delay, RECHECK_MS)), signal);
      onAbort.move();
      return this.#admit(promptTokens);
    } finally {
      this.#head.release();
    }
  }

  #getInterval(now: number): number {
    const { requests_per_minute: requestLimit = Infinity } = this.getLimits();
    return Math.max(WINDOW_MS / requestLimit, 1 / this.#estimator.getRate(now));
  }

  #getDelay(promptTokens: number): number {
    const now = performance.now();
    for (const permit of this.#recent) {
      if (permit.sentAt > now - WINDOW_MS) break;
      this.#recent.delete(permit);
      this.#recentTokenCount -= permit.tokenCount;
    }
    const { tokens_per_minute: tokenLimit = Infinity } = this.getLimits();
    // A request that alone exceeds the limit is sent into an empty window.
    const isOverTokenLimit =
      this.#recentTokenCount > 0 &&
      this.#recentTokenCount + promptTokens + this.#meanOutputTokens > tokenLimit;
    if (isOverTokenLimit) return Infinity;
    return Math.max(this.#estimator.pausedUntil, this.#lastSentAt + this.#getInterval(now)) - now;
  }

  #admit(promptTokens: number): RequestPermit {
    const now = performance.now();
    this.#lastSentAt = Math.max(this.#lastSentAt + this.#getInterval(now), now - MAX_CATCH_UP_MS);
    const tokenCount = promptTokens + Math.ceil(this.#meanOutputTokens);
    const permit = { epoch: this.#estimator.recordRequest(now), sentAt: now, tokenCount };
    if (this.getLimits().tokens_per_minute !== undefined) {
      this.#recent.add(permit);
      this.#recentTokenCount += tokenCount;
    }
    return permit;
  }
}
