import type { JSONObject, LanguageModelV4ReasoningPart, SharedV4ProviderOptions } from '@ai-sdk/provider';
import { isRecord } from '../lib/json.ts';
import type { AssistantMessage } from './types.ts';

/** One block of OpenRouter's `reasoning_details`. */
export type ReasoningDetail = Record<string, unknown>;

/** Provider state that must be resent with an assistant message. It is sent only to the same `model`. */
export interface Echo {
  model: string;
  reasoning: LanguageModelV4ReasoningPart[];
  /** In the order of the message's calls. */
  calls: (SharedV4ProviderOptions | null)[];
  /** Gemini's signature of the message's text, or OpenAI's phase. */
  text?: SharedV4ProviderOptions | undefined;
  details?: ReasoningDetail[] | undefined;
  /** The server needs `reasoning_content` on each assistant message, even where it is empty. */
  usesReasoningContent?: boolean | undefined;
}

function mapTexts(echo: Echo, convert: (text: unknown) => unknown): Echo {
  const mapBlock = <Block extends object>(block: Block) =>
    Object.fromEntries(
      Object.entries(block).map(([key, value]) => [
        key,
        key === 'text' || key === 'summary' ? convert(value) : value,
      ]),
    ) as Block;
  return { ...echo, reasoning: echo.reasoning.map(mapBlock), details: echo.details?.map(mapBlock) };
}

/** Returns the stored form of `echo`: each text that occurs in `reasoning` is replaced by its range there. */
export const packEcho = (echo: Echo, reasoning: string): unknown =>
  mapTexts(echo, (text) => {
    if (typeof text !== 'string' || text === '') return text;
    const start = reasoning.indexOf(text);
    return start < 0 ? text : { start, end: start + text.length };
  });

/** The message's echo, if `model` wrote it. */
export function unpackEcho({ echo, reasoning = '' }: AssistantMessage, model: string): Echo | undefined {
  if (!isRecord(echo) || echo.model !== model) return undefined;
  return mapTexts(echo as unknown as Echo, (text) =>
    isRecord(text) ? reasoning.slice(Number(text.start), Number(text.end)) : text,
  );
}

/** The fields that a Chat Completions server needs on an assistant message, beyond those that the package writes. */
export function toChatFields(echo: Echo | undefined, needsReasoningContent: boolean): JSONObject {
  return {
    ...(needsReasoningContent && !echo?.reasoning.length && { reasoning_content: '' }),
    ...(echo?.details && { reasoning_details: echo.details as JSONObject[] }),
  };
}

export const joinReasoning = (parts: { text: string }[]): string =>
  parts
    .map(({ text }) => text)
    .filter(Boolean)
    .join('\n\n');

/** Returns a message's reasoning for display. Storage format 1 has it only in `echo`. */
export function getReasoning({ reasoning, echo }: AssistantMessage): string | undefined {
  return reasoning ?? (joinReasoning((echo as Echo | undefined)?.reasoning ?? []) || undefined);
}
