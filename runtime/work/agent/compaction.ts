import type { Message, Model, UserMessage } from '../../models/types.ts';
import type { MessageTable } from '../../tree/tables/messages.ts';
import { truncateWithNote } from '../../lib/text.ts';
import { type Transcript, getMaxEntryTokenCount } from './transcript.ts';

const formatSummaryRequest = (maxWords: number) =>
  `Summarise the conversation below for the agent that will carry it on. Keep every instruction and constraint, the decisions made, the ids, paths and results that are still needed, and what is left to do. Use at most ${maxWords} words. Reply with the summary alone.`;

export const WRAP_UP_PROMPT =
  'Your context window is nearly full. Start nothing new: finish the step that you are on, then reply with what is done and what is left.';

/** Used when a model's context window is unknown. */
const DEFAULT_CONTEXT_WINDOW = 32_000;
const MAX_SUMMARY_WORDS = 2000;
/** The maximum number of optional instructions that `readInstructions` considers. */
const MAX_EARLIER_INSTRUCTIONS = 200;

const getContextWindow = ({ contextWindow }: Model) => contextWindow ?? DEFAULT_CONTEXT_WINDOW;

/** A turn's prompt, or a steering message. */
const isInstruction = (message: Message): message is UserMessage =>
  message.role === 'user' && [undefined, 'operator', 'agent'].includes(message.origin);

/**
 * Counts the trailing messages that a summary does not replace: the last reply and all later ones, so that
 * each call keeps its result. If those exceed the window, only a trailing user message is retained.
 */
export function countRetainedMessages(
  { entries, lastReplyIndex: lastReply }: Transcript,
  model: Model,
): number {
  const tail = lastReply === -1 ? entries : entries.slice(lastReply);
  const fits = tail.reduce((sum, entry) => sum + getMaxEntryTokenCount(entry), 0) <= getContextWindow(model);
  if (fits) return tail.length;
  return entries.at(-1)?.role === 'user' ? 1 : 0;
}

/** True if a summary would replace more than just an earlier summary. */
export function canCompact(transcript: Transcript, model: Model): boolean {
  const summarised = transcript.entries.length - countRetainedMessages(transcript, model);
  return summarised > (transcript.entries[0]?.keeps === undefined ? 0 : 1);
}

function formatMessage(message: Message): string {
  if (message.role === 'tool') return `[result of ${message.name}]\n${message.text}`;
  if (message.role === 'user') return `[${message.origin ?? 'user'}]\n${message.text}`;
  return [
    `[assistant]\n${message.text}`,
    ...message.calls.map(({ name, input }) => `[call ${name}] ${input}`),
  ].join('\n');
}

/** Returns the per-text length limit at which `texts` fit `capacity`. Shorter texts are not truncated. */
function getMaxTextLength(texts: string[], capacity: number): number {
  const lengths = texts.map(({ length }) => length).sort((a, b) => a - b);
  for (const [index, length] of lengths.entries()) {
    const maxLength = Math.floor(capacity / (lengths.length - index));
    if (length > maxLength) return maxLength;
    capacity -= length;
  }
  return Infinity;
}

/**
 * Builds the summary request as plain text, truncated to fit the window, which the transcript may exceed.
 * The word limit is halved for each of the `rejectedCount` summaries that were incomplete.
 */
export function createSummaryPrompt(transcript: Transcript, model: Model, rejectedCount: number): Message[] {
  const summarised = transcript.entries.slice(
    0,
    transcript.entries.length - countRetainedMessages(transcript, model),
  );
  const parts = summarised.map((entry) => ({
    text: formatMessage(entry),
    isPreferred: isInstruction(entry) || entry.keeps !== undefined,
  }));
  const { preferred = [], other = [] } = Object.groupBy(parts, (part) =>
    part.isPreferred ? 'preferred' : 'other',
  );
  // Half the window, at two characters per token. Instructions and the last summary get up to two thirds.
  let capacity = getContextWindow(model);
  for (const group of [preferred, other]) {
    const texts = group.map(({ text }) => text);
    const maxLength = getMaxTextLength(
      texts,
      group === preferred ? Math.floor((capacity * 2) / 3) : capacity,
    );
    for (const part of group) {
      capacity -= Math.min(part.text.length, maxLength);
      part.text = truncateWithNote(part.text, maxLength);
    }
  }
  const maxWords = Math.min(MAX_SUMMARY_WORDS, model.maxOutputTokens / 4, getContextWindow(model) / 16);
  const request = formatSummaryRequest(Math.ceil(maxWords / 2 ** rejectedCount));
  return [{ role: 'user', text: [request, ...parts.map(({ text }) => text)].join('\n\n') }];
}

/**
 * Returns the instructions that a summary would replace, oldest first, from the store, where no summary has
 * altered them. The current turn's prompt and operator messages are always included. Then the thread's first
 * instruction and the latest others are added, up to about a sixth of the window.
 */
function readInstructions(messages: MessageTable, transcript: Transcript, model: Model): UserMessage[] {
  const clause = `thread = ? AND spoken AND message ->> 'role' = 'user' ORDER BY id`;
  const retained = transcript.entries.slice(
    transcript.entries.length - countRetainedMessages(transcript, model),
  );
  const retainedCount = retained.filter(isInstruction).length;
  const required = new Map<number, UserMessage>();
  const optional: [number, UserMessage][] = [];
  let [index, isCurrentTurn] = [0, true];
  for (const { id, message } of messages.selectWhere(`${clause} DESC`, transcript.thread)) {
    if (!isInstruction(message)) continue;
    if (index++ >= retainedCount) {
      if (isCurrentTurn && message.origin !== 'agent') required.set(id, message);
      else if (optional.length < MAX_EARLIER_INSTRUCTIONS) optional.push([id, message]);
      else if (!isCurrentTurn) break;
    }
    isCurrentTurn &&= message.origin !== undefined;
  }
  const [first] = optional.length > 0 ? messages.selectWhere(`${clause} LIMIT 1`, transcript.thread) : [];
  if (first && isInstruction(first.message)) optional.unshift([first.id, first.message]);

  let capacity = (getContextWindow(model) * 2) / 3;
  for (const [id, message] of optional) {
    if (required.has(id) || getMaxEntryTokenCount(message) > capacity) continue;
    capacity -= getMaxEntryTokenCount(message);
    required.set(id, message);
  }
  return [...required].sort(([a], [b]) => a - b).map(([, message]) => message);
}

/** Builds the text that replaces the summarised messages: `summary`, then the instructions verbatim. */
export function createSummaryText(
  summary: string,
  messages: MessageTable,
  transcript: Transcript,
  model: Model,
): string {
  const instructions = readInstructions(messages, transcript, model).map(formatMessage);
  return [
    'The earlier part of this conversation was replaced by this summary:',
    summary,
    ...(instructions.length > 0 ? ['These messages from that part are repeated word for word:'] : []),
    ...instructions,
  ].join('\n\n');
}
