import { hash } from 'node:crypto';
import type {
  LanguageModelV4Message,
  LanguageModelV4TextPart,
  LanguageModelV4ToolCallPart,
  LanguageModelV4ToolResultPart,
} from '@ai-sdk/provider';
import { isRecord, parseJson, getValueAtPath } from '../lib/json.ts';
import { getModelRef, type ProviderSource } from './config.ts';
import type { Constraints } from './constraints.ts';
import { type Echo, toChatFields, unpackEcho } from './echo.ts';
import type { AssistantMessage, Message, ModelRequest, ToolCall } from './types.ts';

/** Providers reject blank text and lone surrogates. */
const replaceBlank = (text: string, fallback: string) => (/\S/.test(text) ? text.toWellFormed() : fallback);
const toTextPart = (text: string): LanguageModelV4TextPart => ({ type: 'text', text });

/** A transcript may contain calls from another provider, or a tool name that a model invented. */
const sanitizeToolName = (name: string) => name.replace(/[^\w-]/g, '_').slice(0, 64) || '_';

function toCallId(id: string, { kind }: ProviderSource, { needsShortCallIds }: Constraints): string {
  // Some open models depend on the format of their own ids, such as `functions.shell:0`.
  const idPattern = kind === 'openai-compatible' ? /^.{1,40}$/ : /^[\w-]{1,40}$/;
  if ((needsShortCallIds ? /^[a-z\d]{9}$/i : idPattern).test(id)) return id;
  return hash('sha1', id).slice(0, needsShortCallIds ? 9 : 40);
}

function parseInput({ input }: ToolCall): Record<string, unknown> {
  const parsed = parseJson(input || '{}');
  return isRecord(parsed) ? parsed : { malformed_input: input.toWellFormed() };
}

function toAssistantParts(message: AssistantMessage, echo: Echo | undefined, callId: (id: string) => string) {
  const text = replaceBlank(message.text, '');
  if (!text && message.calls.length === 0) return [];
  const calls = message.calls.map((call, index): LanguageModelV4ToolCallPart => ({
    type: 'tool-call',
    toolCallId: callId(call.id),
    toolName: sanitizeToolName(call.name),
    input: parseInput(call),
    providerOptions: echo?.calls[index] ?? undefined,
  }));
  return [
    ...(echo?.reasoning ?? []),
    ...(text ? [{ ...toTextPart(text), providerOptions: echo?.text }] : []),
    ...calls,
  ];
}

/** Converts tool calls and results to text. Some providers reject them in a request without tools. */
function inlineToolCalls(message: Message): Message {
  if (message.role === 'user') return message;
  if (message.role === 'tool') return { role: 'user', text: `[Result of ${message.name}]\n${message.text}` };
  const calls = message.calls.map((call) => `[Called ${call.name} with ${call.input}]`);
  return { role: 'assistant', text: [message.text, ...calls].filter(Boolean).join('\n'), calls: [] };
}

/** The transcript in a form that every provider accepts: no blank message, and no role twice in a row. */
export function toPrompt(
  source: ProviderSource,
  request: ModelRequest,
  constraints: Constraints,
): LanguageModelV4Message[] {
  const model = getModelRef(source);
  const callId = (id: string) => toCallId(id, source, constraints);
  const needsReasoningContent = request.messages.some(
    (message) =>
      getValueAtPath(message, ['echo', 'usesReasoningContent']) &&
      getValueAtPath(message, ['echo', 'model']) === model,
  );
  const system = replaceBlank(request.system, '');
  const prompt: LanguageModelV4Message[] = system ? [{ role: 'system', content: system }] : [];
  for (const message of request.tools.length > 0 ? request.messages : request.messages.map(inlineToolCalls)) {
    const previous = prompt.at(-1);
    if (message.role === 'user') {
      const part = toTextPart(replaceBlank(message.text, '(empty message)'));
      if (previous?.role === 'tool' && constraints.rejectsUserAfterTool)
        prompt.push({ role: 'assistant', content: [toTextPart('I have the tool results.')] });
      if (previous?.role === 'user') previous.content.push(part);
      else prompt.push({ role: 'user', content: [part] });
    } else if (message.role === 'assistant') {
      const echo = unpackEcho(message, model);
      const content = toAssistantParts(message, echo, callId);
      const providerOptions = { openaiCompatible: toChatFields(echo, needsReasoningContent) };
      if (previous?.role === 'assistant') previous.content.push(...content);
      else if (content.length > 0) prompt.push({ role: 'assistant', content, providerOptions });
    } else {
      const value = replaceBlank(message.text, '(no output)');
      const part: LanguageModelV4ToolResultPart = {
        type: 'tool-result',
        toolCallId: callId(message.callId),
        toolName: sanitizeToolName(message.name),
        output: { type: message.isError ? 'error-text' : 'text', value },
      };
      // Gemini needs the results of parallel calls in one turn.
      if (previous?.role === 'tool') previous.content.push(part);
      else prompt.push({ role: 'tool', content: [part] });
    }
  }
  // A trailing assistant message is a prefill, which newer models reject.
  if (prompt.at(-1)?.role === 'assistant') prompt.push({ role: 'user', content: [toTextPart('Continue.')] });
  return prompt;
}
