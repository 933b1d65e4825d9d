import { expect, test } from 'vitest';
import { assistantMessage, createChatEvent, toolMessage, startProvider, userMessage } from './fixtures.ts';

const createRouterError = (code, message) => ({
  error: {
    code,
    message: 'Provider returned error',
    metadata: { raw: JSON.stringify({ error: { message } }) },
  },
});
const formatTokenRateError = (requested) =>
  `Request too large for model \`small\` on tokens per minute (TPM): Limit 6000, Requested ${requested}, please reduce your message size and try again.`;

test.each([
  'Please reduce the length of the messages or completion.',
  'Invalid request: Your request exceeded model token limit: 262144',
  'Prompt exceeds max length',
  'Range of input length should be [1, 30720]',
  'The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).',
])('"%s" is a context overflow, also when a router quotes it', async (error) => {
  const replies = [
    { status: 400, error },
    { status: 400, body: createRouterError(400, error) },
    { events: [createRouterError(400, error)] },
  ];
  const { call } = await startProvider('openai-compatible', () => replies.shift());
  while (replies.length > 0) {
    expect((await call()).failure).toMatchObject({
      exitClass: 'context_overflow',
      message: expect.stringContaining(error),
    });
  }
});

const retryInfo = {
  error: { code: 429, message: 'You exceeded your quota.', details: [{ retryDelay: '34s' }] },
};

test.each([
  ['google', { status: 429, body: retryInfo }, { rateLimited: true, retryAfterMs: 34_000 }],
  ['openai-compatible', { status: 429, body: [retryInfo] }, { rateLimited: true, retryAfterMs: 34_000 }],
  [
    'openai',
    { status: 429, error: 'Please try again in 1m4.5s.' },
    { rateLimited: true, retryAfterMs: 64_500 },
  ],
  ['openai-compatible', { status: 413, error: formatTokenRateError(5000) }, { rateLimited: true }],
  ['openai-compatible', { status: 413, error: formatTokenRateError(9000) }, { rateLimited: false }],
  [
    'openai-compatible',
    { events: [{ ...createChatEvent({}, 'error'), ...createRouterError(429, 'Slow down') }] },
    { rateLimited: true },
  ],
])('%s: a rate limit is retryable, with its retry delay (%#)', async (variant, reply, expected) => {
  const { call } = await startProvider(variant, reply);
  expect((await call()).failure).toMatchObject({ exitClass: 'api_error', retryable: true, ...expected });
});

test("Gemini's 400 for a wrong key is an access error", async () => {
  const { call } = await startProvider('google', {
    status: 400,
    error: 'API key not valid. Please pass a valid API key.',
  });
  expect((await call()).failure.exitClass).toBe('model_access_error');
});

test.each([
  [
    'max_tokens is too large: 32000. This model supports at most 16384 completion tokens.',
    [32_000, 16_384, 16_384],
  ],
  ['Invalid max_tokens value, the valid range of max_tokens is [1, 8000]', [32_000, 8000, 8000]],
  [
    'maxOutputTokens is 32000 but the supported range is from 1 (inclusive) to 8193 (exclusive).',
    [32_000, 8192, 8192],
  ],
  ['max_completion_tokens is limited for this model', [32_000, 8192, 8192]],
  [
    'The maximum context length is 40000 tokens. You requested 9000 of input, 32000 in the output.',
    [32_000, 8192, 32_000, 8192],
  ],
  [formatTokenRateError(33_000), [32_000, 5000, 32_000, 5000]],
])('after "%s" the output limit is lowered, and only a maximum is cached', async (error, limits) => {
  const { server, call } = await startProvider('openai-compatible', ({ maxOutputTokens }) =>
    maxOutputTokens > limits[1] ? { status: 400, error } : { text: 'Hi' },
  );
  for (let count = 0; count < 2; count++)
    expect((await call({ maxOutputTokens: 32_000 })).ending).toBe('complete');
  expect(server.requests.map(({ maxOutputTokens }) => maxOutputTokens)).toEqual(limits);
});

test('a call fails if every lower output limit is also rejected', async () => {
  const { server, call } = await startProvider('openai', { status: 400, error: 'max_tokens is too large' });
  expect((await call({ maxOutputTokens: 32_000 })).failure.retryable).toBe(false);
  expect(server.requests).toHaveLength(3);
});

const steeredMessages = [
  userMessage('Go'),
  assistantMessage('', { id: 'call_1', name: 'shell', input: '{}' }),
  toolMessage('call_1', 'ok'),
  userMessage('Stop', 'operator'),
];

test('Mistral accepts a steer that follows a tool result', async () => {
  const { server, call } = await startProvider('openai-compatible', { text: 'Stopped.' });
  expect((await call({ model: 'mistral-large', messages: steeredMessages })).ending).toBe('complete');
  expect([server.rejected, server.requests[0].messages.at(-1).text]).toEqual([[], 'Stop']);
});

test("Mistral's role order and call id format are inferred from a deployment's errors", async () => {
  const { server, call } = await startProvider('openai-compatible', ({ messages }) => {
    if (messages.at(-2).role === 'tool')
      return { status: 400, error: "Unexpected role 'user' after role 'tool'" };
    const id = messages[2].callId;
    if (/^[a-z\d]{9}$/i.test(id)) return { text: 'Stopped.' };
    return { status: 400, error: `Tool call id was ${id} but must be a-z, A-Z, 0-9, with a length of 9.` };
  });
  for (let count = 0; count < 2; count++)
    expect((await call({ messages: steeredMessages })).ending).toBe('complete');
  expect(server.requests).toHaveLength(4);
});

test('a request is resent without reasoning summaries if the organisation may not use them', async () => {
  const error = 'Your organization must be verified to generate reasoning summaries.';
  const { server, call } = await startProvider('responses', ({ body }) =>
    body.reasoning?.summary ? { status: 400, error } : { text: 'Hi' },
  );
  expect([(await call({ model: 'gpt-5.4' })).ending, server.requests.length]).toEqual(['complete', 2]);
});
