import { anthropicModelCapabilities, createAnthropic } from '@ai-sdk/anthropic';
import { getModelCapabilities } from '@ai-sdk/anthropic/internal';
import type { JSONObject } from '@ai-sdk/provider';
import { isRecord, getValueAtPath } from '../../lib/json.ts';
import type { ProviderAdapter, RequestBody } from './adapter.ts';
import { isClosedSchema } from './schemas.ts';

/** These models reject earlier thinking blocks if the prefix has changed, as it does in a compaction. */
const PREFIX_BOUND_THINKING_MODELS = /claude-(fable-5-[12]|(opus|sonnet)-5-5)/;
const MIN_THINKING_TOKENS = 1024;
const MAX_THINKING_SHARE = 0.75;

/** The package adds a thinking budget to `max_tokens`, but only `maxOutputTokens` has been reserved. */
function fitThinkingBudget(body: RequestBody, maxOutputTokens: number): void {
  const { thinking } = body;
  if (!isRecord(thinking) || typeof thinking.budget_tokens !== 'number') return;
  const maxTokens = (body.max_tokens = Math.min(Number(body.max_tokens), maxOutputTokens));
  const budget = Math.min(thinking.budget_tokens, Math.floor(maxTokens * MAX_THINKING_SHARE));
  if (maxTokens > MIN_THINKING_TOKENS) thinking.budget_tokens = Math.max(budget, MIN_THINKING_TOKENS);
  else delete body.thinking;
}

/** `thinking` is also a field of the API, so its budget is accepted under either name. */
function readThinking({ thinking }: JSONObject): JSONObject | undefined {
  if (!isRecord(thinking)) return undefined;
  return { budgetTokens: thinking.budget_tokens, ...thinking };
}

export const adapter: ProviderAdapter = {
  namespace: 'anthropic',
  toAuthHeaders: (key) => ({ 'x-api-key': key }),
  createModel: (settings, { model }) => createAnthropic(settings).messages(model),
  listOptionNames: () =>
    Object.keys(
      getValueAtPath(anthropicModelCapabilities('claude-sonnet-5-5'), [
        'endpoints',
        'messages',
        'providerOptions',
      ]) ?? {},
    ),
  canEnforceSchema: ({ model }, _, schema) =>
    getModelCapabilities(model).supportsStructuredOutput && isClosedSchema(schema),

  getSettings({ model }, { purpose, generation, maxOutputTokens }, userOptions) {
    const bindsThinking = PREFIX_BOUND_THINKING_MODELS.test(model);
    const alwaysThinks = getModelCapabilities(model).rejectsThinkingDisabled;
    const thinking = {
      // Without `display`, these models stream no text of their thinking.
      ...(alwaysThinks && { type: 'adaptive', display: 'summarized' }),
      ...(bindsThinking && { blockBinding: { prefixMismatchBehavior: 'drop_block' } }),
      ...readThinking(userOptions),
    };
    const mayHaveBudget = generation?.reasoning_effort !== undefined || userOptions.thinking !== undefined;
    return {
      options: {
        // No later request shares a prefix with a summary request, so it is not cached.
        ...(purpose === 'step' && { cacheControl: { type: 'ephemeral' } }),
        // The package's other mode forces a tool call, which would prevent calls to the agent's tools.
        structuredOutputMode: 'outputFormat',
        ...userOptions,
        ...(Object.keys(thinking).length > 0 && { thinking }),
      },
      reasoning: alwaysThinks && generation?.reasoning_effort === 'none' ? 'low' : undefined,
      editBody: mayHaveBudget ? (body) => fitThinkingBudget(body, maxOutputTokens) : undefined,
    };
  },
};
