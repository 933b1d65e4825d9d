import type * as PriceTable from '@pydantic/genai-prices';
import { Refusal } from '../lib/refusal.ts';
import { isLocalUrl } from './addresses.ts';
import type { PlaybookConfig, ProviderConfig, ProviderKind, ProviderSource } from './config.ts';
import {
  findBillingProvider,
  getConfiguredPricing,
  computeCost,
  lookUpModel,
  type Rates,
  computeMaxCost,
} from './prices.ts';
import type { ModelCatalog, Model } from './types.ts';

/** The providers that need no table in the config, in the order in which their API keys are checked. */
export const VENDORS = {
  anthropic: {
    baseUrl: 'https://api.anthropic.com/v1',
    keyEnvs: ['ANTHROPIC_API_KEY'],
    model: 'claude-sonnet-5-5',
  },
  openai: { baseUrl: 'https://api.openai.com/v1', keyEnvs: ['OPENAI_API_KEY'], model: 'gpt-5.4' },
  google: {
    baseUrl: 'https://generativelanguage.googleapis.com/v1beta',
    keyEnvs: ['GEMINI_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY'],
    model: 'gemini-4-hydrogen',
  },
} as const;
export const VENDOR_NAMES = ['anthropic', 'openai', 'google'] as const;

/** Returns the first of a vendor's API key variables that is set. */
export const findKeyEnv = (vendor: keyof typeof VENDORS): string | undefined =>
  VENDORS[vendor].keyEnvs.find((name) => process.env[name]);

/** Large enough for reasoning, which counts towards the limit. */
const DEFAULT_MAX_OUTPUT_TOKENS = 32_000;
const SMALL_MAX_OUTPUT_TOKENS = 8192;
/** Models with a maximum below the default. For others, the maximum is inferred from the first rejection. */
const OLDER_MAX_OUTPUT_TOKENS: [RegExp, number][] = [
  [/gpt-3\.5|gpt-4($|-)|gpt-4o-2024-05|claude-3-(haiku|sonnet|opus)/, 4096],
  [/claude-3[-.]5|gemini-(1|2\.0)|deepseek-chat$/, 8192],
  [/gpt-4o|gpt-4\.5|gpt-5[.\d]*-chat/, 16_384],
];
/** OpenAI's limit, which many compatible servers share. Claude and Gemini accept more, even via a gateway. */
const OPENAI_MAX_TOOLS = 128;
const GEMINI_MAX_TOOLS = 512;
/** Agents can request arbitrary model names, so the cache needs a bound. */
const MAX_CACHED_MODELS = 1000;

interface CatalogConfig {
  providers: Record<string, ProviderConfig>;
  playbooks: Record<string, PlaybookConfig>;
  agents: Record<string, { model: string; fallback: string[] }>;
  limits: { unpriced_usd_per_mtok_in: number; unpriced_usd_per_mtok_out: number };
}

/** Half of a small window is left for the prompt. */
const getSmallMaxOutput = (contextWindow: number | null) =>
  Math.min(SMALL_MAX_OUTPUT_TOKENS, Math.ceil((contextWindow ?? Infinity) / 2));

function getDefaultMaxOutput(model: string, contextWindow: number | null): number {
  const [, modelMaximum = DEFAULT_MAX_OUTPUT_TOKENS] =
    OLDER_MAX_OUTPUT_TOKENS.find(([name]) => name.test(model)) ?? [];
  const share = Math.max(getSmallMaxOutput(contextWindow), Math.ceil((contextWindow ?? Infinity) / 4));
  return Math.min(modelMaximum, share);
}

function getDefaultMaxTools(kind: ProviderKind, model: string): number | undefined {
  if (kind === 'anthropic' || model.includes('claude')) return undefined;
  return kind === 'google' || model.includes('gemini') ? GEMINI_MAX_TOOLS : OPENAI_MAX_TOOLS;
}

export function createPlaybookModel(ref: string, playbook: PlaybookConfig): Model {
  const { steps, usd_per_mtok_in: input = 0, usd_per_mtok_out: output = 0 } = playbook;
  const rates: Rates = { input, output, cacheRead: input, cacheWrite: input, usdPerCall: 0 };
  const contextWindow = playbook.context_window ?? null;
  const maxOutputTokens = playbook.max_output_tokens ?? getSmallMaxOutput(contextWindow);
  const getMaxDeclared = (field: 'input_tokens' | 'output_tokens') =>
    steps.reduce((max, step) => Math.max(max, step.usage?.[field] ?? 0), 0);
  const maxInput = getMaxDeclared('input_tokens');
  const maxOutput = Math.max(getMaxDeclared('output_tokens'), maxOutputTokens);
  const isFree = input === 0 && output === 0;
  return {
    ref,
    provider: 'playbook',
    source: { kind: 'playbook', steps },
    isPlaybook: true,
    isSelfHosted: false,
    isPriceEstimated: false,
    contextWindow,
    maxOutputTokens,
    getCost: (usage) => (isFree ? 0 : computeCost(rates, usage)),
    getMaxCost: (promptTokens) =>
      isFree ? 0 : computeMaxCost(rates, Math.max(promptTokens, maxInput), maxOutput),
  };
}

const getModelConfig = ({ models }: ProviderConfig, model: string) =>
  (Object.hasOwn(models, model) && models[model]) || {};

function getDefaultKeyEnv({ kind, base_url }: ProviderConfig): string | null {
  if (kind === 'openai-compatible') return null;
  // A self-hosted server may need no key.
  return findKeyEnv(kind) ?? (base_url === undefined ? VENDORS[kind].keyEnvs[0] : null);
}

function createSource(provider: string, model: string, config: ProviderConfig): ProviderSource {
  const { kind } = config;
  const baseUrl = config.base_url ?? (kind === 'openai-compatible' ? '' : VENDORS[kind].baseUrl);
  // Other hosts may serve only Chat Completions. OpenAI's regional hosts are subdomains of api.openai.com.
  const defaultApi = /(^|\.)api\.openai\.com$/.test(new URL(baseUrl).hostname) ? 'responses' : 'chat';
  return {
    kind,
    provider,
    model,
    baseUrl,
    apiKeyEnv: config.api_key_env ?? getDefaultKeyEnv(config),
    api: kind === 'openai' ? (config.api ?? defaultApi) : undefined,
    maxTools: getModelConfig(config, model).max_tools ?? getDefaultMaxTools(kind, model),
  };
}

function createProviderModel(
  table: typeof PriceTable,
  source: ProviderSource,
  provider: ProviderConfig,
  { limits }: CatalogConfig,
): Model {
  const config = getModelConfig(provider, source.model);
  const { pricing: knownPricing, contextWindow } = lookUpModel(table, source, config);
  const isPriceEstimated = !knownPricing && !isLocalUrl(source.baseUrl);
  const estimate = {
    usd_per_mtok_in: limits.unpriced_usd_per_mtok_in,
    usd_per_mtok_out: limits.unpriced_usd_per_mtok_out,
  };
  const pricing = isPriceEstimated ? getConfiguredPricing(source, { ...config, ...estimate }) : knownPricing;
  const maxOutputTokens = config.max_output_tokens ?? getDefaultMaxOutput(source.model, contextWindow);
  return {
    ref: `${source.provider}/${source.model}`,
    provider: source.provider,
    source,
    isPlaybook: false,
    isSelfHosted: !findBillingProvider(table, source),
    isPriceEstimated,
    contextWindow,
    maxOutputTokens,
    getCost: (usage) => pricing && computeCost(pricing.getCurrentRates(), usage),
    getMaxCost: (promptTokens, outputTokens = maxOutputTokens) =>
      pricing &&
      Math.max(
        ...pricing.listPossibleRates().map((rates) => computeMaxCost(rates, promptTokens, outputTokens)),
      ),
  };
}

/** The configured providers, and each vendor that an agent names or whose key is set. */
function listProviders(config: CatalogConfig): Map<string, ProviderConfig> {
  const refs = Object.values(config.agents).flatMap((agent) => [agent.model, ...agent.fallback]);
  const vendors = VENDOR_NAMES.filter(
    (name) => findKeyEnv(name) || refs.some((ref) => ref.startsWith(`${name}/`)),
  );
  return new Map([
    ...vendors.map((kind): [string, ProviderConfig] => [kind, { kind, models: {} }]),
    ...Object.entries(config.providers),
  ]);
}

export async function loadCatalog(config: CatalogConfig): Promise<ModelCatalog> {
  const providers = listProviders(config);
  const playbooks = new Map([['echo', { steps: [] }], ...Object.entries(config.playbooks)]);
  const table = providers.size > 0 ? await import('@pydantic/genai-prices') : null;
  const cache = new Map<string, Model>();

  function createModel(ref: string): Model {
    const [, providerName, name] = /^([^/]+)\/(.+)$/.exec(ref) ?? [];
    if (!providerName || !name) {
      throw new Refusal(
        'invalid',
        `The model "${ref}" must be written as provider/model, such as "playbook/echo".`,
      );
    }
    if (providerName === 'playbook') {
      const playbook = playbooks.get(name);
      if (playbook) return createPlaybookModel(ref, playbook);
      const known = [...playbooks.keys()].join(', ');
      throw new Refusal('invalid', `There is no playbook named "${name}". The playbooks are: ${known}.`);
    }
    const provider = providers.get(providerName);
    if (provider && table) {
      const source = { ...createSource(providerName, name, provider), providerNames: [...providers.keys()] };
      return createProviderModel(table, source, provider, config);
    }
    const vendor = VENDOR_NAMES.find((vendorName) => vendorName === providerName);
    const fix = vendor
      ? `Set ${VENDORS[vendor].keyEnvs[0]}`
      : `Add [providers.${providerName}] to the config`;
    const known = [...providers.keys(), 'playbook'].join(', ');
    throw new Refusal(
      'invalid',
      `There is no provider named "${providerName}". ${fix}, or use one of: ${known}.`,
    );
  }

  return {
    resolve(ref) {
      if (cache.size > MAX_CACHED_MODELS) cache.clear();
      return cache.getOrInsertComputed(ref, createModel);
    },
  };
}
