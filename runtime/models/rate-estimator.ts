const MAX_PAUSE_MS = 60_000;
/** The range of the time unit in which the rate grows. Within it, the unit is the last pause. */
const WINDOW_MS = { min: 250, max: 2000 };
/** After this many consecutive pauses with no accepted request, pacing stops and runs use their retries. */
const MAX_FAILED_PROBES = 6;
/** The largest fraction by which one rejection lowers the estimate. */
const MAX_DECREASE = 0.35;
/** Requests resume this fraction below the estimate, and reach it after `RECOVERY_WINDOWS`. */
const MARGIN = 0.04;
const RECOVERY_WINDOWS = 16;
const BURST_MS = 1000;
const RELIABLE_BURST_SIZE = 32;

/** The requests sent between two pauses. */
export interface Epoch {
  readonly startedAt: number;
  acceptedCount: number;
  /** The time of its first rejection. */
  rejectedAt?: number;
}

/**
 * Estimates the request rate that a provider admits from its rejections alone, as TCP does from losses.
 * A rejection pauses all requests and lowers the estimate. The rate then stays near the estimate, and later
 * grows superexponentially, so that it recovers when a limit is lifted. Times are in ms, and rates per ms.
 */
export class RateEstimator {
  /** No request may be sent before this time. */
  pausedUntil = 0;
  #epoch: Epoch = { startedAt: -Infinity, acceptedCount: 0 };
  #estimate = Infinity;
  /** The estimate comes from a small rejected burst and may be far too low, so the rate doubles in each window. */
  #isSlowStart = true;
  #windowMs = WINDOW_MS.min;
  /** The pause that the latest rejection requested. */
  #pauseMs = 0;
  #failedProbes = 0;

  getRate(now: number): number {
    const { rejectedAt } = this.#epoch;
    if (rejectedAt !== undefined && now >= this.pausedUntil) this.#startEpoch(rejectedAt);
    return this.#getRateAt(now);
  }

  /** A request counts as accepted until it is rejected, because rejections arrive sooner than replies. */
  recordRequest(now: number): Epoch {
    // Unpaced traffic is measured over its last second.
    if (this.getRate(now) === Infinity && now - this.#epoch.startedAt > BURST_MS) {
      this.#epoch = { startedAt: now, acceptedCount: 0 };
      this.#estimate = Infinity;
    }
    this.#epoch.acceptedCount++;
    return this.#epoch;
  }

  recordRejection(epoch: Epoch, now: number, retryAfterMs: number | undefined): void {
    epoch.acceptedCount--;
    if (this.#failedProbes >= MAX_FAILED_PROBES) return;
    // The rejection of a burst can arrive after a new measurement has begun.
    if (this.#estimate === Infinity && this.#epoch.rejectedAt === undefined) this.#epoch = epoch;
    this.#epoch.rejectedAt ??= now;
    this.#pauseMs = retryAfterMs ?? Math.min(MAX_PAUSE_MS, 1000 * 4 ** this.#failedProbes);
    this.pausedUntil = Math.max(this.pausedUntil, now + this.#pauseMs);
  }

  recordSuccess(): void {
    this.#failedProbes = 0;
  }

  #getRateAt(time: number): number {
    if (this.#estimate === Infinity) return Infinity;
    const windows = Math.max(0, time - this.#epoch.startedAt) / this.#windowMs;
    if (this.#isSlowStart) return this.#estimate * 2 ** windows;
    const excess = windows / RECOVERY_WINDOWS - 1;
    return this.#estimate * (excess < 0 ? 1 + MARGIN * excess : 2 ** (2 * excess ** 3));
  }

  #startEpoch(rejectedAt: number): void {
    const { startedAt, acceptedCount } = this.#epoch;
    const elapsedMs = rejectedAt - startedAt;
    const pauseMs = Math.max(this.#pauseMs, WINDOW_MS.min);
    // The provider has counted the whole last window, in which the rate was still growing.
    const pacedRate = this.#getRateAt(rejectedAt - this.#windowMs / 2);
    // Only a burst or an epoch shorter than the pause is measured, and a burst is counted for a second at most.
    const measuredRate = Math.max(acceptedCount, 1) / Math.max(pauseMs, Math.min(elapsedMs, BURST_MS));

    // A rate far above the actual traffic delayed no request, so the rejection was caused by a burst.
    const isBurst = !(pacedRate * elapsedMs < 8 * (acceptedCount + 1));
    // The sooner the rejection came, the further the rate may have been above the limit.
    const maxDecrease = this.#isSlowStart || elapsedMs <= pauseMs ? MAX_DECREASE : MAX_DECREASE / 4;
    const loweredRate = pacedRate * (1 - maxDecrease * Math.min(1, pauseMs / elapsedMs) ** 2);
    if (isBurst) this.#estimate = measuredRate;
    else if (elapsedMs > pauseMs) this.#estimate = loweredRate;
    else this.#estimate = Math.min(pacedRate, Math.max(measuredRate, loweredRate));
    // A large burst has filled the provider's window, so its size is a good estimate.
    this.#isSlowStart = isBurst && acceptedCount < RELIABLE_BURST_SIZE;

    this.#failedProbes = acceptedCount > 0 ? 0 : this.#failedProbes + 1;
    if (this.#failedProbes >= MAX_FAILED_PROBES) this.#estimate = Infinity;
    this.#windowMs = Math.min(pauseMs, WINDOW_MS.max);
    this.#epoch = { startedAt: this.pausedUntil, acceptedCount: 0 };
  }
}
