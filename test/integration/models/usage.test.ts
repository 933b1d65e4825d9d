import { describe, expect, test } from 'vitest';
import { createChatEvent, startProvider, VARIANTS } from './fixtures.ts';

describe.each(Object.keys(VARIANTS))('%s', (variant) => {
  test('hidden reasoning is counted as output', async () => {
    const { call } = await startProvider(variant, {
      text: 'Yes.',
      usage: { input: 500, output: 26, hidden: 4000 },
    });
    const { usage, isUsagePartial } = await call();
    expect([usage.inputTokens, usage.outputTokens, isUsagePartial]).toEqual([500, 4026, undefined]);
  });

  test('usage that is absent or all zeros is null', async () => {
    const { call } = await startProvider(variant, { text: 'Yes.', usage: null });
    expect(await call()).toMatchObject({ ending: 'complete', usage: null });
  });

  test('all output that was streamed before a lost connection is reported', async () => {
    const args = { command: 'ls' };
    const { call } = await startProvider(variant, {
      reasoning: 'Hmm',
      text: 'So',
      calls: [{ name: 'shell', args }],
      destroy: true,
    });
    const streamed = { text: '', reasoning: '', arguments: '' };
    const outcome = await call({ onDelta: (kind, delta) => (streamed[kind] += delta) });
    expect(outcome).toMatchObject({ kind: 'failed', accepted: true, failure: { retryable: true } });
    expect(outcome.usage === null || outcome.isUsagePartial).toBe(true);
    expect(streamed).toEqual({ reasoning: 'Hmm', text: 'So', arguments: JSON.stringify(args) });
  });
});

test('reasoning whose text is hidden is reported by an empty delta', async () => {
  const { call } = await startProvider('responses', {
    usage: { input: 5, output: 0, hidden: 900 },
    cut: true,
  });
  const deltas = [];
  await call({ onDelta: (...delta) => deltas.push(delta) });
  expect(deltas).toEqual([['reasoning', '']]);
});

test('a request that times out without a status may be billed', async () => {
  const { call } = await startProvider('openai', () => new Promise(() => {}));
  expect(await call({ idleMs: 1000 })).toMatchObject({ kind: 'failed', accepted: true });
});

const COUNTS = { prompt_tokens: 40, completion_tokens: 9, total_tokens: 49 };

test.each([
  [{ cost: 0.25 }, 0.25],
  [{ cost: 0.25, cost_details: { upstream_inference_cost: 0.25 } }, 0.25],
  [{ cost: 0.25, is_byok: true, cost_details: { upstream_inference_cost: 5 } }, 5.25],
  [{ cost_in_usd_ticks: 2_500_000_000 }, 0.25],
  [{ cost: -1 }, undefined],
])("the provider's cost figure %j is %s dollars", async (fields, usd) => {
  const events = [
    createChatEvent({ content: 'Hi' }, 'stop'),
    { choices: [], usage: { ...COUNTS, ...fields } },
  ];
  const { call } = await startProvider('openai-compatible', { events });
  expect((await call()).costUsd).toBe(usd);
});

const openCall = (id, name, input = '') => ({ id, type: 'function', function: { name, arguments: input } });
const continueCall = (input) => ({ function: { arguments: input } });

describe.each(['openai', 'openai-compatible'])('%s', (variant) => {
  test('usage inside the choice is read', async () => {
    const events = [
      createChatEvent({ content: 'Hi' }),
      createChatEvent({}, 'stop', { usage: { ...COUNTS, cached_tokens: 30 } }),
    ];
    const { call } = await startProvider(variant, { events });
    expect((await call()).usage).toEqual({
      inputTokens: 10,
      outputTokens: 9,
      cacheReadTokens: 30,
      cacheWriteTokens: 0,
    });
  });

  test('a refusal fails with its text and its usage', async () => {
    const events = [
      createChatEvent({ refusal: 'Not that.' }),
      createChatEvent({}, 'stop'),
      { choices: [], usage: COUNTS },
    ];
    const { call } = await startProvider(variant, { events });
    expect(await call()).toMatchObject({
      usage: { outputTokens: 9 },
      failure: { retryable: false, message: 'test/small declined to answer (refusal): Not that.' },
    });
  });

  const [first, second] = [openCall('a', 'read'), openCall('b', 'list')];
  test.each([
    [
      'concurrently',
      [
        [first, second],
        [continueCall('{"x":'), continueCall('{"y":')],
        [continueCall('1}'), continueCall('2}')],
      ],
    ],
    ['in order', [[first, second], [continueCall('{"x":')], [continueCall('1}')], [continueCall('{"y":2}')]]],
    ['one after the other', [[first], [continueCall('{"x":1}')], [second], [continueCall('{"y":2}')]]],
    ['whole', [[openCall('a', 'read', '{"x":1}')], [openCall('b', 'list', '{"y":2}')]]],
    [
      'with an index and a blank name',
      [
        [{ ...first, index: 0 }],
        [{ index: 0, function: { name: '', arguments: '{"x":1}' } }],
        [{ ...openCall('b', 'list', '{"y":2}'), index: 1 }],
      ],
    ],
  ])('parallel calls that are streamed %s keep their arguments', async (_, deltas) => {
    const events = [
      ...deltas.map((tool_calls) => createChatEvent({ tool_calls })),
      createChatEvent({}, 'tool_calls'),
    ];
    const { call } = await startProvider(variant, { events });
    expect((await call()).message.calls).toEqual([
      { id: 'a', name: 'read', input: '{"x":1}' },
      { id: 'b', name: 'list', input: '{"y":2}' },
    ]);
  });
});
