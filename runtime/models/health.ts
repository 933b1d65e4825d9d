import type { ModelResult } from './types.ts';

const MAX_RECENT_CALLS = 50;
const FAILURE_THRESHOLD = 3;
const COOLDOWN_MS = 30_000;

/** The latency and error statistics of the calls to one model or channel. */
export class HealthStats {
  /** The latest calls, oldest first. `ms` is null for a long poll. */
  readonly recent: { ok: boolean; ms: number | null }[] = [];
  consecutiveFailures = 0;
  lastCallAt = 0;
  lastError: { message: string; at: number } | null = null;

  get isFailing(): boolean {
    return this.consecutiveFailures >= FAILURE_THRESHOLD;
  }

  record(ms: number | null, error: string | null): void {
    this.lastCallAt = Date.now();
    if (this.recent.push({ ok: error === null, ms }) > MAX_RECENT_CALLS) this.recent.shift();
    this.consecutiveFailures = error === null ? 0 : this.consecutiveFailures + 1;
    if (error !== null) this.lastError = { message: error, at: this.lastCallAt };
  }
}

/** Tracks the health of each model that has been called. */
export class ModelHealthTracker {
  readonly models = new Map<string, HealthStats>();
  /** The latest `ModelResult.notice` of each model. */
  readonly notices = new Map<string, string>();

  record(ref: string, result: ModelResult, ms: number): void {
    if (result.notice) this.notices.set(ref, result.notice);
    // A context overflow is not a provider failure. Neither is an abort, unless it followed a long silence.
    if (result.kind === 'aborted' && !result.isUnanswered) return;
    if (result.kind === 'failed' && result.failure.exitClass === 'context_overflow') return;
    const stats = this.models.getOrInsertComputed(ref, () => new HealthStats());
    if (result.kind === 'aborted') stats.record(ms, `${ref} sent no answer in ${Math.round(ms / 1000)} s.`);
    else stats.record(ms, result.kind === 'failed' ? result.failure.message : null);
  }

  /** Records the timeout of a probe started at `startedAt`. If it got no response, the model is down. */
  recordProbeTimeout(ref: string, startedAt: number): void {
    const stats = this.models.get(ref);
    if (stats?.consecutiveFailures && stats.lastCallAt >= startedAt)
      stats.consecutiveFailures = Math.max(stats.consecutiveFailures, FAILURE_THRESHOLD);
  }

  /** A model that is down is tried last, until `COOLDOWN_MS` after its last call. */
  isDown(ref: string): boolean {
    const stats = this.models.get(ref);
    return !!stats?.isFailing && Date.now() - stats.lastCallAt < COOLDOWN_MS;
  }
}
