import type { Usage } from '../../models/types.ts';

/** The total usage and cost of a work item and its descendants. */
export interface Spend extends Usage {
  usd: number;
  /** The number of calls to models with no known price. `usd` excludes them. */
  unpriced: number;
  /** The possible cost, beyond their estimates, of calls with no usage report. */
  unconfirmedUsd?: number | undefined;
}

export interface Budget {
  usd: number;
  /** True if the budget was requested, not defaulted. Models without a price are then refused. */
  explicit: boolean;
}

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
export const NO_SPEND: Spend = { ...NO_USAGE, usd: 0, unpriced: 0 };

export const addUsage = (spend: Spend, usage: Usage, usd: number | null, unconfirmedUsd = 0): Spend => ({
  inputTokens: spend.inputTokens + usage.inputTokens,
  outputTokens: spend.outputTokens + usage.outputTokens,
  cacheReadTokens: spend.cacheReadTokens + usage.cacheReadTokens,
  cacheWriteTokens: spend.cacheWriteTokens + usage.cacheWriteTokens,
  usd: spend.usd + (usd ?? 0),
  unpriced: spend.unpriced + (usd === null ? 1 : 0),
  unconfirmedUsd: (spend.unconfirmedUsd ?? 0) + unconfirmedUsd || undefined,
});

/** Includes cached tokens, which also occupy the context window. */
export const getTotalTokens = (usage: Usage): number =>
  usage.inputTokens + usage.outputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;

/** Returns null instead of 0 if `usd` is 0 and some calls had no price. */
export const getCostUsd = ({ usd, unpriced }: Spend): number | null =>
  usd === 0 && unpriced > 0 ? null : Math.round(usd * 1e9) / 1e9;
