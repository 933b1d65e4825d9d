import {
  assertValid,
  assertKnownParameters,
  formatEvent as event,
  isCount,
  isName,
  isObject,
  type ModelProtocol,
  type RequestMessage,
} from './model-server-protocol.ts';

const PARAMETERS = `model messages tools tool_choice parallel_tool_calls stream stream_options max_tokens
  max_completion_tokens temperature top_p stop seed user reasoning_effort response_format store metadata`;

const hasArrayWithoutItems = (schema): boolean =>
  typeof schema === 'object' &&
  schema !== null &&
  ((schema.type === 'array' && !schema.items) || Object.values(schema).some(hasArrayWithoutItems));

const isStrictSchema = (schema): boolean =>
  typeof schema !== 'object' ||
  schema === null ||
  ((schema.type !== 'object' ||
    (schema.additionalProperties === false &&
      Object.keys(schema.properties ?? {}).every((name) => schema.required?.includes(name)))) &&
    Object.values(schema).every(isStrictSchema));

export function readOutputSchema({ schema, strict }: { schema?; strict?: boolean } = {}) {
  const invalid = "Invalid schema for response_format 'response':";
  assertValid(
    !schema || schema.type === 'object',
    `${invalid} schema must be a JSON Schema of 'type: "object"'.`,
  );
  assertValid(
    !strict || isStrictSchema(schema),
    `${invalid} 'additionalProperties' must be false, and 'required' must include every key in properties.`,
  );
  return schema;
}

export function readTools({ tools, tool_choice }): string[] {
  assertValid(
    tools || !tool_choice,
    "Invalid value for 'tool_choice': it is only allowed when 'tools' are specified.",
  );
  if (tools === undefined) return [];
  assertValid(tools.length > 0, "Invalid 'tools': empty array. Expected an array with minimum length 1.");
  assertValid(
    tools.length <= 128,
    "Invalid 'tools': array too long. Expected an array with maximum length 128.",
  );
  return tools.map(({ type, ...tool }, index) => {
    const { name, parameters } = tool.function ?? tool;
    assertValid(type === 'function', `Invalid value for 'tools[${index}].type'.`);
    assertValid(isName(name), `Invalid 'tools[${index}].function.name': string does not match pattern.`);
    const invalid = `Invalid schema for function '${name}':`;
    assertValid(
      parameters?.type === 'object' &&
        !['oneOf', 'anyOf', 'allOf', 'enum', 'not'].some((key) => key in parameters),
      `${invalid} schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.`,
    );
    assertValid(!hasArrayWithoutItems(parameters), `${invalid} array schema missing items.`);
    return name;
  });
}

function readTexts({ content }, path: string): string[] {
  if (typeof content === 'string') return [content];
  assertValid(
    Array.isArray(content) && content.length > 0,
    `Invalid value for '${path}.content': expected a string.`,
  );
  return content.map(({ text }) => text);
}

function readCalls({ tool_calls: calls }, path: string) {
  assertValid(
    calls.length > 0,
    `Invalid '${path}.tool_calls': empty array. Expected an array with minimum length 1.`,
  );
  assertValid(
    new Set(calls.map(({ id }) => id)).size === calls.length,
    `Invalid '${path}.tool_calls': duplicate id.`,
  );
  return calls.map(({ id, function: { name, arguments: input } }) => {
    assertValid(
      id && id.length <= 40,
      `Invalid '${path}.tool_calls.id': expected a string with maximum length 40.`,
    );
    assertValid(isName(name), `Invalid '${path}.tool_calls.function.name': string does not match pattern.`);
    // OpenAI accepts malformed arguments, but servers that render a chat template do not.
    const args = JSON.parse(input);
    assertValid(isObject(args), `Invalid '${path}.tool_calls.function.arguments': expected a JSON object.`);
    return { id, name, args };
  });
}

function readMessages(body) {
  assertValid(
    body.messages?.length > 0,
    "Invalid 'messages': empty array. Expected an array with minimum length 1.",
  );
  const system: string[] = [];
  const messages: RequestMessage[] = [];
  let openCallIds = new Set<string>();
  const assertNoOpenCalls = () =>
    assertValid(
      openCallIds.size === 0,
      "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. " +
        `The following tool_call_ids did not have response messages: ${[...openCallIds].join(', ')}`,
    );

  for (const [index, message] of body.messages.entries()) {
    const { role, tool_call_id: callId } = message;
    const path = `messages[${index}]`;
    if (role !== 'tool') assertNoOpenCalls();
    assertValid(
      !(/mistral/.test(body.model) && role === 'user' && body.messages[index - 1]?.role === 'tool'),
      "Unexpected role 'user' after role 'tool'",
    );
    if (role === 'system' || role === 'developer') system.push(...readTexts(message, path));
    else if (role === 'user') messages.push(...readTexts(message, path).map((text) => ({ role, text })));
    else if (role === 'assistant') {
      const calls = message.tool_calls ? readCalls(message, path) : [];
      assertValid(
        message.content || calls.length > 0,
        `Invalid '${path}': it must have either content or tool_calls.`,
      );
      messages.push({ role, text: message.content ? readTexts(message, path).join('') : '', calls });
      openCallIds = new Set(calls.map(({ id }) => id));
    } else {
      assertValid(role === 'tool', `Invalid value for '${path}.role': '${role}'.`);
      assertValid(
        openCallIds.delete(callId),
        "Invalid parameter: messages with role 'tool' must be a response to a preceding message with 'tool_calls'.",
      );
      messages.push({ role, text: readTexts(message, path).join(''), callId });
    }
  }
  assertNoOpenCalls();
  return { system: system.join('\n'), messages };
}

export const openai: ModelProtocol = {
  path: /^\/v1\/chat\/completions$/,
  callPrefix: 'call_',

  read(body) {
    assertValid(typeof body.model === 'string' && body.model, 'you must provide a model parameter');
    // OpenRouter, whose model names start with a vendor, passes other parameters on.
    if (!body.model.includes('/')) assertKnownParameters(body, PARAMETERS);
    assertValid(body.stream === true, 'This server only streams.');
    assertValid(
      isCount(body.max_tokens ?? body.max_completion_tokens ?? 1),
      "Invalid 'max_tokens': expected at least 1.",
    );
    assertValid(
      body.max_tokens === undefined || !/^(gpt-[5-9]|o\d)/.test(body.model),
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    );
    assertValid(
      !body.tools || !body.model.startsWith('gpt-5.6') || body.reasoning_effort === 'none',
      `Function tools with reasoning_effort are not supported for ${body.model} in /v1/chat/completions.`,
    );
    return {
      model: body.model,
      ...readMessages(body),
      tools: readTools(body),
      maxOutputTokens: body.max_tokens ?? body.max_completion_tokens,
      outputSchema: readOutputSchema(body.response_format?.json_schema),
    };
  },

  stream({ model, stream_options }, { reasoning, text, calls, usage, truncated, finish }) {
    const head = { id: 'chatcmpl-1', object: 'chat.completion.chunk', created: 1_700_000_000, model };
    const formatChunk = (delta: unknown, finish_reason: string | null = null) =>
      event({ ...head, choices: [{ index: 0, delta, finish_reason }] });
    const prompt = usage ? usage.input + usage.cacheRead + usage.cacheWrite : 0;
    const counts = usage && {
      prompt_tokens: prompt,
      completion_tokens: usage.output,
      // As xAI reports it, hidden reasoning is only in the total.
      total_tokens: prompt + usage.output + usage.hidden,
      prompt_tokens_details: { cached_tokens: usage.cacheRead },
    };
    return {
      start: [
        formatChunk({ role: 'assistant', content: '' }),
        ...(reasoning ? [formatChunk({ reasoning_content: reasoning })] : []),
        ...text.map((content) => formatChunk({ content })),
        ...calls.flatMap(({ id, name, input }, index) => [
          formatChunk({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] }),
          ...input.map((fragment) =>
            formatChunk({ tool_calls: [{ index, function: { arguments: fragment } }] }),
          ),
        ]),
      ],
      end: [
        formatChunk({}, finish ?? (truncated ? 'length' : calls.length > 0 ? 'tool_calls' : 'stop')),
        ...(counts && stream_options?.include_usage ? [event({ ...head, choices: [], usage: counts })] : []),
        'data: [DONE]\n\n',
      ],
    };
  },

  error: (status, message) => ({
    error: {
      message,
      type: status >= 500 ? 'server_error' : status === 429 ? 'requests' : 'invalid_request_error',
      param: null,
      code: { 401: 'invalid_api_key', 429: 'rate_limit_exceeded' }[status] ?? null,
    },
  }),

  errorEvent: (message) => event(openai.error(500, message)),
};
