import { isRecord, parseJson, getValueAtPath } from '../../runtime/lib/json.ts';
import { truncate } from '../../runtime/lib/text.ts';
import { MAX_TEXT_LENGTH, LenientTime } from './files.ts';
import { MAX_LINE_BYTES } from './tail.ts';

/** One line of a conversation. Legacy event types are mapped to those of the `runtime/` logs. */
export interface ConversationEntry {
  agentId: string;
  ts: number | null;
  type: string;
  text: string;
}

const MESSAGE_TYPES = new Map<unknown, string>([
  ['assistant', 'assistant_message'],
  ['user', 'prompt_sent'],
  ['toolResult', 'tool_result'],
]);

const toText = (value: unknown): string =>
  typeof value === 'string' ? value : (JSON.stringify(value) ?? '');

const extractText = (content: unknown): string =>
  Array.isArray(content)
    ? content
        .flatMap((block) => getValueAtPath(block, ['text']) ?? [])
        .map(toText)
        .join('\n')
    : toText(content ?? '');

function describePayload(payload: unknown): string {
  if (!isRecord(payload)) return '';
  const { tool, text, content, summary, argsPreview, path } = payload;
  const parts = [tool, text || content || summary || argsPreview || path].filter(Boolean);
  if (parts.length > 0) return parts.map(toText).join(' ');
  return Object.entries(payload)
    .flatMap(([name, value]) => (value === null || value === '' ? [] : `${name}=${toText(value)}`))
    .join(' ');
}

function describeEvent(
  event: Record<string, unknown>,
  type: string,
): Pick<ConversationEntry, 'type' | 'text'> | null {
  if ('payload' in event) return { type, text: describePayload(event.payload) };
  if (type === 'tool_execution_start')
    return { type: 'tool_call', text: `${toText(event.toolName)} ${toText(event.args)}` };
  if (type !== 'message_end') return null;
  const text = extractText(getValueAtPath(event, ['message', 'content']));
  const messageType = MESSAGE_TYPES.get(getValueAtPath(event, ['message', 'role']));
  return text && messageType ? { type: messageType, text } : null;
}

/** Null for a line with nothing to show, such as a streaming delta. */
export function toEntry(agentId: string, line: string | null): ConversationEntry | null {
  const createSkippedEntry = (text: string) => ({ agentId, ts: null, type: 'line_skipped', text });
  if (line === null) return createSkippedEntry(`The line is longer than ${MAX_LINE_BYTES >> 20} MB.`);
  if (line.trim() === '') return null;
  const event = parseJson(line.trim());
  if (!isRecord(event) || typeof event.type !== 'string')
    return createSkippedEntry('The line is not a JSON event.');
  const description = describeEvent(event, truncate(event.type, 100));
  const ts = LenientTime.parse(
    event.ts ?? event.timestamp ?? getValueAtPath(event, ['message', 'timestamp']),
  );
  return (
    description && { agentId, ts, type: description.type, text: truncate(description.text, MAX_TEXT_LENGTH) }
  );
}
