import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4StreamResult,
} from '@ai-sdk/provider';
import { getSourceKey, type ProviderKind, type ProviderSource } from '../config.ts';
import type { HttpExchange } from '../http-exchange.ts';
import type { ProviderAdapter } from './adapter.ts';

/** A provider's package is loaded by its first call. */
const IMPORTS: Record<ProviderKind, () => Promise<{ adapter: ProviderAdapter }>> = {
  anthropic: () => import('./anthropic.ts'),
  openai: () => import('./openai.ts'),
  google: () => import('./google.ts'),
  'openai-compatible': () => import('./openai-compatible.ts'),
};
const adapters = new Map<ProviderKind, Promise<ProviderAdapter>>();

export const loadAdapter = (kind: ProviderKind): Promise<ProviderAdapter> =>
  adapters.getOrInsertComputed(kind, async () => (await IMPORTS[kind]()).adapter);

const MAX_CACHED_CLIENTS = 1000;
const clients = new Map<string, LanguageModelV4>();

/** Clients are shared, and the abort signal is the only per-call value that they pass to `fetch`. */
const exchanges = new WeakMap<AbortSignal, HttpExchange>();

const fetch: typeof globalThis.fetch = (url, init) => {
  const exchange = init?.signal && exchanges.get(init.signal);
  return exchange
    ? exchange.send(String(url), init)
    : Promise.reject(new Error('init.signal has no exchange'));
};

/** Starts a call through the adapter's provider package, over the given exchange. */
export function openStream(
  adapter: ProviderAdapter,
  source: ProviderSource,
  exchange: HttpExchange,
  options: LanguageModelV4CallOptions,
): PromiseLike<LanguageModelV4StreamResult> {
  if (clients.size > MAX_CACHED_CLIENTS) clients.clear();
  const client = clients.getOrInsertComputed(getSourceKey(source), () =>
    // The exchange adds the real key, so that no cached client holds one.
    adapter.createModel({ baseURL: source.baseUrl, fetch, apiKey: 'unused' }, source),
  );
  const { signal: abortSignal } = new AbortController();
  exchanges.set(abortSignal, exchange);
  return client.doStream({ ...options, abortSignal });
}
