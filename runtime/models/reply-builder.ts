import type {
  LanguageModelV4FinishReason,
  LanguageModelV4ReasoningPart,
  LanguageModelV4StreamPart,
  SharedV4ProviderMetadata,
} from '@ai-sdk/provider';
import type { ModelFailure, ReplyEnding } from '../../machines/types.ts';
import { getModelRef, isChatProtocol, type ProviderSource } from './config.ts';
import { type Echo, joinReasoning, packEcho } from './echo.ts';
import { classifyEnding } from './finish-reason.ts';
import { EventReader } from './event-reader.ts';
import { mergeTextEvents } from './merge-events.ts';
import { fromDispatchCall } from './tool-limit.ts';
import type { AssistantMessage, ModelCallOptions, DeltaKind, ToolCall, UsageReport } from './types.ts';

/** Size limits of a stream, in characters: `base`, plus `perToken` for each token of the output limit. */
const MAX_OUTPUT = { base: 64 * 1024, perToken: 16 };
const MAX_STREAM = { base: 4 * 1024 * 1024, perToken: 512 };
/** On Chat Completions, some providers do not count reasoning against the output limit. */
const MAX_UNCOUNTED_REASONING_TOKENS = 128_000;

/** A server without a reasoning parser prefixes the text with reasoning, unclosed if it was truncated. */
const INLINE_REASONING = /^\s*<think>(.*?)(?:<\/think>\s*|$)/s;

interface StreamedCall extends ToolCall {
  metadata: SharedV4ProviderMetadata | null;
  /** The input of the package's `tool-call` part, which it does not emit for a truncated call. */
  finalInput?: string;
}

/** Packages also emit `finish` for a stream that ended early. A complete Responses stream has no `raw`. */
function getFinishReason({ raw, unified }: LanguageModelV4FinishReason, { api }: ProviderSource) {
  if (raw || api !== 'responses' || unified === 'interrupted' || unified === 'error') return raw || undefined;
  return unified === 'other' ? 'incomplete' : 'stop';
}

/** Builds an assistant message from a provider's stream. */
export class ReplyBuilder {
  /** The first error that the stream carried. */
  error: unknown;
  /** Undefined unless the stream reached its finish. */
  finishReason: string | undefined;
  hasOutput = false;
  readonly events: EventReader;
  #isRefusal = false;
  #text = '';
  #textMetadata: SharedV4ProviderMetadata | undefined;
  readonly #calls: StreamedCall[] = [];
  readonly #reasoning = new Map<string, LanguageModelV4ReasoningPart>();
  /** Every block, in order. A package may use one id for several. */
  readonly #reasoningParts: LanguageModelV4ReasoningPart[] = [];
  readonly #characters = { text: 0, reasoning: 0, arguments: 0, stream: 0 };
  #partialLine = '';

  constructor(
    private readonly source: ProviderSource,
    private readonly maxOutputTokens: number,
    private readonly onDelta: ModelCallOptions['onDelta'],
  ) {
    this.events = new EventReader(source, (delta) => this.#addReasoning('unreported', delta));
  }

  /** Whether the stream holds more than the request's output limit allows. */
  get isOverLimit(): boolean {
    const { text, reasoning, arguments: input, stream } = this.#characters;
    const uncounted = isChatProtocol(this.source) ? Math.min(reasoning, MAX_UNCOUNTED_REASONING_TOKENS) : 0;
    const exceeds = (count: number, { base, perToken }: typeof MAX_OUTPUT, extraTokens: number) =>
      count > base + perToken * (this.maxOutputTokens + extraTokens);
    return (
      exceeds(text + input, MAX_OUTPUT, 0) ||
      exceeds(reasoning, MAX_OUTPUT, uncounted) ||
      exceeds(stream, MAX_STREAM, uncounted)
    );
  }

  /** Buffers `chunk`, and returns the complete lines that the provider package should parse. */
  readChunk(chunk: string): string {
    this.#characters.stream += chunk.length;
    const end = chunk.lastIndexOf('\n') + 1;
    const lines = end === 0 ? '' : this.#partialLine + chunk.slice(0, end);
    this.#partialLine = end === 0 ? this.#partialLine + chunk : chunk.slice(end);
    return this.events.readLines(mergeTextEvents(lines));
  }

  add(part: LanguageModelV4StreamPart): void {
    switch (part.type) {
      case 'text-delta':
        this.#text += part.delta;
        this.#textMetadata = part.providerMetadata ?? this.#textMetadata;
        if (part.delta) this.#emit('text', part.delta);
        break;
      case 'text-end':
        if (part.providerMetadata?.openai?.phase) this.#textMetadata = part.providerMetadata;
        break;
      case 'reasoning-start':
        this.#reasoning.delete(part.id);
        this.#addReasoning(part.id, '', part.providerMetadata);
        break;
      case 'reasoning-delta':
        this.#addReasoning(part.id, part.delta, part.providerMetadata);
        break;
      case 'reasoning-end':
        if (part.providerMetadata) this.#addReasoning(part.id, '', part.providerMetadata);
        break;
      case 'tool-input-start':
        this.#openCall(part.id, part.toolName);
        break;
      case 'tool-input-delta':
        this.#addInput(this.#findOpenCall(part.id), part.delta);
        break;
      case 'tool-call': {
        const call = this.#findOpenCall(part.toolCallId) ?? this.#openCall(part.toolCallId, part.toolName);
        call.finalInput = part.input.trim() || '{}';
        call.metadata = part.providerMetadata ?? null;
        if (call.input === '' && call.finalInput !== '{}') this.#addInput(call, part.input);
        break;
      }
      case 'error':
        this.error ??= part.error;
        break;
      case 'finish':
        this.finishReason = getFinishReason(part.finishReason, this.source);
        this.#isRefusal = part.finishReason.unified === 'content-filter';
        break;
      default:
      // The other part types carry no content.
    }
  }

  getUsage(): UsageReport {
    return this.events.usage.toReport(this.finishReason !== undefined);
  }

  /** The outcome of a stream that finished for `reason`. */
  buildResult(
    reason: string,
    outputTokens = 0,
  ): { message: AssistantMessage; ending: ReplyEnding } | { failure: ModelFailure } {
    const message = this.#toMessage();
    const ending = classifyEnding(getModelRef(this.source), {
      reason,
      upstreamReason: this.events.upstreamReason,
      isRefusal: this.#isRefusal,
      message,
      hasReasoning: this.#reasoningParts.length > 0 || message.text !== this.#text,
      isAtOutputLimit: outputTokens >= this.maxOutputTokens,
    });
    if (typeof ending !== 'string') return { failure: ending };
    // A call truncated before its first argument must not be mistaken for a call without arguments.
    const lastCall = message.calls.at(-1);
    if (ending === 'output_limit' && lastCall && this.#calls.at(-1)?.input.trim() === '')
      lastCall.input = '{';
    return { message, ending };
  }

  #toMessage(): AssistantMessage {
    const { usesReasoningContent, reasoningDetails: details } = this.events;
    const [inlineBlock = '', inlineReasoning = ''] = INLINE_REASONING.exec(this.#text) ?? [];
    const reasoning = joinReasoning(this.#reasoningParts) + inlineReasoning.trim();
    const echo: Echo = {
      model: getModelRef(this.source),
      reasoning: isChatProtocol(this.source) && !usesReasoningContent ? [] : this.#reasoningParts,
      calls: this.#calls.map(({ metadata }) => metadata),
      text: this.#textMetadata,
      details: details.length > 0 ? details : undefined,
      usesReasoningContent: usesReasoningContent || undefined,
    };
    const needsEcho =
      echo.reasoning.length > 0 ||
      echo.calls.some(Boolean) ||
      echo.text ||
      echo.details ||
      usesReasoningContent;
    return {
      role: 'assistant',
      text: this.#text.slice(inlineBlock.length),
      calls: this.#calls.map(({ id, name, input, finalInput = input }) =>
        fromDispatchCall({ id, name, input: finalInput }),
      ),
      ...(reasoning && { reasoning }),
      ...(needsEcho && { echo: packEcho(echo, reasoning) }),
    };
  }

  #emit(kind: DeltaKind, delta: string): void {
    this.hasOutput = true;
    this.#characters[kind] += delta.length;
    this.onDelta(kind, delta);
  }

  #addReasoning(id: string, delta: string, metadata?: SharedV4ProviderMetadata): void {
    let part = this.#reasoning.get(id);
    if (delta || !part) this.#emit('reasoning', delta);
    if (!part) {
      this.#reasoning.set(id, (part = { type: 'reasoning', text: '' }));
      this.#reasoningParts.push(part);
    }
    part.text += delta;
    part.providerOptions = metadata ?? part.providerOptions;
  }

  #findOpenCall(id: string): StreamedCall | undefined {
    return this.#calls.findLast((call) => call.id === id && call.finalInput === undefined);
  }

  #openCall(id: string, name: string): StreamedCall {
    const call = { id, name, input: '', metadata: null };
    this.#calls.push(call);
    return call;
  }

  #addInput(call: StreamedCall | undefined, delta: string): void {
    if (call) call.input += delta;
    if (delta) this.#emit('arguments', delta);
  }
}
