import { isRecord, parseJson } from '../lib/json.ts';
import type { Message, ModelRequest, ToolCall, ToolDeclaration } from './types.ts';

const DISPATCH_TOOL: ToolDeclaration = {
  name: 'call_listed_tool',
  description: 'Calls one of the additional tools that the system prompt lists.',
  inputSchema: {
    type: 'object',
    properties: { name: { type: 'string' }, arguments: { type: 'object' } },
    required: ['name', 'arguments'],
  },
};

/** An MCP tool is named `server__tool`. */
const isMcpTool = ({ name }: ToolDeclaration) => name.includes('__');

function toDispatchCall({ id, name, input }: ToolCall): ToolCall {
  return { id, name: DISPATCH_TOOL.name, input: JSON.stringify({ name, arguments: parseJson(input) ?? {} }) };
}

/** Unwraps a call to the dispatch tool. Any other call is returned unchanged. */
export function fromDispatchCall(call: ToolCall): ToolCall {
  const input = call.name === DISPATCH_TOOL.name && parseJson(call.input);
  if (!isRecord(input) || typeof input.name !== 'string') return call;
  const args = input.arguments ?? {};
  return { id: call.id, name: input.name, input: typeof args === 'string' ? args : JSON.stringify(args) };
}

/**
 * Declares at most `maxTools` tools, built-in ones first. The rest are listed in the system prompt, and the
 * model calls them through one dispatch tool.
 */
export function fitToolLimit(
  request: ModelRequest,
  maxTools = Infinity,
): { request: ModelRequest; notice?: string } {
  if (request.tools.length <= maxTools) return { request };
  const declared = request.tools.toSorted((a, b) => Number(isMcpTool(a)) - Number(isMcpTool(b)));
  const listed = declared.splice(maxTools - 1);
  const names = new Set(listed.map(({ name }) => name));
  const rewriteMessage = (message: Message): Message => {
    if (message.role === 'tool' && names.has(message.name)) return { ...message, name: DISPATCH_TOOL.name };
    if (message.role !== 'assistant') return message;
    return {
      ...message,
      calls: message.calls.map((call) => (names.has(call.name) ? toDispatchCall(call) : call)),
    };
  };
  const listing = listed.map((tool) => JSON.stringify(tool)).join('\n');
  return {
    request: {
      ...request,
      system: `${request.system}\n\nAdditional tools, to call through ${DISPATCH_TOOL.name}:\n${listing}`,
      tools: [...declared, DISPATCH_TOOL],
      messages: request.messages.map(rewriteMessage),
    },
    notice:
      `A request has ${request.tools.length} tools and the model's limit is ${maxTools}, so these are omitted ` +
      `from its tool declarations and called through ${DISPATCH_TOOL.name}: ${[...names].join(', ')}.`,
  };
}
