import { expect, test } from 'vitest';
import { createChatEvent, formatChunk, startProvider, startRawProvider, VARIANTS } from './fixtures.ts';

const variants = Object.keys(VARIANTS);

test.each(variants)(
  '%s: a reply is complete only if it contains an answer and was not truncated',
  async (variant) => {
    const replies = [
      [{ text: 'Done.' }, 'complete'],
      [{ text: 'The first ha', truncated: true }, 'output_limit'],
      [{ reasoning: 'Hmm' }, 'output_limit'],
      [{ text: '<think>Hmm</think>\n' }, 'output_limit'],
      [{ text: ' \n' }, 'empty'],
      [{}, 'empty'],
    ];
    const { server, call } = await startProvider(variant, () => replies[server.requests.length - 1][0]);
    for (const [, ending] of replies) expect(await call()).toMatchObject({ kind: 'replied', ending });
  },
);

test.each([
  ['openai-compatible', 'insufficient_system_resource', 'api_error', true],
  ['openai-compatible', 'abort', 'api_error', true],
  ['openai-compatible', 'error', 'api_error', true],
  ['openai-compatible', 'tool_calls', 'api_error', true],
  ['openai-compatible', 'function_call_filter: MALFORMED_FUNCTION_CALL', 'api_error', true],
  ['openai-compatible', 'model_length', 'context_overflow', false],
  ['openai-compatible', 'unheard_of', 'api_error', false],
  ['openai', 'content_filter', 'api_error', false],
  ['anthropic', 'model_context_window_exceeded', 'context_overflow', false],
  ['anthropic', 'refusal', 'api_error', false],
  ['responses', 'content_filter', 'api_error', false],
  ['responses', 'unheard_of', 'api_error', false],
  ['google', 'MALFORMED_FUNCTION_CALL', 'api_error', true],
  ['google', 'RECITATION', 'api_error', false],
  ['google', 'OTHER', 'api_error', false],
])(
  '%s: the finish reason %s fails as %s (retryable: %s), with its usage',
  async (variant, finish, exitClass, retryable) => {
    const { call } = await startProvider(variant, { text: 'Well', finish, usage: { input: 7, output: 3 } });
    expect(await call()).toMatchObject({
      kind: 'failed',
      accepted: true,
      usage: { inputTokens: 7, outputTokens: 3 },
      failure: { exitClass, retryable, message: expect.stringContaining(finish) },
    });
  },
);

test('a suspended turn is paused', async () => {
  const { call } = await startProvider('anthropic', { text: 'Searching', finish: 'pause_turn' });
  expect(await call()).toMatchObject({ ending: 'paused', message: { text: 'Searching' } });
});

test("a router's stop does not hide its upstream provider's failure", async () => {
  const events = [
    createChatEvent({ content: 'So' }, 'stop', { native_finish_reason: 'MALFORMED_FUNCTION_CALL' }),
  ];
  const { call } = await startProvider('openai-compatible', { events });
  expect(await call()).toMatchObject({ failure: { retryable: true } });
});

test("Gemini's continuation token starts no request that was not reserved", async () => {
  const candidate = {
    content: { parts: [{ text: 'So' }] },
    finishReason: 'CONTINUATION',
    continuationToken: 'next',
  };
  const { server, call } = await startProvider('google', { events: [{ candidates: [candidate] }] });
  expect([(await call()).ending, server.requests.length]).toEqual(['output_limit', 1]);
});

test('a tool call that reaches the output limit is truncated, regardless of the finish reason', async () => {
  const reply = { calls: [{ name: 'shell', args: '{"comm' }], usage: { input: 5, output: 100 } };
  const { call } = await startProvider('openai-compatible', reply);
  expect((await call({ maxOutputTokens: 100 })).ending).toBe('output_limit');
  expect((await call({ maxOutputTokens: 200 })).ending).toBe('complete');
});

test.each(['anthropic', 'openai-compatible', 'responses'])(
  '%s: a call truncated before its arguments is not a call without arguments',
  async (variant) => {
    const { call } = await startProvider(variant, { calls: [{ name: 'shell', args: '' }], truncated: true });
    expect((await call()).message.calls).toMatchObject([{ input: '{' }]);
  },
);

test.each([
  ['text', formatChunk({ content: 'again and '.repeat(100) })],
  ['reasoning', formatChunk({ reasoning_content: 'again and '.repeat(1000) })],
  ['comments', ': keep-alive\n\n'.repeat(1000)],
  ['one line', 'x'.repeat(10_000)],
])('an infinite stream of %s is aborted at the output limit', async (_, piece) => {
  const { call } = await startRawProvider('openai-compatible', (_request, response) => {
    const write = () => response.destroyed || response.write(piece, () => setImmediate(write));
    write();
  });
  let streamed = 0;
  expect(await call({ onDelta: (_kind, delta) => (streamed += delta.length) })).toMatchObject({
    accepted: true,
    failure: { message: expect.stringContaining('limit of 100 output tokens') },
  });
  expect(streamed).toBeLessThan(4_000_000);
});

test('reasoning that a provider does not count against the output limit is accepted', async () => {
  const { call } = await startProvider('openai-compatible', {
    reasoning: 'think '.repeat(50_000),
    text: 'Yes.',
  });
  expect((await call({ maxOutputTokens: 100 })).ending).toBe('complete');
});
