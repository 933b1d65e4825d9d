import {
  assertValid,
  assertKnownParameters,
  formatEvent as event,
  isCount,
  isObject,
  type ModelProtocol,
  ModelRequestError,
  type RequestMessage,
  sign,
} from './model-server-protocol.ts';

const PARAMETERS =
  'contents systemInstruction generationConfig tools toolConfig safetySettings cachedContent';
const PATH = /^\/v1(?:beta)?\/models\/([^:]+):streamGenerateContent\?alt=sse$/;
const SKIP_VALIDATION = 'skip_thought_signature_validator';

const STATUS_NAMES = {
  400: 'INVALID_ARGUMENT',
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  429: 'RESOURCE_EXHAUSTED',
  503: 'UNAVAILABLE',
};

function readTools({ tools = [] }): string[] {
  const names = tools.flatMap(({ functionDeclarations }) =>
    functionDeclarations.map(({ name, parametersJsonSchema: schema }) => {
      assertValid(/^[a-z_][\w.:-]{0,63}$/i.test(name), `Invalid function name: ${name}.`);
      assertValid(schema?.type === 'object', `parameters_json_schema of ${name} must be of type object.`);
      return name;
    }),
  );
  assertValid(names.length <= 512, 'At most 512 function declarations can be specified.');
  assertValid(new Set(names).size === names.length, 'Duplicate function declaration found.');
  return names;
}

function readModelTurn(parts, model: string): RequestMessage {
  const callParts = parts.filter((part) => part.functionCall);
  assertValid(
    callParts.length === 0 || callParts[0].thoughtSignature || !/^gemini-[3-9]/.test(model),
    'Function call is missing a thought_signature in functionCall parts.',
  );
  const calls = callParts.map(({ functionCall: { id, name, args }, thoughtSignature }) => {
    assertValid(
      [undefined, SKIP_VALIDATION, sign(name)].includes(thoughtSignature),
      'Corrupted thought signature.',
    );
    assertValid(
      isObject(args),
      "Invalid value at 'function_call.args' (type.googleapis.com/google.protobuf.Struct)",
    );
    return { id, name, args };
  });
  return {
    role: 'assistant',
    text: parts.map(({ text, thought }) => (thought ? '' : (text ?? ''))).join(''),
    calls,
  };
}

function readContents({ contents }, model: string): RequestMessage[] {
  assertValid(contents?.length > 0, 'contents is not specified');
  const messages: RequestMessage[] = [];
  let callCount = 0;
  for (const [index, { role, parts }] of contents.entries()) {
    assertValid(parts?.length > 0, `contents[${index}].parts: contents.parts must not be empty.`);
    assertValid(
      parts.filter((part) => part.functionResponse).length === callCount,
      'Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.',
    );
    callCount = parts.filter((part) => part.functionCall).length;
    if (role === 'model') {
      assertValid(
        callCount === 0 || contents[index - 1]?.role === 'user',
        'Please ensure that function call turn comes immediately after a user turn or after a function response turn.',
      );
      messages.push(readModelTurn(parts, model));
      continue;
    }
    assertValid(role === 'user', 'Please use a valid role: user, model.');
    for (const { text, functionResponse: result } of parts) {
      assertValid(result || text, 'Unable to submit request because it must have a text parameter.');
      if (!result) messages.push({ role, text });
      else
        messages.push({
          role: 'tool',
          text: result.response.content ?? result.response.error,
          callId: result.id,
        });
    }
  }
  assertValid(
    contents.at(-1).role === 'user',
    'Please ensure that single turn requests end with a user role.',
  );
  return messages;
}

function parseArguments(input: string[]) {
  try {
    return JSON.parse(input.join(''));
  } catch {
    return undefined;
  }
}

/** Google's Gemini API. It sends each function call whole, so one with malformed arguments is not sent. */
export const google: ModelProtocol = {
  path: PATH,
  callPrefix: 'fc_',

  read(body, headers, url) {
    if (!headers['x-goog-api-key'])
      throw new ModelRequestError("Method doesn't allow unregistered callers.", 403);
    assertKnownParameters(body, PARAMETERS);
    const model = PATH.exec(url)![1]!;
    const { maxOutputTokens, responseMimeType, responseJsonSchema } = body.generationConfig ?? {};
    assertValid(isCount(maxOutputTokens ?? 1), 'max_output_tokens must be positive.');
    assertValid(
      !body.tools || !responseMimeType || !/^gemini-[12]/.test(model),
      "Function calling with a response mime type: 'application/json' is unsupported",
    );
    return {
      model,
      system: body.systemInstruction?.parts.map(({ text }) => text).join('\n') ?? '',
      messages: readContents(body, model),
      tools: readTools(body),
      maxOutputTokens,
      outputSchema: responseJsonSchema,
    };
  },

  stream(_, { reasoning, text, calls, usage, truncated, finish }) {
    const promptTokenCount = usage ? usage.input + usage.cacheRead + usage.cacheWrite : 0;
    const formatChunk = (part: object, finishReason?: string, counts = {}) =>
      event({
        candidates: [{ content: { role: 'model', parts: [part] }, finishReason, index: 0 }],
        usageMetadata: usage ? { promptTokenCount, totalTokenCount: promptTokenCount, ...counts } : undefined,
        responseId: 'response-1',
      });
    const functionCalls = calls
      .map(({ id, name, input }) => ({ id, name, args: parseArguments(input) }))
      .filter(({ args }) => isObject(args));
    const defaultReason = functionCalls.length < calls.length ? 'MALFORMED_FUNCTION_CALL' : 'STOP';
    const counts = usage && {
      cachedContentTokenCount: usage.cacheRead,
      candidatesTokenCount: usage.output,
      thoughtsTokenCount: usage.hidden,
      totalTokenCount: promptTokenCount + usage.output + usage.hidden,
    };
    return {
      start: [
        ...(reasoning ? [formatChunk({ text: reasoning, thought: true })] : []),
        ...text.map((fragment) => formatChunk({ text: fragment })),
        ...functionCalls.map((functionCall, index) =>
          formatChunk({ functionCall, thoughtSignature: index === 0 ? sign(functionCall.name) : undefined }),
        ),
      ],
      end: [formatChunk({ text: '' }, finish ?? (truncated ? 'MAX_TOKENS' : defaultReason), counts ?? {})],
    };
  },

  error: (code, message) => ({ error: { code, message, status: STATUS_NAMES[code] ?? 'INTERNAL' } }),

  errorEvent: (message) => event(google.error(503, message)),
};
