import { isRecord, getValueAtPath } from '../lib/json.ts';
import type { UsageReport } from './types.ts';

const XAI_TICKS_PER_USD = 1e10;

/** Where each protocol and server puts usage in an event. */
const USAGE_PATHS = [
  'usage',
  'usageMetadata',
  'message.usage',
  'response.usage',
  'choices.0.usage',
  'x_groq.usage',
].map((path) => path.split('.'));

/** The names of each count, across protocols and servers. */
const FIELDS = {
  prompt: ['prompt_tokens', 'input_tokens', 'promptTokenCount'],
  output: ['completion_tokens', 'output_tokens', 'candidatesTokenCount'],
  total: ['total_tokens', 'totalTokenCount'],
  /** Gemini counts these outside its output. */
  thoughts: ['thoughtsTokenCount'],
  cacheRead: [
    'prompt_tokens_details.cached_tokens',
    'input_tokens_details.cached_tokens',
    'cachedContentTokenCount',
    'cache_read_input_tokens',
    'prompt_cache_hit_tokens',
    'cached_tokens',
  ],
  cacheWrite: [
    'prompt_tokens_details.cache_write_tokens',
    'input_tokens_details.cache_write_tokens',
    'cache_creation_input_tokens',
  ],
  cost: ['cost', 'cost.total_cost'],
  upstreamCost: ['cost_details.upstream_inference_cost'],
  costTicks: ['cost_in_usd_ticks'],
};
type UsageField = keyof typeof FIELDS;

const FIELD_PATHS = Object.entries(FIELDS).map(
  ([field, names]) => [field as UsageField, names.map((name) => name.split('.'))] as const,
);

const isAmount = (value: unknown): value is number => Number.isFinite(value) && (value as number) >= 0;

/** Collects usage from a stream's events. Provider packages report only part of it, and only at the end. */
export class UsageCounter {
  readonly #counts: Partial<Record<UsageField, number>> = {};
  #hasOutputCount = false;
  #usesOwnKey = false;

  /** `promptExcludesCache`: cached tokens are counted apart from the prompt, as Anthropic's API does. */
  constructor(private readonly promptExcludesCache: boolean) {}

  read(event: unknown): void {
    const usage = USAGE_PATHS.map((path) => getValueAtPath(event, path)).find(isRecord);
    if (!usage) return;
    // Counts are cumulative, and a later event may leave some out or send them as 0.
    // The output count of Anthropic's first event is only a placeholder.
    for (const [field, paths] of FIELD_PATHS) {
      const count = paths.map((path) => getValueAtPath(usage, path)).find(isAmount);
      if (count === undefined) continue;
      const isPlaceholder = field === 'output' && !this.#hasOutputCount;
      if (count > 0 || isPlaceholder || this.#counts[field] === undefined) this.#counts[field] = count;
      if (field === 'output' || field === 'thoughts')
        this.#hasOutputCount = getValueAtPath(event, ['type']) !== 'message_start';
    }
    this.#usesOwnKey ||= usage.is_byok === true;
  }

  /** `hasFinished`: the stream reached its finish reason. */
  toReport(hasFinished: boolean): UsageReport {
    const { prompt = 0, output = 0, thoughts = 0, total = 0, cacheRead = 0, cacheWrite = 0 } = this.#counts;
    const cached = cacheRead + cacheWrite;
    const promptTokens = this.promptExcludesCache ? prompt + cached : Math.max(prompt, cached);
    // No prompt is empty, so 0 means that the server did not count.
    if (promptTokens === 0) return { usage: null };
    const usage = {
      inputTokens: promptTokens - cached,
      // xAI and Gemini's compatible endpoint bill reasoning that only the total includes.
      outputTokens: Math.max(output + thoughts, total - promptTokens),
      cacheReadTokens: cacheRead,
      cacheWriteTokens: cacheWrite,
    };
    if (!hasFinished || !(this.#hasOutputCount || total > promptTokens))
      return { usage, isUsagePartial: true };
    const costUsd = this.#getCostUsd();
    return costUsd === undefined ? { usage } : { usage, costUsd };
  }

  #getCostUsd(): number | undefined {
    const { cost, upstreamCost, costTicks } = this.#counts;
    if (costTicks !== undefined) return costTicks / XAI_TICKS_PER_USD;
    // With the user's own upstream key, OpenRouter's `cost` is only its fee.
    if (this.#usesOwnKey) return upstreamCost === undefined ? undefined : upstreamCost + (cost ?? 0);
    return cost;
  }
}
