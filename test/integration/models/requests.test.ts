import { expect, test } from 'vitest';
import { GenerationConfig } from '../../../runtime/models/config.ts';
import { buildNextStep, createChatEvent, startProvider, SHELL_TOOL, userMessage } from './fixtures.ts';

async function captureRequest(variant, request) {
  const { server, call } = await startProvider(variant, { text: '{}' });
  expect(await call(request)).toMatchObject({ ending: 'complete' });
  expect(server.rejected).toEqual([]);
  return server.requests[0];
}

const high = { reasoning_effort: 'high' };

test.each([
  [
    'anthropic',
    'claude-sonnet-5-5',
    high,
    { output_config: { effort: 'high' }, thinking: { display: 'summarized' } },
  ],
  [
    'responses',
    'gpt-5.6-terra',
    high,
    { reasoning: { effort: 'high' }, store: false, tools: [{ name: 'shell' }] },
  ],
  ['responses', 'small', high, { reasoning: { effort: 'high' }, include: ['reasoning.encrypted_content'] }],
  ['openai', 'gpt-5.2', high, { reasoning_effort: 'high' }],
  ['openai-compatible', 'small', { ...high, temperature: 0 }, { reasoning_effort: 'high', temperature: 0 }],
  [
    'google',
    'gemini-4-hydrogen',
    high,
    { generationConfig: { thinkingConfig: { thinkingLevel: 'high', includeThoughts: true } } },
  ],
  [
    'anthropic',
    'small',
    { temperature: 0.5, provider_options: { top_k: 5, metadata: { userId: 'u' } } },
    { temperature: 0.5, top_k: 5, metadata: { user_id: 'u' } },
  ],
  [
    'responses',
    'small',
    { provider_options: { openai: { promptCacheKey: 'k' }, anthropic: { top_k: 5 } } },
    { prompt_cache_key: 'k' },
  ],
  [
    'google',
    'small',
    { provider_options: { generationConfig: { topK: 5 } } },
    { generationConfig: { topK: 5, maxOutputTokens: 100 } },
  ],
  [
    'openai-compatible',
    'small',
    { provider_options: { seed: 1, user: 'u', test: { seed: 2 }, other: { top_k: 5 } } },
    { seed: 2, user: 'u' },
  ],
])('%s sends %s the settings %j', async (variant, model, generation, expected) => {
  const { body } = await captureRequest(variant, {
    model,
    generation,
    source: { providerNames: ['test', 'other'] },
  });
  expect(body).toMatchObject(expected);
});

test.each([
  [high, 8000, 6000],
  [high, 1000, undefined],
  [{ provider_options: { thinking: { type: 'enabled', budget_tokens: 2000 } } }, 8000, 2000],
  [{ provider_options: { anthropic: { thinking: { type: 'enabled', budgetTokens: 50_000 } } } }, 1200, 1024],
])(
  'a thinking budget from %j stays within an output limit of %i',
  async (generation, maxOutputTokens, budget) => {
    const { body } = await captureRequest('anthropic', {
      model: 'claude-sonnet-4-5',
      generation,
      maxOutputTokens,
    });
    expect([body.max_tokens, body.thinking?.budget_tokens]).toEqual([maxOutputTokens, budget]);
  },
);

test('provider options cannot raise the output limit, and an invalid one fails without a retry', async () => {
  expect(() =>
    GenerationConfig.parse({ provider_options: { local: { max_completion_tokens: 1e6 } } }),
  ).toThrow(/max_output_tokens/);
  const { call } = await startProvider('anthropic', {});
  expect(await call({ generation: { provider_options: { effort: 'some' } } })).toMatchObject({
    accepted: false,
    failure: { retryable: false, message: expect.stringContaining('effort') },
  });
});

const loose = { type: 'object', properties: { score: { type: 'number' } } };
const strict = { ...loose, required: ['score'], additionalProperties: false };

test.each([
  ['anthropic', 'claude-sonnet-5-5', [SHELL_TOOL], strict, true],
  ['anthropic', 'claude-sonnet-5-5', [SHELL_TOOL], { type: 'object' }, false],
  ['anthropic', 'claude-3-haiku-20240307', [SHELL_TOOL], strict, false],
  ['responses', 'gpt-5.4', [SHELL_TOOL], strict, true],
  ['responses', 'gpt-5.4', [SHELL_TOOL], loose, true],
  ['responses', 'gpt-5.4', [SHELL_TOOL], { type: 'array', items: strict }, false],
  ['openai', 'gpt-4o', [SHELL_TOOL], loose, true],
  ['openai-compatible', 'small', [], strict, true],
  ['openai-compatible', 'small', [SHELL_TOOL], strict, false],
  ['google', 'gemini-4-hydrogen', [SHELL_TOOL], strict, true],
  ['google', 'gemini-2.5-pro', [SHELL_TOOL], strict, false],
  ['google', 'gemini-2.5-pro', [], strict, true],
])(
  '%s sends %s an output schema only where it can be enforced (%#)',
  async (variant, model, tools, outputSchema, isSent) => {
    const request = await captureRequest(variant, { model, tools, outputSchema });
    expect([request.outputSchema, request.tools]).toEqual([
      isSent ? outputSchema : undefined,
      tools.map(({ name }) => name),
    ]);
  },
);

test('a schema that the server rejects is omitted from later requests', async () => {
  const { server, call } = await startProvider('openai-compatible', ({ outputSchema }) =>
    outputSchema ? { status: 400, error: 'Unsupported.' } : { text: '{}' },
  );
  for (let count = 0; count < 2; count++)
    expect((await call({ tools: [], outputSchema: strict })).ending).toBe('complete');
  expect(server.requests.map(({ outputSchema }) => outputSchema)).toEqual([strict, undefined, undefined]);
});

const toolCalls = [{ index: 0, id: 'a', function: { name: 'shell', arguments: '{}' } }];

test('Claude through OpenRouter is resent its merged reasoning details, and uses the cache', async () => {
  const detail = (fields) => ({ type: 'reasoning.text', format: 'anthropic-claude-v1', index: 0, ...fields });
  const encrypted = { type: 'reasoning.encrypted', data: 'opaque', index: 1 };
  const events = [
    ...['Let me ', 'look.'].map((text) =>
      createChatEvent({ reasoning: text, reasoning_details: [detail({ text })] }),
    ),
    createChatEvent({ reasoning_details: [detail({ signature: 'signed' }), encrypted] }),
    createChatEvent({ tool_calls: toolCalls }, 'tool_calls'),
  ];
  const { server, call } = await startProvider('openai-compatible', { events });
  const model = 'anthropic/claude-sonnet-5.5';
  const { message } = await call({ model });
  expect(JSON.stringify(message).match(/Let me look/g)).toHaveLength(1);
  await call({ model, messages: buildNextStep(message) });

  const [system, , reply, toolResult] = server.requests[1].body.messages;
  expect(reply.reasoning_details).toEqual([detail({ text: 'Let me look.', signature: 'signed' }), encrypted]);
  expect(reply).not.toHaveProperty('reasoning_content');
  for (const { content } of [system, toolResult])
    expect(content.at(-1).cache_control).toEqual({ type: 'ephemeral' });
});

test('an empty reasoning_content is sent back', async () => {
  const events = [
    createChatEvent({ reasoning_content: '' }),
    createChatEvent({ tool_calls: toolCalls }, 'tool_calls'),
  ];
  const { server, call } = await startProvider('openai-compatible', { events });
  await call({ messages: buildNextStep((await call()).message) });
  expect(server.requests[1].body.messages[2].reasoning_content).toBe('');
});

test('reasoning that storage format 1 holds in the echo is sent back', async () => {
  const echo = { model: 'test/small', reasoning: [{ type: 'reasoning', text: 'Hmm' }], calls: [] };
  const messages = [
    userMessage('Go'),
    { role: 'assistant', text: 'So.', calls: [], echo },
    userMessage('Go on'),
  ];
  const { body } = await captureRequest('openai-compatible', { messages });
  expect(body.messages[2].reasoning_content).toBe('Hmm');
});

test.each(['openai', 'responses'])(
  '%s: tools beyond the limit are called through a dispatch tool',
  async (variant) => {
    const tools = [
      ...Array.from({ length: 158 }, (_, index) => ({ ...SHELL_TOOL, name: `crm__tool_${index}` })),
      SHELL_TOOL,
    ];
    const args = { name: 'crm__tool_157', arguments: { id: 7 } };
    const { server, call } = await startProvider(variant, { calls: [{ name: 'call_listed_tool', args }] });
    const { message, notice } = await call({ tools, source: { maxTools: 128 } });
    expect(message.calls).toMatchObject([{ name: 'crm__tool_157', input: '{"id":7}' }]);
    expect(notice).toMatch(/159 tools.*limit is 128.*crm__tool_157/);

    await call({ tools, source: { maxTools: 128 }, messages: buildNextStep(message) });
    const { tools: declared, system, messages } = server.requests[1];
    expect([declared.length, declared[0], server.rejected]).toEqual([128, 'shell', []]);
    expect(system).toContain('"name":"crm__tool_157"');
    expect(messages[1].calls).toMatchObject([{ name: 'call_listed_tool', args }]);
  },
);
