import type { TranscriptEntry } from '../../tree/tables/messages.ts';
import { truncateWithNote } from '../../lib/text.ts';
import type { AcpAgent } from './record.ts';

const RESUME_INSTRUCTION =
  'Do not start again from the top: check what is already done, then carry on from there.';

/** Sent to the program after an interrupted prompt. The texts are stored and matched, so keep them stable. */
export const INTERRUPTION_NOTICES = {
  lost: `Your process was ended in the middle of your work, so what you were doing may or may not have taken effect. ${RESUME_INSTRUCTION}`,
  paused: `An operator paused you, and has now resumed you. ${RESUME_INSTRUCTION}`,
  budget: `You were stopped at the end of your budget, which has now been raised. ${RESUME_INSTRUCTION}`,
};

const HISTORY_HEADER =
  'For your information, this has already happened in this conversation. Do not repeat any of it.';
const HISTORY_FOOTER = 'That is the end of the record. Now:';
const OMISSION_MARKER = '[Some messages are left out here.]';
/** In characters: for the whole history, and for one tool call in it. */
const MAX_HISTORY_LENGTH = { all: 200_000, call: 2000 };

function formatHistoryEntry(message: TranscriptEntry): string {
  if (message.role === 'tool')
    return `[its result]\n${truncateWithNote(message.text, MAX_HISTORY_LENGTH.call)}`;
  const [call] = message.role === 'assistant' ? message.calls : [];
  if (call) return `[you called ${call.name}]\n${truncateWithNote(call.input, MAX_HISTORY_LENGTH.call)}`;
  return `[${message.role === 'user' ? 'you were told' : 'you said'}]\n${truncateWithNote(message.text, MAX_HISTORY_LENGTH.all / 2)}`;
}

/**
 * Builds the next prompt from the thread's messages after `lastSentId`. These are normally just the new
 * user messages. If the session is new or was interrupted, the earlier ones are prepended as history.
 */
export function composePrompt(
  { id, runtime, transcript, systemPrompt }: AcpAgent,
  lastSentId: number,
): string {
  const selectUnsent = (order: 'ASC' | 'DESC') =>
    runtime.messages.selectWhere(`thread = ? AND id > ? ORDER BY id ${order}`, transcript.thread, lastSentId);
  const newMessages: string[] = [];
  const history: string[] = [];
  let remainingLength = MAX_HISTORY_LENGTH.all;
  for (const { message, work } of selectUnsent('DESC')) {
    // Messages of an earlier turn, and those before an interruption notice, have already been sent once.
    const isNew =
      history.length === 0 &&
      work === id &&
      message.role === 'user' &&
      !newMessages.some(isInterruptionNotice);
    if (isNew) newMessages.push(message.text);
    else history.push(remainingLength > 0 ? formatHistoryEntry(message) : OMISSION_MARKER);
    if (remainingLength <= 0) break;
    remainingLength -= history.at(-1)?.length ?? 0;
  }
  // Always include the first message, which states the task.
  const [firstEntry] = history.at(-1) === OMISSION_MARKER ? selectUnsent('ASC') : [];
  if (firstEntry) history.push(formatHistoryEntry(firstEntry.message));

  const historySection = history.length > 0 ? [HISTORY_HEADER, ...history.reverse(), HISTORY_FOOTER] : [];
  return [lastSentId === 0 ? systemPrompt : '', ...historySection, ...newMessages.reverse()]
    .filter(Boolean)
    .join('\n\n');
}

const isInterruptionNotice = (text: string): boolean => Object.values(INTERRUPTION_NOTICES).includes(text);
