import { calcPrice } from '@pydantic/genai-prices';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Config } from '../../../runtime/config/schema.ts';
import { loadCatalog, VENDORS } from '../../../runtime/models/catalog.ts';

const createCompatibleProvider = (base_url, models = {}) => ({ kind: 'openai-compatible', base_url, models });
const catalog = await loadCatalog(
  Config.parse({
    providers: {
      anthropic: { kind: 'anthropic' },
      openai: { kind: 'openai' },
      google: { kind: 'google' },
      regional: { kind: 'openai', base_url: 'https://eu.api.openai.com/v1' },
      proxied: { kind: 'openai', base_url: 'https://proxy.example/v1' },
      chat: { kind: 'openai', api: 'chat' },
      gateway: { kind: 'anthropic', base_url: 'http://127.0.0.1:1/v1' },
      router: createCompatibleProvider('https://openrouter.ai/api/v1'),
      deepseek: createCompatibleProvider('https://api.deepseek.com'),
      lookalike: createCompatibleProvider('https://api.openai.com.example/v1'),
      local: createCompatibleProvider('http://127.0.0.1:1/v1', {
        small: { context_window: 32_000, max_output_tokens: 1000, usd_per_mtok_in: 3, usd_per_mtok_out: 15 },
        cached: { usd_per_mtok_in: 3, usd_per_mtok_out: 15, usd_per_mtok_cache_read: 0.3 },
      }),
    },
    playbooks: {
      expensive: {
        usd_per_mtok_in: 1,
        max_output_tokens: 10,
        steps: [{ usage: { input_tokens: 1e6, output_tokens: 0 } }],
      },
    },
  }),
);
const createUsage = (inputTokens, outputTokens = 0, cacheReadTokens = 0, cacheWriteTokens = 0) => ({
  inputTokens,
  outputTokens,
  cacheReadTokens,
  cacheWriteTokens,
});
const count = fc.nat(200_000);
const usages = fc.tuple(count, fc.nat(1000), count, count).map((counts) => createUsage(...counts));
const countPromptTokens = (usage) => usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;

test.each(Object.entries(VENDORS))(
  "%s's default model has a price and a context window",
  (name, { model }) => {
    const found = catalog.resolve(`${name}/${model}`);
    expect(found.getCost(createUsage(1000, 1000))).toBeGreaterThan(0);
    expect(found.contextWindow).toBeGreaterThan(100_000);
  },
);

test.each(['anthropic/claude-sonnet-4-5', 'anthropic/claude-opus-4-6', 'openai/gpt-5.4', 'openai/gpt-5-pro'])(
  'the cost of %s matches the price table, including tiers and cache prices',
  async (ref) => {
    const [providerId, id] = ref.split('/');
    const expectTablePrice = (usage) => {
      const counts = {
        input_tokens: countPromptTokens(usage),
        cache_read_tokens: usage.cacheReadTokens,
        cache_write_tokens: usage.cacheWriteTokens,
        output_tokens: usage.outputTokens,
      };
      expect(catalog.resolve(ref).getCost(usage)).toBeCloseTo(
        calcPrice(counts, id, { providerId }).total_price,
        9,
      );
    };
    await fc.assert(fc.property(usages, expectTablePrice), {
      seed: 1,
      examples: [[createUsage(200_000)], [createUsage(272_000)]],
    });
  },
);

test.each(['anthropic/claude-sonnet-4-5', 'openai/gpt-5.6-sol', 'deepseek/deepseek-chat', 'local/cached'])(
  'no call to %s costs more than its worst case',
  async (ref) => {
    const model = catalog.resolve(ref);
    const isBounded = (usage, extraTokens) =>
      model.getCost({ ...usage, outputTokens: model.maxOutputTokens }) <=
      model.getMaxCost(countPromptTokens(usage) + extraTokens);
    await fc.assert(fc.property(usages, count, isBounded), {
      seed: 1,
      examples: [[createUsage(0, 0, 0, 300_000), 0]],
    });
  },
);

test.each(['local/gpt-5.4', 'gateway/unheard-of', 'local/constructor'])('%s has no price', async (ref) => {
  const model = catalog.resolve(ref);
  expect([model.getCost(createUsage(1)), model.getMaxCost(1), model.contextWindow]).toEqual([
    null,
    null,
    null,
  ]);
});

test.each(['lookalike/gpt-5.4', 'openai/unheard-of', 'anthropic/claude-unheard-of-9'])(
  '%s is not in the price table, and is charged at the conservative rate',
  (ref) => {
    const model = catalog.resolve(ref);
    expect([model.isPriceEstimated, model.getCost(createUsage(1e6, 1e6)), model.contextWindow]).toEqual([
      true,
      90,
      null,
    ]);
    expect(model.getMaxCost(0, 1e6)).toBe(75);
  },
);

test.each([
  ...[
    'localhost',
    'ollama',
    'gpu.local',
    'host.docker.internal',
    '10.1.2.3',
    '172.20.0.1',
    '192.168.1.9',
    '100.100.1.1',
    '[::1]',
    '[fd00::1]',
    '[::ffff:127.0.0.1]',
  ].map((host) => [host, null]),
  ...['llm.example', 'localhost.example', '10.example', '172.32.0.1', '[2001:db8::1]'].map((host) => [
    host,
    3,
  ]),
])('an unpriced model at %s costs %s at the configured estimate', async (host, usd) => {
  const { resolve } = await loadCatalog(
    Config.parse({
      providers: { own: createCompatibleProvider(`http://${host}:8000/v1`) },
      limits: { unpriced_usd_per_mtok_in: 1, unpriced_usd_per_mtok_out: 2 },
    }),
  );
  expect(resolve('own/model').getCost(createUsage(1e6, 1e6))).toBe(usd);
  expect(resolve('own/model')).toMatchObject({ isPriceEstimated: usd !== null, isSelfHosted: true });
});

test.each([
  ['openai', 'responses'],
  ['regional', 'responses'],
  ['proxied', 'chat'],
  ['chat', 'chat'],
])('the provider %s uses the API %s', (provider, api) => {
  expect(catalog.resolve(`${provider}/gpt-5.4`).source.api).toBe(api);
});

test.each([
  ['anthropic/claude-sonnet-5-5', 32_000],
  ['openai/gpt-5.4', 32_000],
  ['local/unheard-of', 32_000],
  ['openai/gpt-4o', 16_384],
  ['openai/gpt-4-turbo', 4096],
  ['google/gemini-2.0-flash', 8192],
])('the default output limit of %s is %i', (ref, limit) => {
  expect(catalog.resolve(ref).maxOutputTokens).toBe(limit);
});

test('a known server, or a gateway to a vendor, is priced from the table', () => {
  const routed = catalog.resolve('router/openai/gpt-4o');
  expect(routed.source.model).toBe('openai/gpt-4o');
  expect(routed.getCost(createUsage(1e6))).toBe(2.5);
  expect(catalog.resolve('gateway/claude-sonnet-4-5').getCost(createUsage(100_000))).toBe(0.3);
});

test('the config sets the prices and limits of a model', () => {
  const small = catalog.resolve('local/small');
  expect(small).toMatchObject({ contextWindow: 32_000, maxOutputTokens: 1000, isPlaybook: false });
  expect(small.getCost(createUsage(1e6, 1e6, 1e6))).toBe(21);
  expect(catalog.resolve('local/cached').getCost(createUsage(0, 0, 1e6))).toBe(0.3);
});

test("a playbook is free unless it has a price, and its worst case covers its steps' usage", () => {
  expect(catalog.resolve('playbook/echo').getCost(createUsage(1e6, 1e6))).toBe(0);
  expect(catalog.resolve('playbook/expensive').getMaxCost(5)).toBe(1);
});

test.each([
  ['gpt-5.4', /provider\/model/],
  ['nowhere/x', /no provider named "nowhere"/],
  ['playbook/toString', /no playbook named "toString"/],
])('resolving %s throws with the cause', (ref, message) =>
  expect(() => catalog.resolve(ref)).toThrow(message),
);
