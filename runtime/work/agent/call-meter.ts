import { addUsage, NO_SPEND, NO_USAGE, getTotalTokens } from '../../tree/budget/spend.ts';
import type { DeltaKind, Model, ModelResult, Usage } from '../../models/types.ts';
import type { Charge } from './record.ts';
import type { AgentBase } from './types.ts';

const BYTES_PER_PROMPT_TOKEN = 4;
/** Lower than the average, so that output tokens are overestimated. */
const BYTES_PER_OUTPUT_TOKEN = 3;
/** The assumed reasoning speed of a model while it streams no output. */
const HIDDEN_TOKENS_PER_MS = 0.2;
/** Streamed reasoning is often a summary of a longer one. */
const REASONING_SUMMARY_FACTOR = 2;
/** Upper bounds on reasoning beyond the output limit, and on a context window. */
const PLAUSIBLE_TOKENS = { hidden: 256_000, window: 2_000_000 };
/** A provider's reported cost is accepted up to this multiple of the reservation, or of $1 if greater. */
const MAX_COST_FACTOR = 20;
const MAX_ROUNDING_FACTOR = 1.001;
/** A reported cost above this multiple of the known prices is assumed to include a fee. */
const MAX_PRICE_FACTOR = 3;

export const estimateTokens = (bytes: number): number => Math.ceil(bytes / BYTES_PER_PROMPT_TOKEN);

export function chargeAgent(
  agent: AgentBase,
  { model, usage, usd, maxUsd = 0 }: Charge,
  estimated: boolean,
): void {
  const { progress } = agent.record;
  if (usd) progress.usd = (progress.usd ?? 0) + usd;
  const {
    usd: _,
    unpriced,
    unconfirmedUsd,
    ...own
  } = addUsage({ ...NO_SPEND, ...progress.usage }, usage, usd);
  progress.usage = own;
  agent.runtime.ledger.charge(agent, usage, usd, Math.max(0, maxUsd - (usd ?? 0)));
  agent.log('usage_delta', { model, ...usage, costUsd: usd, estimated });
}

/** A prompt's size in tokens. `max` is reserved, and `estimate` is charged if no usage is reported. */
export interface PromptSize {
  max: number;
  estimate: number;
}

/** Meters one model call: its reservation, its streamed output and its charge. */
export class CallMeter {
  /** The provider's final usage, once the call is settled, unless it is missing or implausible. */
  confirmedUsage: Usage | null = null;
  /** Prompt and output tokens that the call was charged for. */
  chargedTokens = 0;

  #visibleBytes = 0;
  #reasoningBytes = 0;
  #sentAt = 0;
  #firstVisibleAt: number | undefined;

  constructor(
    private readonly agent: AgentBase,
    readonly model: Model,
    readonly prompt: PromptSize,
    readonly outputLimit: number,
    readonly reservedUsd: number,
  ) {}

  /** The charge to apply after a daemon crash, when the size of the output is unknown. */
  get chargeAfterCrash(): Charge {
    const usage = { ...NO_USAGE, inputTokens: this.prompt.estimate, outputTokens: this.outputLimit };
    const { model } = this;
    return { model: model.ref, usage, usd: model.getCost(usage), maxUsd: this.#maxUsd };
  }

  /** False for a playbook that is free. */
  get isBillable(): boolean {
    return !this.model.isPlaybook || this.reservedUsd > 0;
  }

  get elapsedMs(): number {
    return performance.now() - this.#sentAt;
  }

  start(): void {
    this.#sentAt = performance.now();
  }

  recordDelta(kind: DeltaKind, delta: string): void {
    if (kind === 'reasoning') return void (this.#reasoningBytes += Buffer.byteLength(delta));
    this.#visibleBytes += Buffer.byteLength(delta);
    this.#firstVisibleAt ??= performance.now();
  }

  /** Charges the usage that the provider reported, or else an estimate from the bytes sent and received. */
  settle(result: ModelResult): void {
    const { agent, model } = this;
    if (result.kind === 'failed' && !result.accepted) return;
    const reported = result.usage && this.#isPlausible(result.usage) ? result.usage : null;
    const isFinal = reported !== null && !result.isUsagePartial && result.kind !== 'aborted';
    if (!isFinal && !this.isBillable) return;

    const usage = isFinal ? reported : this.#estimateUsage(reported);
    const { costUsd = NaN } = result;
    const isBilled = isFinal && costUsd >= 0 && costUsd <= MAX_COST_FACTOR * Math.max(this.reservedUsd, 1);
    const usd = isBilled ? costUsd : model.getCost(usage);
    const isEstimated = !isFinal || (model.isPriceEstimated && !isBilled);
    chargeAgent(agent, { model: model.ref, usage, usd, maxUsd: isFinal ? 0 : this.#maxUsd }, isEstimated);
    this.chargedTokens = getTotalTokens(usage);
    this.confirmedUsage = isFinal ? usage : null;
    if (isFinal && !model.isPlaybook) this.#recordOverrun(usage, usd ?? 0);
  }

  /** 0 for a playbook, which has no hidden output, so its estimate is exact. */
  get #maxUsd(): number {
    return this.model.isPlaybook ? 0 : this.reservedUsd;
  }

  #isPlausible(usage: Usage): boolean {
    const { contextWindow, isPlaybook } = this.model;
    const maxPrompt = Math.max(this.prompt.max, contextWindow ? contextWindow * 2 : PLAUSIBLE_TOKENS.window);
    const maxOutput = this.outputLimit + PLAUSIBLE_TOKENS.hidden;
    return (
      isPlaybook ||
      (getTotalTokens(usage) - usage.outputTokens <= maxPrompt && usage.outputTokens <= maxOutput)
    );
  }

  #estimateUsage(partial: Usage | null): Usage {
    const usage = partial ?? { ...NO_USAGE, inputTokens: this.prompt.estimate };
    const streamedBytes = this.#visibleBytes + this.#reasoningBytes;
    const silentMs = (this.#firstVisibleAt ?? performance.now()) - this.#sentAt;
    const reasoningTokens = Math.max(
      (this.#reasoningBytes / BYTES_PER_OUTPUT_TOKEN) * REASONING_SUMMARY_FACTOR,
      this.model.isPlaybook ? 0 : silentMs * HIDDEN_TOKENS_PER_MS,
      this.agent.record.progress.reasoningTokens ?? 0,
    );
    const estimate = Math.min(
      this.#visibleBytes / BYTES_PER_OUTPUT_TOKEN + reasoningTokens,
      this.outputLimit,
    );
    // Streamed output is charged even beyond `outputLimit`, which some providers ignore.
    const outputTokens = Math.ceil(Math.max(estimate, usage.outputTokens, estimateTokens(streamedBytes)));
    return { ...usage, outputTokens };
  }

  #recordOverrun(usage: Usage, usd: number): void {
    const { agent, model, prompt, outputLimit } = this;
    const { outputTokens } = usage;
    const reasoningTokens =
      outputTokens - Math.min(outputTokens, outputLimit, estimateTokens(this.#visibleBytes));
    agent.record.progress.reasoningTokens = reasoningTokens || undefined;
    const pricedUsd = model.getCost(usage) ?? 0;
    const overrun = {
      promptTokens: Math.max(0, getTotalTokens(usage) - outputTokens - prompt.max),
      // A later call may use its whole limit for visible output, plus the same amount of reasoning.
      outputTokens: outputTokens > outputLimit ? reasoningTokens : 0,
      priceFactor: pricedUsd > 0 ? Math.min(usd / pricedUsd, MAX_PRICE_FACTOR) : 1,
      feeUsd: Math.max(0, usd - pricedUsd * MAX_PRICE_FACTOR),
    };
    if (overrun.promptTokens + overrun.outputTokens > 0 || usd > pricedUsd * MAX_ROUNDING_FACTOR)
      agent.runtime.overruns.record(model.ref, overrun);
  }
}
