import {
  assertValid,
  assertKnownParameters,
  formatNamedEvent as event,
  isCount,
  isName,
  isObject,
  type ModelProtocol,
  ModelRequestError,
  type RequestMessage,
  sign,
} from './model-server-protocol.ts';

const PARAMETERS = `model messages system tools tool_choice max_tokens stream temperature top_p top_k
  stop_sequences thinking metadata cache_control output_config`;

const ERROR_TYPES = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  529: 'overloaded_error',
};

const toBlocks = (content) =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);

function readText({ text }, path: string): string {
  assertValid(text !== '', `${path}: text content blocks must be non-empty`);
  assertValid(/\S/.test(text), `${path}: text content blocks must contain non-whitespace text`);
  return text;
}

function readTools({ tools = [] }): string[] {
  const names = tools.map(({ name, input_schema: schema }, index) => {
    const path = `tools.${index}.custom`;
    assertValid(isName(name), `${path}.name: String should match pattern '^[a-zA-Z0-9_-]{1,64}$'`);
    assertValid(
      !['oneOf', 'anyOf', 'allOf'].some((key) => schema?.[key]),
      `${path}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`,
    );
    assertValid(schema?.type === 'object', `${path}.input_schema.type: Input should be 'object'`);
    return name;
  });
  assertValid(new Set(names).size === names.length, 'tools: Tool names must be unique.');
  return names;
}

function readAssistant(blocks, path: string, usedIds: Set<string>): RequestMessage {
  const message = { role: 'assistant' as const, text: '', calls: [] as NonNullable<RequestMessage['calls']> };
  for (const block of blocks) {
    if (block.type === 'text') message.text += readText(block, path);
    else if (block.type === 'thinking') {
      assertValid(
        block.signature === sign(block.thinking),
        `${path}: Invalid \`signature\` in \`thinking\` block`,
      );
    } else {
      const { type, id, name, input } = block;
      assertValid(type === 'tool_use', `${path}: \`${type}\` blocks cannot be in an assistant message`);
      assertValid(/^[\w-]+$/.test(id), `${path}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'`);
      assertValid(!usedIds.has(id), `${path}: \`tool_use\` ids must be unique`);
      assertValid(name, `${path}.tool_use.name: String should have at least 1 character`);
      assertValid(isObject(input), `${path}.tool_use.input: Input should be a valid dictionary`);
      usedIds.add(id);
      message.calls.push({ id, name, args: input });
    }
  }
  return message;
}

function readMessages(body): RequestMessage[] {
  assertValid(body.messages?.length > 0, 'messages: at least one message is required');
  const messages: RequestMessage[] = [];
  const usedIds = new Set<string>();
  let openCallIds = new Set<string>();
  const assertNoOpenCalls = (path: string) =>
    assertValid(
      openCallIds.size === 0,
      `${path}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${[...openCallIds].join(', ')}.`,
    );

  for (const [index, { role, content }] of body.messages.entries()) {
    const path = `messages.${index}`;
    const blocks = toBlocks(content);
    assertValid(blocks.length > 0, `${path}: all messages must have non-empty content`);
    if (role === 'assistant') {
      assertNoOpenCalls(path);
      const message = readAssistant(blocks, path, usedIds);
      messages.push(message);
      openCallIds = new Set(message.calls?.map(({ id }) => id));
      continue;
    }
    assertValid(role === 'user', `${path}.role: Input should be 'user' or 'assistant'`);
    for (const block of blocks) {
      if (block.type === 'tool_result') {
        const callId = block.tool_use_id;
        const text = toBlocks(block.content)
          .map((part) => part.text)
          .join('');
        assertValid(
          openCallIds.delete(callId),
          `${path}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${callId}.`,
        );
        assertValid(
          text || !block.is_error,
          `${path}.tool_result: content cannot be empty if \`is_error\` is true`,
        );
        messages.push({ role: 'tool', text, callId });
      } else {
        assertNoOpenCalls(path);
        messages.push({ role, text: readText(block, path) });
      }
    }
    assertNoOpenCalls(path);
  }
  assertNoOpenCalls('messages');
  assertValid(body.messages.at(-1).role === 'user', 'The conversation must end with a user message.');
  assertValid(
    usedIds.size === 0 || body.tools?.length > 0,
    'Requests which include `tool_use` or `tool_result` blocks must define `tools`.',
  );
  return messages;
}

export const anthropic: ModelProtocol = {
  path: /^\/v1\/messages$/,
  callPrefix: 'toolu_',

  read(body, headers) {
    if (!headers['x-api-key'] && !headers.authorization)
      throw new ModelRequestError('x-api-key header is required', 401);
    assertValid(headers['anthropic-version'], 'anthropic-version: header is required');
    assertValid(typeof body.model === 'string' && body.model, 'model: Field required');
    assertValid(isCount(body.max_tokens), 'max_tokens: Field required');
    assertKnownParameters(body, PARAMETERS);
    assertValid(body.stream === true, 'This server only streams.');
    const budget = body.thinking?.budget_tokens;
    assertValid(
      !(budget < 1024),
      'thinking.enabled.budget_tokens: Input should be greater than or equal to 1024',
    );
    assertValid(!(budget >= body.max_tokens), '`max_tokens` must be greater than `thinking.budget_tokens`.');
    const system = toBlocks(body.system).map((block) => readText(block, 'system'));
    return {
      model: body.model,
      system: system.join('\n'),
      messages: readMessages(body),
      tools: readTools(body),
      maxOutputTokens: body.max_tokens,
      outputSchema: body.output_config?.format?.schema,
    };
  },

  stream({ model }, { reasoning, text, calls, usage, truncated, finish }) {
    let blocks = 0;
    const block = (content_block: unknown, deltas: unknown[]) => {
      const index = blocks++;
      return [
        event('content_block_start', { index, content_block }),
        ...deltas.map((delta) => event('content_block_delta', { index, delta })),
        event('content_block_stop', { index }),
      ];
    };
    // The protocol requires these fields, so a gateway that does not count sends zeros.
    const counts = {
      input_tokens: usage?.input ?? 0,
      cache_read_input_tokens: usage?.cacheRead,
      cache_creation_input_tokens: usage?.cacheWrite,
      output_tokens: usage ? 1 : 0,
    };
    const message = {
      id: 'msg_1',
      type: 'message',
      role: 'assistant',
      model,
      content: [],
      stop_reason: null,
      usage: counts,
    };
    const start = [event('message_start', { message }), event('ping')];
    if (reasoning) {
      const deltas = [
        { type: 'thinking_delta', thinking: reasoning },
        { type: 'signature_delta', signature: sign(reasoning) },
      ];
      start.push(...block({ type: 'thinking', thinking: '' }, deltas));
    }
    if (text.length > 0)
      start.push(
        ...block(
          { type: 'text', text: '' },
          text.map((fragment) => ({ type: 'text_delta', text: fragment })),
        ),
      );
    start.push(
      ...calls.flatMap(({ id, name, input }) =>
        block(
          { type: 'tool_use', id, name, input: {} },
          input.map((partial_json) => ({ type: 'input_json_delta', partial_json })),
        ),
      ),
    );
    const stop_reason = finish ?? (truncated ? 'max_tokens' : calls.length > 0 ? 'tool_use' : 'end_turn');
    const end = [
      ...(calls.length > 0 ? start.splice(-1) : []),
      event('message_delta', {
        delta: { stop_reason, stop_sequence: null },
        usage: { output_tokens: usage ? usage.output + usage.hidden : 0 },
      }),
      event('message_stop'),
    ];
    return { start, end };
  },

  error: (status, message) => ({
    type: 'error',
    error: { type: ERROR_TYPES[status] ?? 'api_error', message },
  }),

  errorEvent: (message) => event('error', { error: { type: 'overloaded_error', message } }),
};
