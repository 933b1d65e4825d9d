import { z } from 'zod';
import { isRecord } from '../lib/json.ts';

const count = z.int().positive();
const usdPerMtok = z.number().nonnegative().optional();

/** The config of one model. Each field overrides the price table. */
export const ModelConfig = z.strictObject({
  context_window: count.optional(),
  max_output_tokens: count.optional(),
  usd_per_mtok_in: usdPerMtok,
  usd_per_mtok_out: usdPerMtok,
  usd_per_mtok_cache_read: usdPerMtok,
  usd_per_mtok_cache_write: usdPerMtok,
});
export type ModelConfig = z.infer<typeof ModelConfig>;

const ProviderModelConfig = ModelConfig.extend({ max_tools: z.int().min(2).optional() }).refine(
  (model) => (model.usd_per_mtok_in === undefined) === (model.usd_per_mtok_out === undefined),
  'needs both usd_per_mtok_in and usd_per_mtok_out, or neither',
);

/** These would let a call generate more than its reservation covers. */
const OUTPUT_LIMIT_KEY =
  /^(max_?(completion_?|output_?|new_?)?tokens|n|n_predict|best_of|candidate_?count)$/i;

const ProviderOptions = z.record(z.string(), z.json()).superRefine((options, context) => {
  // OpenRouter's `reasoning.max_tokens` is allowed, because it is part of the output limit.
  const tables = Object.values<unknown>({ ...options, reasoning: null }).filter(isRecord);
  const key = [options, ...tables].flatMap(Object.keys).find((name) => OUTPUT_LIMIT_KEY.test(name));
  if (key)
    context.addIssue(`cannot set ${key}: the limit is the model's max_output_tokens, which budgets reserve`);
});

/** The keys of `[agents.NAME]` that are passed to its model. */
export const GenerationConfig = z.object({
  reasoning_effort: z.enum(['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max']).optional(),
  temperature: z.number().min(0).max(2).optional(),
  provider_options: ProviderOptions.optional(),
});
export type GenerationConfig = z.infer<typeof GenerationConfig>;

export const ProviderKind = z.enum(['anthropic', 'openai', 'google', 'openai-compatible']);
export type ProviderKind = z.infer<typeof ProviderKind>;

const OpenAiApi = z.enum(['responses', 'chat']);

export const ProviderConfig = z
  .strictObject({
    kind: ProviderKind,
    base_url: z.url({ protocol: /^https?$/, error: 'must be an http:// or https:// URL' }).optional(),
    api: OpenAiApi.optional(),
    api_key_env: z.string().min(1).optional(),
    requests_per_minute: count.optional(),
    tokens_per_minute: count.optional(),
    models: z.record(z.string(), ProviderModelConfig).default({}),
  })
  .refine((provider) => provider.kind !== 'openai-compatible' || provider.base_url !== undefined, {
    path: ['base_url'],
    error: 'is required for an openai-compatible provider, such as "http://127.0.0.1:11434/v1"',
  })
  .refine(
    ({ kind, api }) =>
      kind === 'openai' || api === undefined || (kind === 'openai-compatible' && api === 'chat'),
    {
      path: ['api'],
      error: 'needs kind = "openai"',
    },
  );
export type ProviderConfig = z.infer<typeof ProviderConfig>;

export const PlaybookStep = z
  .strictObject({
    // A longer delay would overflow a timer, which then fires at once.
    wait_seconds: z.number().nonnegative().max(2_000_000).optional(),
    say: z.string().optional(),
    calls: z
      .array(z.strictObject({ tool: z.string().min(1), args: z.record(z.string(), z.json()).default({}) }))
      .optional(),
    usage: z
      .strictObject({ input_tokens: z.int().nonnegative(), output_tokens: z.int().nonnegative() })
      .optional(),
    fail: z.string().min(1).optional(),
  })
  .refine((step) => step.fail === undefined || step.calls === undefined, {
    path: ['fail'],
    error: 'cannot be combined with calls: a step that fails makes none',
  });
export type PlaybookStep = z.infer<typeof PlaybookStep>;

export const PlaybookConfig = z.strictObject({
  ...ModelConfig.omit({ usd_per_mtok_cache_read: true, usd_per_mtok_cache_write: true }).shape,
  steps: z.array(PlaybookStep).min(1),
});
export type PlaybookConfig = z.infer<typeof PlaybookConfig>;

interface PlaybookSource {
  kind: 'playbook';
  /** With no steps, the model echoes. */
  steps: readonly PlaybookStep[];
}

export interface ProviderSource {
  kind: ProviderKind;
  /** The provider's name in the config, for messages. */
  provider: string;
  model: string;
  baseUrl: string;
  /** The variable that holds the API key. It is read at call time, so a source contains no secret. */
  apiKeyEnv: string | null;
  /** For the kind `openai`. Defaults to `chat`. */
  api?: z.infer<typeof OpenAiApi> | undefined;
  /** The most tools that a request may declare. */
  maxTools?: number | undefined;
  /** Every provider in the config. Each may have a table in an agent's `provider_options`. */
  providerNames?: string[];
}

export const getModelRef = (source: ProviderSource): string => `${source.provider}/${source.model}`;

export const getSourceKey = ({ kind, api, baseUrl, model }: ProviderSource): string =>
  `${kind} ${api} ${baseUrl} ${model}`;

export const isChatProtocol = ({ kind, api }: ProviderSource): boolean =>
  kind === 'openai-compatible' || (kind === 'openai' && api !== 'responses');

/** True for a Claude model name in the format of OpenRouter and similar gateways. */
export const isRoutedClaude = ({ model }: ProviderSource): boolean => /^~?anthropic\/claude/.test(model);

/** The parameters needed to call a model, as plain JSON. */
export type ModelSource = PlaybookSource | ProviderSource;
