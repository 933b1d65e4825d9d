import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { mergeTextEvents } from '../../../runtime/models/merge-events.ts';
import {
  assistantMessage,
  buildNextStep,
  formatChunk,
  toolMessage,
  startProvider,
  startRawProvider,
  SHELL_TOOL,
  userMessage,
  VARIANTS,
} from './fixtures.ts';

describe.each(Object.keys(VARIANTS))('%s', (kind) => {
  test('a reply includes its streamed text, its tool calls and non-overlapping usage counts', async () => {
    const text = 'One "two" \\ three 🎭\n\nfour five';
    const calls = [1, 2].map((n) => ({ name: 'shell', args: { command: `echo ${n}` } }));
    const { server, call } = await startProvider(kind, {
      text,
      calls,
      usage: { input: 10, output: 5, cacheRead: 90 },
    });
    const streamed = { text: '', arguments: '' };
    const outcome = await call({ onDelta: (part, delta) => (streamed[part] += delta) });
    // These two return an id or a signature with each call.
    if (kind === 'google' || kind === 'responses') delete outcome.message.echo;
    expect(outcome).toEqual({
      kind: 'replied',
      message: assistantMessage(
        text,
        ...calls.map(({ name, args }) => ({ id: expect.any(String), name, input: JSON.stringify(args) })),
      ),
      usage: { inputTokens: 10, outputTokens: 5, cacheReadTokens: 90, cacheWriteTokens: 0 },
      ending: 'complete',
    });
    expect(streamed).toEqual({ text, arguments: calls.map(({ args }) => JSON.stringify(args)).join('') });
    expect(server.requests).toMatchObject([{ model: 'small', system: 'Be brief.', tools: ['shell'] }]);
  });

  test('a truncated reply ends as output_limit and keeps its partial tool call', async () => {
    const { call } = await startProvider(kind, {
      calls: [{ name: 'shell', args: '{"comm' }],
      truncated: true,
    });
    // Gemini sends a call whole or not at all.
    const calls = kind === 'google' ? [] : [{ name: 'shell', input: '{"comm' }];
    expect(await call()).toMatchObject({ ending: 'output_limit', message: { calls } });
  });

  test.each([
    ['tools', [SHELL_TOOL]],
    ['no tools', []],
  ])('a malformed transcript is normalised into a valid request, with %s', async (_, tools) => {
    const { server, call } = await startProvider(kind, { text: 'Fine.' });
    const foreignId = `functions.shell:${'0'.repeat(60)}`;
    const messages = [
      userMessage(''),
      assistantMessage(' \n'),
      userMessage('half a pair: \ud83c', 'operator'),
      assistantMessage(
        '',
        { id: foreignId, name: 'made.up', input: '{"comm' },
        { id: 'b', name: 'shell', input: '[]' },
      ),
      toolMessage('b', '', true),
      toolMessage(foreignId, 'No such tool.', true),
      userMessage('first', 'operator'),
      userMessage('second', 'child'),
      assistantMessage('So.'),
    ];
    const outcome = await call({ messages, tools, system: ' ' });
    expect(server.rejected).toEqual([]);
    expect(outcome.kind).toBe('replied');
    // OpenAI's package marks a tool's error by wrapping it.
    const error =
      VARIANTS[kind].kind === 'openai' && tools.length > 0 ? '{"error":"No such tool."}' : 'No such tool.';
    expect(server.requests[0].messages.map(({ text }) => text).join('|')).toContain(
      `${error}|first|second|So.`,
    );
  });

  test.skipIf(kind === 'google')(
    'the server rejects a call without a result, and a union as a tool schema',
    async () => {
      const { server, call } = await startProvider(kind, { text: 'Fine.' });
      const messages = [
        userMessage('Go'),
        assistantMessage('', { id: 'a', name: 'shell', input: '{}' }),
        userMessage('Stop'),
      ];
      expect(await call({ messages })).toMatchObject({
        failure: { exitClass: 'api_error', retryable: false },
      });
      await call({
        tools: [{ ...SHELL_TOOL, inputSchema: { type: 'object', anyOf: [{ required: ['a'] }] } }],
      });
      expect(server.rejected).toEqual([
        expect.stringMatching(/tool_(call_ids|use)/),
        expect.stringContaining('anyOf'),
      ]);
    },
  );

  test('an abort in mid-stream closes the connection and keeps the usage reported so far', async () => {
    const { server, call } = await startProvider(kind, {
      text: 'Thinking',
      hang: true,
      usage: { input: 70, output: 9 },
    });
    const controller = new AbortController();
    expect(await call({ signal: controller.signal, onDelta: () => controller.abort() })).toEqual({
      kind: 'aborted',
      ...(kind === 'anthropic' || kind === 'google'
        ? { usage: expect.objectContaining({ inputTokens: 70 }), isUsagePartial: true }
        : { usage: null }),
    });
    await expect.poll(() => server.open).toBe(0);
  });

  test('an abort before the first byte closes the connection', async () => {
    const controller = new AbortController();
    const { server, call } = await startProvider(kind, () => new Promise(() => controller.abort()));
    expect(await call({ signal: controller.signal })).toEqual({ kind: 'aborted', usage: null });
    await expect.poll(() => server.open).toBe(0);
  });

  test('a call that is aborted immediately is never sent', async () => {
    const { server, call } = await startProvider(kind, { text: 'Fine.' });
    const controller = new AbortController();
    const outcome = call({ signal: controller.signal });
    controller.abort();
    expect((await outcome).kind).toBe('aborted');
    await call();
    expect(server.requests).toHaveLength(1);
  });

  test.each([
    ['is idle', { text: 'Well', hang: true }, /no data was received for 0.5 s/],
    ['ends without a finish', { text: 'Well', cut: true }, /ended/],
    ['carries an error', { text: 'Well', error: 'Overloaded' }, /Overloaded/],
    ['opens with an error', { error: 'Overloaded' }, /Overloaded/],
  ])('a stream that %s is a retryable failure', async (_, reply, message) => {
    const { server, call } = await startProvider(kind, reply);
    expect(await call({ idleMs: reply.hang ? 500 : 60_000 })).toMatchObject({
      kind: 'failed',
      accepted: true,
      failure: { retryable: true, exitClass: 'api_error', message: expect.stringMatching(message) },
    });
    await expect.poll(() => server.open).toBe(0);
  });

  test('a wrong key is an access error that names the variable and not the key', async () => {
    const { call } = await startProvider(kind, {});
    vi.stubEnv('MODEL_KEY', 'sk-wrong-secret');
    const { failure } = await call();
    expect(failure).toMatchObject({ exitClass: 'model_access_error', retryable: false });
    expect(failure.message).toContain('MODEL_KEY');
    expect(failure.message).not.toContain('wrong-secret');
  });
});

test.each([
  [429, 'Rate limit reached', 'api_error', true],
  [500, 'Oops', 'api_error', true],
  [529, 'Overloaded', 'api_error', true],
  [400, 'Bad parameter', 'api_error', false],
  [400, 'prompt is too long: 210000 tokens > 200000 maximum', 'context_overflow', false],
  [400, "This model's maximum context length is 8192 tokens", 'context_overflow', false],
  [400, 'the request exceeds the available context size', 'context_overflow', false],
  [400, 'Your credit balance is too low', 'model_access_error', false],
  [429, 'insufficient_quota', 'model_access_error', false],
  [404, 'No such model', 'model_access_error', false],
])('%i "%s" is %s (retryable: %s)', async (status, error, exitClass, retryable) => {
  const { call } = await startProvider('openai-compatible', { status, error });
  expect(await call()).toMatchObject({
    accepted: false,
    failure: { exitClass, retryable, message: expect.stringContaining(error) },
  });
});

test('Retry-After is read as seconds, as a date and as milliseconds', async () => {
  let headers;
  const { call } = await startProvider('anthropic', () => ({ status: 429, headers }));
  const getRetryAfterMs = async (given) => ((headers = given), (await call()).failure.retryAfterMs);
  expect(await getRetryAfterMs({ 'retry-after': '7' })).toBe(7000);
  expect(await getRetryAfterMs({ 'retry-after': '7', 'retry-after-ms': '6500' })).toBe(6500);
  expect(
    await getRetryAfterMs({ 'retry-after': new Date(Date.now() + 3_600_000).toUTCString() }),
  ).toBeCloseTo(3_600_000, -5);
  expect(await getRetryAfterMs({ 'retry-after': new Date(0).toUTCString() })).toBe(0);
  expect(await getRetryAfterMs({ 'retry-after': 'soon' })).toBeUndefined();
});

test('a key that is not set fails the call before anything is sent', async () => {
  const { server, call } = await startProvider('openai', {});
  vi.stubEnv('MODEL_KEY', undefined);
  expect((await call()).failure).toMatchObject({
    retryable: false,
    message: expect.stringContaining('MODEL_KEY is not set'),
  });
  expect([...server.requests, ...server.rejected]).toEqual([]);
});

test('a dropped connection is a retryable failure, which may be billed once the request is sent', async () => {
  const early = await startRawProvider('openai', (request) => request.socket.destroy());
  expect(await early.call()).toMatchObject({ accepted: true, failure: { retryable: true } });
  await new Promise((closed) => early.server.close(closed));
  expect(await early.call()).toMatchObject({
    accepted: false,
    failure: { retryable: true, message: expect.stringContaining('ECONNREFUSED') },
  });
  const late = await startRawProvider('openai', (_, response) =>
    response.write(formatChunk({ content: 'So' }), () => response.destroy()),
  );
  expect(await late.call()).toMatchObject({ accepted: true, failure: { retryable: true } });
});

test('an HTML response fails with a hint about base_url', async () => {
  const { call } = await startRawProvider('openai', (_, response) =>
    response.setHeader('content-type', 'text/html').end('<p>Hi'),
  );
  expect((await call()).failure).toMatchObject({
    retryable: false,
    message: expect.stringContaining('base_url'),
  });
});

test('calls share a connection, and usage that was never reported is null', async () => {
  const { server, call } = await startRawProvider('openai-compatible', (_, response) =>
    response.end(formatChunk({ content: 'Hi' }, 'stop')),
  );
  let connections = 0;
  server.on('connection', () => connections++);
  for (let n = 0; n < 3; n++) expect(await call()).toMatchObject({ kind: 'replied', usage: null });
  expect(connections).toBe(1);
});

test.each([
  ['anthropic', /"thinking":"Hmm"/],
  ['openai-compatible', /"reasoning_content":"Hmm"/],
  ['responses', /"encrypted_content":"\w+=*","summary":\[\{"type":"summary_text","text":"Hmm"/],
  ['google', /"text":"Hmm","thought":true.*"thoughtSignature":"c2lnbmVk/],
])('reasoning from %s is resent only to the model that produced it', async (kind, pattern) => {
  const { server, call } = await startProvider(kind, { reasoning: 'Hmm', calls: [{ name: 'shell' }] });
  const { message } = await call();
  expect([message.reasoning, JSON.stringify(message).match(/Hmm/g)]).toEqual(['Hmm', ['Hmm']]);
  const messages = buildNextStep(message);
  await call({ messages });
  await call({ messages, model: 'other' });
  expect(server.rejected).toEqual([]);
  expect(server.requests.map(({ body }) => pattern.test(JSON.stringify(body)))).toEqual([false, true, false]);
});

test("Anthropic's prompt cache is on, and thinking survives a compaction", async () => {
  const { server, call } = await startProvider('anthropic', {
    text: 'Hi',
    usage: { input: 1, output: 1, cacheWrite: 50 },
  });
  expect((await call({ model: 'claude-sonnet-5-5' })).usage.cacheWriteTokens).toBe(50);
  expect(server.requests[0].body).toMatchObject({
    cache_control: { type: 'ephemeral' },
    thinking: { block_binding: { prefix_mismatch_behavior: 'drop_block' } },
  });
});

test.each(['gpt-5.4', 'gpt-5.6-terra'])('%s gets the parameters that it requires', async (model) => {
  const { call } = await startProvider('openai', { text: 'Hi' });
  expect(await call({ model })).toMatchObject({ kind: 'replied' });
});

test('merging events preserves their deltas, wherever the stream is split', async () => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom('"}', '\\', '\n\n', '"delta":{"content":"'),
  );
  const deltas = fc.array(fc.oneof(fc.record({ content: text }), fc.record({ reasoning: text })), {
    size: 'medium',
  });
  const parseDeltas = (stream) =>
    stream
      .split('\n\n')
      .slice(0, -1)
      .map((event) => JSON.parse(event.slice('data: '.length)).choices[0].delta)
      .flatMap(({ content, reasoning }) => content?.split('') ?? { reasoning });
  await fc.assert(
    fc.property(deltas, fc.nat(), (all, seed) => {
      const stream = all.map((delta) => formatChunk(delta)).join('');
      const offset = seed % (stream.length + 1);
      expect(
        parseDeltas(mergeTextEvents(stream.slice(0, offset)) + mergeTextEvents(stream.slice(offset))),
      ).toEqual(parseDeltas(stream));
    }),
    { seed: 1 },
  );
  const formatTextChunks = (...all) => all.map((content) => formatChunk({ content })).join('');
  expect(mergeTextEvents(formatTextChunks('a', 'b', 'c', 'd'))).toBe(formatTextChunks('a', 'bcd'));
});
