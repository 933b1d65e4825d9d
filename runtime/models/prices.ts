import type * as PriceTable from '@pydantic/genai-prices';
import { DAY_MS } from '../lib/time.ts';
import { isRoutedClaude, type ModelConfig, type ProviderSource } from './config.ts';
import type { Usage } from './types.ts';

/** US dollars per million tokens. A tier applies to the whole call if the prompt exceeds its `start`. */
type Rate = number | PriceTable.TieredPrices;

export interface Rates {
  input: Rate;
  output: Rate;
  cacheRead: Rate;
  cacheWrite: Rate;
  usdPerCall: number;
}

interface Pricing {
  getCurrentRates(): Rates;
  /** Every set of rates that could apply when a call that starts now ends. */
  listPossibleRates(): Rates[];
}

/** What Anthropic charges for a write to its five-minute cache, as a multiple of the input price. */
const ANTHROPIC_CACHE_WRITE_FACTOR = 1.25;

const listTierPrices = (rate: Rate, promptTokens: number): number[] =>
  typeof rate === 'number'
    ? [rate]
    : [rate.base, ...rate.tiers.filter((tier) => promptTokens > tier.start).map((tier) => tier.price)];

export function computeCost(rates: Rates, usage: Usage): number {
  const promptTokens = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
  const price = (rate: Rate) => listTierPrices(rate, promptTokens).at(-1) ?? 0;
  const microUsd =
    usage.inputTokens * price(rates.input) +
    usage.cacheReadTokens * price(rates.cacheRead) +
    usage.cacheWriteTokens * price(rates.cacheWrite) +
    usage.outputTokens * price(rates.output);
  return microUsd / 1e6 + rates.usdPerCall;
}

export function computeMaxCost(rates: Rates, promptTokens: number, outputTokens: number): number {
  const getMaxPrice = (...all: Rate[]) =>
    Math.max(...all.flatMap((rate) => listTierPrices(rate, promptTokens)));
  const microUsd =
    promptTokens * getMaxPrice(rates.input, rates.cacheRead, rates.cacheWrite) +
    outputTokens * getMaxPrice(rates.output);
  return microUsd / 1e6 + rates.usdPerCall;
}

/** Finds the provider that bills for a source. An unknown host is treated as a gateway to vendor `kind`. */
export function findBillingProvider(table: typeof PriceTable, { kind, baseUrl }: ProviderSource) {
  const provider = table.findProvider({ providerApiUrl: baseUrl });
  const { protocol, hostname } = new URL(baseUrl);
  // The table's patterns are not anchored at the end, so they also match a longer host name.
  const matched = provider && new RegExp(provider.api_pattern).exec(baseUrl)?.[0];
  if (matched?.startsWith(`${protocol}//${hostname}`)) return provider;
  return kind === 'openai-compatible' ? undefined : table.findProvider({ providerId: kind });
}

export function getConfiguredPricing(source: ProviderSource, config: ModelConfig): Pricing | null {
  const { usd_per_mtok_in: input, usd_per_mtok_out: output } = config;
  if (input === undefined || output === undefined) return null;
  const rates: Rates = {
    input,
    output,
    cacheRead: config.usd_per_mtok_cache_read ?? input,
    cacheWrite:
      config.usd_per_mtok_cache_write ??
      input * (source.kind === 'anthropic' || isRoutedClaude(source) ? ANTHROPIC_CACHE_WRITE_FACTOR : 1),
    usdPerCall: 0,
  };
  return { getCurrentRates: () => rates, listPossibleRates: () => [rates] };
}

/** Returns a model's prices and context window from `config`, falling back to the price table. */
export function lookUpModel(
  table: typeof PriceTable,
  source: ProviderSource,
  config: ModelConfig,
): { pricing: Pricing | null; contextWindow: number | null } {
  const provider = findBillingProvider(table, source);
  const getEntryAt = (time: number) =>
    provider && table.calcPrice({}, source.model, { providerId: provider.id, timestamp: new Date(time) });
  const entry = getEntryAt(Date.now());
  const contextWindow = config.context_window ?? entry?.model.context_window ?? null;

  const configured = getConfiguredPricing(source, config);
  if (configured || !entry) return { pricing: configured, contextWindow };
  // An entry with no token prices is either free, which OpenRouter marks, or billed in some other unit.
  if (entry.model_price.input_mtok === undefined && !source.model.endsWith(':free')) {
    return { pricing: null, contextWindow };
  }

  const toRates = ({ input_mtok: input = 0, requests_kcount: calls, ...price }: PriceTable.ModelPrice) => ({
    input,
    output: price.output_mtok ?? 0,
    cacheRead: config.usd_per_mtok_cache_read ?? price.cache_read_mtok ?? input,
    cacheWrite: config.usd_per_mtok_cache_write ?? price.cache_write_mtok ?? input,
    usdPerCall: typeof calls === 'number' ? calls / 1000 : 0,
  });
  const { prices } = entry.model;
  if (!Array.isArray(prices)) {
    const rates = toRates(prices);
    return { pricing: { getCurrentRates: () => rates, listPossibleRates: () => [rates] }, contextWindow };
  }
  const getRatesAt = (time: number) => toRates((getEntryAt(time) ?? entry).model_price);
  const listPossibleRates = prices.some(({ constraint }) => constraint?.type === 'time_of_date')
    ? () => prices.map((conditional) => toRates(conditional.prices))
    : () => [getRatesAt(Date.now()), getRatesAt(Date.now() + DAY_MS)];
  return { pricing: { getCurrentRates: () => getRatesAt(Date.now()), listPossibleRates }, contextWindow };
}
