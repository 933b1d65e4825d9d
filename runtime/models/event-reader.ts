import { isRecord, parseJson, getValueAtPath } from '../lib/json.ts';
import { CallIndexer, type ToolCallDelta } from './call-indexer.ts';
import { isChatProtocol, type ProviderSource } from './config.ts';
import type { ReasoningDetail } from './echo.ts';
import { UsageCounter } from './usage.ts';

/** Matches the fields that a provider package drops or misreads. Only events that match are parsed here. */
const INSPECTED_FIELD =
  /"(?:usage|usageMetadata|error|tool_calls|reasoning_details)":\s*[[{]|"(?:reasoning|reasoning_content|native_finish_reason|finishReason)":\s*"/;

/** The fields of a reasoning detail that are streamed in fragments. */
const STREAMED_DETAIL_FIELDS = ['text', 'summary'];

/** Extracts the fields that provider packages do not report from a stream's events, before they parse it. */
export class EventReader {
  readonly usage: UsageCounter;
  /** The first error event, with the fields that the packages strip. */
  error: unknown;
  upstreamReason: string | undefined;
  /** A server that streams `reasoning_content`, even empty, needs it resent. Other servers may reject it. */
  usesReasoningContent = false;
  /** OpenRouter's reasoning state. */
  readonly reasoningDetails: ReasoningDetail[] = [];
  #indexer: CallIndexer | undefined;

  /** `onReasoning` receives the reasoning that the source's package does not stream. */
  constructor(
    private readonly source: ProviderSource,
    private readonly onReasoning: (delta: string) => void,
  ) {
    this.usage = new UsageCounter(source.kind === 'anthropic');
  }

  /** Reads complete lines of the stream, and returns them, rewritten if needed, for the provider package. */
  readLines(lines: string): string {
    if (!INSPECTED_FIELD.test(lines)) return lines;
    return lines
      .split('\n')
      .map((line) => {
        const event =
          line.startsWith('data:') && INSPECTED_FIELD.test(line) && parseJson(line.slice('data:'.length));
        return isRecord(event) && this.#readEvent(event) ? `data: ${JSON.stringify(event)}` : line;
      })
      .join('\n');
  }

  /** Returns whether it changed the event. */
  #readEvent(event: Record<string, unknown>): boolean {
    this.usage.read(event);
    if (isRecord(event.error)) this.error ??= event.error;
    if (isChatProtocol(this.source)) return this.#readChoice(getValueAtPath(event, ['choices', '0']));

    // Google's package would follow this reason with more requests, which no reservation covers.
    const candidate = getValueAtPath(event, ['candidates', '0']);
    if (!isRecord(candidate) || candidate.finishReason !== 'CONTINUATION') return false;
    candidate.finishReason = 'MAX_TOKENS';
    return true;
  }

  #readChoice(choice: unknown): boolean {
    if (!isRecord(choice)) return false;
    if (typeof choice.native_finish_reason === 'string') this.upstreamReason = choice.native_finish_reason;
    if (!isRecord(choice.delta)) return false;
    const {
      reasoning_content: content,
      reasoning,
      reasoning_details: details,
      tool_calls: calls,
    } = choice.delta;

    this.usesReasoningContent ||= typeof content === 'string';
    const addedText = Array.isArray(details)
      ? details.filter(isRecord).map((detail) => this.#addDetail(detail))
      : [];
    const text = content ?? reasoning;
    if (text && typeof text === 'string') {
      if (this.source.kind === 'openai') this.onReasoning(text);
    } else if (addedText.length > 0) this.onReasoning(addedText.join(''));

    const deltas: ToolCallDelta[] = Array.isArray(calls) ? calls.filter(isRecord) : [];
    if (deltas.length === 0 || deltas.some(({ index }) => typeof index === 'number')) return false;
    (this.#indexer ??= new CallIndexer()).assignIndexes(deltas);
    return true;
  }

  /** Appends `fragment` to the block that it continues, which is signed as a whole. Returns its text. */
  #addDetail(fragment: ReasoningDetail): string {
    const last = this.reasoningDetails.at(-1);
    const field = STREAMED_DETAIL_FIELDS.find((name) => fragment.type === `reasoning.${name}`);
    const text = field && typeof fragment[field] === 'string' ? fragment[field] : '';
    if (
      field &&
      last &&
      last.type === fragment.type &&
      last.index === fragment.index &&
      !(last.signature && text)
    ) {
      const joined = (typeof last[field] === 'string' ? last[field] : '') + text;
      Object.assign(last, Object.fromEntries(Object.entries(fragment).filter(([, value]) => value)), {
        [field]: joined,
      });
    } else this.reasoningDetails.push(fragment);
    return text;
  }
}
