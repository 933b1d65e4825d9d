import type { ModelFailure } from '../../../machines/types.ts';
import type { Message, Model } from '../../models/types.ts';
import type { TokenCount } from '../../tree/tables/messages.ts';
import type { Transcript } from './transcript.ts';

/** A smaller addition can be masked by a chat template's framing. */
const MIN_ADDED_BYTES = 200;
/** A provider's token count is considered plausible only within this range. */
const BYTES_PER_TOKEN = { min: 1.5, max: 16 };

/** Joins the text and tool arguments of `messages`. Omits reasoning, which some servers discard. */
const joinContent = (messages: readonly Message[]): string =>
  messages
    .flatMap((message) => [
      message.text,
      ...(message.role === 'assistant' ? message.calls.map(({ input }) => input) : []),
    ])
    .join(' ');

/** A lower bound on the tokens of `text`: a word takes at least one. */
const getMinTokenCount = (text: string): number =>
  Math.min(text.match(/\S+/g)?.length ?? 0, Math.floor(text.length / 6));

/** Context sizes are multiples of 1,024, so a truncated prompt has a token count close to one. */
const isContextSize = (tokenCount: number) => tokenCount > 2000 && (tokenCount + 8) % 1024 <= 16;

function isTruncated(transcript: Transcript, { model, promptTokens, systemWeight }: TokenCount): boolean {
  const { entries, lastCount } = transcript;
  if (lastCount?.model !== model || lastCount.systemWeight !== systemWeight)
    return isContextSize(promptTokens) && promptTokens < getMinTokenCount(joinContent(entries));

  const added = entries.slice(lastCount.index);
  const addedText = joinContent(added);
  const growth = promptTokens - lastCount.promptTokens;
  if (addedText.length < MIN_ADDED_BYTES || growth >= addedText.length / 6) return false;
  // A count that is constant or unrelated to the prompt size does not indicate truncation.
  const bytesPerToken = (lastCount.maxTokenCount + lastCount.systemWeight) / lastCount.promptTokens;
  if (bytesPerToken < BYTES_PER_TOKEN.min || bytesPerToken > BYTES_PER_TOKEN.max) return false;
  if (growth === 0) return isContextSize(promptTokens);

  // Chat templates drop the reasoning of earlier turns when a user message follows.
  const droppable = added.some(({ role }) => role === 'user') ? entries : [];
  const droppedBytes = droppable
    .filter((entry) => entry.role === 'assistant')
    .reduce((sum, { reasoning = '' }) => sum + reasoning.length, 0);
  return growth + droppedBytes / 2 < getMinTokenCount(addedText);
}

/**
 * Detects a server that silently drops part of a prompt which exceeds its real context size, as Ollama does,
 * from a prompt count that does not grow with the prompt. Call before the reply enters the transcript.
 */
export function detectPromptTruncation(
  transcript: Transcript,
  model: Model,
  count: TokenCount,
): ModelFailure | undefined {
  if (!model.isSelfHosted || !isTruncated(transcript, count)) return undefined;
  const { promptTokens } = count;
  const largestCount = Math.max(promptTokens, transcript.lastCount?.promptTokens ?? 0);
  return {
    exitClass: 'context_overflow',
    retryable: false,
    // The request for a summary is sized by the configured window, and would be truncated too.
    compactionCannotHelp: (model.contextWindow ?? Infinity) > largestCount * 1.5,
    message: `${model.ref} dropped part of the prompt: it counted only ${promptTokens} tokens, which is fewer than it was sent. Its server's context size is too small. Raise that (for Ollama, with OLLAMA_CONTEXT_LENGTH), and set the model's context_window to the same value.`,
  };
}
