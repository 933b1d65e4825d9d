import type { ModelFailure, ReplyEnding } from '../../machines/types.ts';
import type { GenerationConfig, ModelSource } from './config.ts';

export interface ToolCall {
  id: string;
  name: string;
  /** JSON text as the model wrote it, which may be malformed. */
  input: string;
}

/** The author of a `user` message that is not the prompt of a turn. */
type MessageOrigin = 'operator' | 'agent' | 'child' | 'runtime' | 'summary';

export interface UserMessage {
  role: 'user';
  text: string;
  origin?: MessageOrigin;
}

export interface AssistantMessage {
  role: 'assistant';
  text: string;
  calls: ToolCall[];
  /** The text of the model's reasoning, if its provider exposes it. */
  reasoning?: string;
  /** JSON that must be resent to the model with this message, such as signed reasoning. */
  echo?: unknown;
}

/** Results follow their assistant message directly, in the order in which the calls ended. */
export interface ToolMessage {
  role: 'tool';
  callId: string;
  name: string;
  text: string;
  isError: boolean;
}

export type Message = UserMessage | AssistantMessage | ToolMessage;

/** Token counts that do not overlap: the prompt's size is the sum of all but `outputTokens`. */
export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
}

/** The description of a tool in a model request. */
export interface ToolDeclaration {
  name: string;
  description: string;
  inputSchema: Record<string, unknown>;
}

/** Plain JSON, so that it can be sent to a worker or a node. */
export interface ModelRequest {
  source: ModelSource;
  system: string;
  messages: readonly Message[];
  tools: readonly ToolDeclaration[];
  /** `summary` asks for text that will replace the messages, and is not a step of the agent. */
  purpose: 'step' | 'summary';
  maxOutputTokens: number;
  generation?: GenerationConfig | undefined;
  /** The JSON Schema of the final answer. It is sent only where the provider can enforce it on this request. */
  outputSchema?: Record<string, unknown> | undefined;
  /** A stream that is silent for this long fails, and may be retried. */
  idleMs: number;
}

/** The usage that a provider reported for a call, regardless of its outcome. */
export interface UsageReport {
  /** Null when the provider reported none. */
  usage: Usage | null;
  /** `usage` dates from before the end of the stream, so its `outputTokens` is only a lower bound. */
  isUsagePartial?: boolean | undefined;
  /** The cost that the provider reported, in US dollars. */
  costUsd?: number | undefined;
}

/** How a call ended. */
export type ModelResult = UsageReport & {
  /** Describes how the request was changed to fit the model. Shown in the health view. */
  notice?: string;
} & (
    | { kind: 'replied'; message: AssistantMessage; ending: ReplyEnding }
    /** `accepted`: the provider may have begun to generate, so it may bill for the call. */
    | { kind: 'failed'; failure: ModelFailure; accepted: boolean }
    /** `isUnanswered`: the provider had been silent for a long time. */
    | { kind: 'aborted'; isUnanswered?: boolean }
  );

/** The part of a reply that a streamed delta belongs to. `arguments` are those of a tool call. */
export type DeltaKind = 'text' | 'reasoning' | 'arguments';

export interface ModelCallOptions {
  signal: AbortSignal;
  /** Receives all streamed output. An empty `reasoning` delta reports reasoning whose text is hidden. */
  onDelta: (kind: DeltaKind, delta: string) => void;
}

/** A model as the config and the price table describe it. */
export interface Model {
  /** `provider/model` */
  readonly ref: string;
  readonly provider: string;
  readonly source: ModelSource;
  /** True for the playbook model, which has no provider behind it. */
  readonly isPlaybook: boolean;
  /** An `openai-compatible` server at an address that the price table does not know. */
  readonly isSelfHosted: boolean;
  readonly contextWindow: number | null;
  readonly maxOutputTokens: number;
  /** The price is unknown and `cost` uses the conservative rate of `limits`, which no explicit budget accepts. */
  readonly isPriceEstimated: boolean;
  /** US dollars, or null when the price is unknown and not estimated. */
  getCost(usage: Usage): number | null;
  /** The worst-case cost of a call. `outputTokens` defaults to `maxOutputTokens`. */
  getMaxCost(promptTokens: number, outputTokens?: number): number | null;
}

export interface ModelCatalog {
  /** Throws an Error that names the cause when there is no such provider or playbook. */
  resolve(ref: string): Model;
}
