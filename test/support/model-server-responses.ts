import { openai, readOutputSchema, readTools } from './model-server-openai.ts';
import {
  assertValid,
  assertKnownParameters,
  formatNamedEvent as event,
  isName,
  type ModelProtocol,
  type RequestMessage,
  sign,
} from './model-server-protocol.ts';

const PARAMETERS = `model input instructions tools tool_choice parallel_tool_calls stream max_output_tokens
  temperature top_p user reasoning text store include metadata service_tier prompt_cache_key truncation`;

const readTexts = (content): string[] =>
  typeof content === 'string' ? [content] : content.map(({ text }) => text);

function readInput({ input, store }) {
  assertValid(input?.length > 0, "Missing required parameter: 'input'.");
  const system: string[] = [];
  const messages: RequestMessage[] = [];
  const openCallIds = new Set<string>();
  const getAssistantMessage = () => {
    if (messages.at(-1)?.role !== 'assistant') messages.push({ role: 'assistant', text: '', calls: [] });
    return messages.at(-1)!;
  };

  for (const [index, item] of input.entries()) {
    const { type = 'message', role, id, call_id: callId } = item;
    const notFound = `Item with id '${id}' not found. Items are not persisted when \`store\` is set to false.`;
    if (type === 'reasoning') {
      assertValid(store !== false || item.encrypted_content, notFound);
      assertValid(
        item.encrypted_content === sign(id),
        `The encrypted content for item ${id} could not be verified.`,
      );
      const next = input[index + 1];
      assertValid(
        next?.role === 'assistant' || ['function_call', 'reasoning'].includes(next?.type),
        `Item '${id}' of type 'reasoning' was provided without its required following item.`,
      );
    } else if (type === 'function_call') {
      assertValid(isName(item.name), `Invalid 'input[${index}].name': string does not match pattern.`);
      assertValid(callId?.length <= 64, `Invalid 'input[${index}].call_id': expected at most 64 characters.`);
      getAssistantMessage().calls!.push({ id: callId, name: item.name, args: JSON.parse(item.arguments) });
      openCallIds.add(callId);
    } else if (type === 'function_call_output') {
      assertValid(
        openCallIds.delete(callId),
        `No tool call found for function call output with call_id ${callId}.`,
      );
      messages.push({ role: 'tool', text: readTexts(item.output).join(''), callId });
    } else {
      assertValid(type === 'message', notFound);
      const texts = readTexts(item.content);
      if (role === 'assistant') getAssistantMessage().text += texts.join('');
      else if (role === 'user') messages.push(...texts.map((text) => ({ role, text })));
      else system.push(...texts);
    }
  }
  assertValid(
    openCallIds.size === 0,
    `No tool output found for tool_call_ids ${[...openCallIds].join(', ')}.`,
  );
  return { system: system.join('\n'), messages };
}

let lastItemId = 0;

/** OpenAI's Responses API. */
export const responses: ModelProtocol = {
  path: /^\/v1\/responses$/,
  callPrefix: 'call_',

  read(body) {
    assertValid(typeof body.model === 'string' && body.model, "Missing required parameter: 'model'.");
    assertKnownParameters(body, PARAMETERS);
    assertValid(body.stream === true, 'This server only streams.');
    assertValid(!(body.max_output_tokens < 16), "Invalid 'max_output_tokens': expected a value >= 16.");
    return {
      model: body.model,
      ...readInput(body),
      tools: readTools(body),
      maxOutputTokens: body.max_output_tokens,
      outputSchema: readOutputSchema(body.text?.format),
    };
  },

  stream({ model, include }, { reasoning, text, calls, usage, truncated, finish }) {
    const response = { id: 'resp_1', object: 'response', created_at: 1_700_000_000, model };
    const start = [event('response.created', { response }), event('response.in_progress', { response })];
    let itemCount = 0;
    function addItem(item, deltas: [type: string, fields: object][], finalFields: object) {
      const position = { output_index: itemCount++ };
      start.push(
        event('response.output_item.added', { ...position, item }),
        ...deltas.map(([type, fields]) =>
          event(`response.${type}`, { item_id: item.id, ...position, ...fields }),
        ),
        event('response.output_item.done', { ...position, item: { ...item, ...finalFields } }),
      );
    }

    if (reasoning || usage?.hidden) {
      const id = `rs_${++lastItemId}`;
      const summary: [string, object][] = [
        ['reasoning_summary_part.added', { summary_index: 0 }],
        ['reasoning_summary_text.delta', { summary_index: 0, delta: reasoning }],
        ['reasoning_summary_part.done', { summary_index: 0 }],
      ];
      addItem({ type: 'reasoning', id, summary: [] }, reasoning ? summary : [], {
        encrypted_content: include?.includes('reasoning.encrypted_content') ? sign(id) : undefined,
      });
    }
    if (text.length > 0) {
      addItem(
        { type: 'message', id: `msg_${++lastItemId}`, role: 'assistant', content: [] },
        text.map((delta) => ['output_text.delta', { content_index: 0, delta }]),
        { content: [{ type: 'output_text', text: text.join(''), annotations: [] }] },
      );
    }
    for (const call of calls) {
      addItem(
        { type: 'function_call', id: `fc_${++lastItemId}`, call_id: call.id, name: call.name, arguments: '' },
        call.input.map((delta) => ['function_call_arguments.delta', { delta }]),
        {
          arguments: call.input.join(''),
          status: truncated && call === calls.at(-1) ? 'incomplete' : 'completed',
        },
      );
    }

    const reason = finish ?? (truncated ? 'max_output_tokens' : undefined);
    const status = reason ? 'incomplete' : 'completed';
    const prompt = usage ? usage.input + usage.cacheRead + usage.cacheWrite : 0;
    const counts = usage && {
      input_tokens: prompt,
      input_tokens_details: { cached_tokens: usage.cacheRead },
      output_tokens: usage.output + usage.hidden,
      output_tokens_details: { reasoning_tokens: usage.hidden },
      total_tokens: prompt + usage.output + usage.hidden,
    };
    const final = { ...response, status, incomplete_details: reason ? { reason } : null, usage: counts };
    return {
      start,
      end: [...(itemCount > 0 ? start.splice(-1) : []), event(`response.${status}`, { response: final })],
    };
  },

  error: openai.error,

  errorEvent: (message) =>
    event('error', {
      sequence_number: 1,
      error: { type: 'server_error', code: 'server_error', message, param: null },
    }),
};
