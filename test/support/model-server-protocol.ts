import type { IncomingHttpHeaders } from 'node:http';

export interface RequestMessage {
  role: 'user' | 'assistant' | 'tool';
  text: string;
  calls?: { id: string; name: string; args }[];
  callId?: string;
}

/** A request in a protocol-independent form. Each text block of a user turn is a separate message. */
export interface ModelServerRequest {
  model: string;
  system: string;
  messages: RequestMessage[];
  tools: string[];
  maxOutputTokens: number | undefined;
  /** The JSON Schema that the request asks the provider to enforce on the answer. */
  outputSchema: unknown;
  body;
  headers: IncomingHttpHeaders;
}

export interface ModelReply {
  text?: string;
  /** How many events carry the text. By default, one for each word. */
  chunks?: number;
  reasoning?: string;
  /** A string in `args` is sent unchanged, so it can be malformed. */
  calls?: { name: string; args?: unknown; id?: string }[];
  /**
   * The counts do not overlap: the prompt's size is `input + cacheRead + cacheWrite`, and `output + hidden` is
   * billed. `hidden` is reasoning that is not streamed. Null reports no usage.
   */
  usage?: { input: number; output: number; cacheRead?: number; cacheWrite?: number; hidden?: number } | null;
  /** True if the reply reached the output token limit. */
  truncated?: boolean;
  /** The raw finish reason. Overrides the protocol's default. */
  finish?: string;
  /** Streams the reasoning, text and tool arguments, then stays open. */
  hang?: boolean;
  /** Streams the reasoning, text and tool arguments, then ends without a finish. */
  cut?: boolean;
  /** Destroys the socket where `cut` ends the stream, or before any response header. */
  destroy?: true | 'before-headers';
  /** JSON values to stream as event data, instead of a generated stream. */
  events?: unknown[];
  /** With `status`, the JSON body to send instead of the protocol's error. */
  body?: unknown;
  status?: number;
  headers?: Record<string, string>;
  /** The message of an error: in the body if there is a `status`, and otherwise in the stream, after the text. */
  error?: string;
}

interface StreamContent {
  reasoning?: string;
  text: string[];
  calls: { id: string; name: string; input: string[] }[];
  usage: { input: number; output: number; cacheRead: number; cacheWrite: number; hidden: number } | null;
  truncated: boolean;
  finish?: string;
}

export interface ModelProtocol {
  path: RegExp;
  callPrefix: string;
  /** Throws a ModelRequestError for a request that the real service rejects. */
  read(body, headers: IncomingHttpHeaders, url: string): Omit<ModelServerRequest, 'body' | 'headers'>;
  /** `start` holds all generated output, and `end` the finish reason and the final usage. */
  stream(body, answer: StreamContent): { start: string[]; end: string[] };
  error(status: number, message: string): unknown;
  errorEvent(message: string): string;
}

export class ModelRequestError extends Error {
  status: number;

  constructor(message: string, status = 400) {
    super(message);
    this.status = status;
  }
}

export function assertValid(condition: unknown, message: string): asserts condition {
  if (!condition) throw new ModelRequestError(message);
}

export function assertKnownParameters(body, parameters: string) {
  const known = parameters.split(/\s+/);
  for (const key of Object.keys(body)) assertValid(known.includes(key), `Unknown parameter: '${key}'.`);
}

export const formatEvent = (data: unknown) => `data: ${JSON.stringify(data)}\n\n`;
export const formatNamedEvent = (type: string, fields = {}) =>
  `event: ${type}\n${formatEvent({ type, ...fields })}`;

/** Simulates the opaque signature with which a provider authenticates its reasoning. */
export const sign = (text: string) => Buffer.from(`signed:${text}`).toString('base64');

export const isObject = (value: unknown) =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
export const isName = (name: unknown) => typeof name === 'string' && /^[\w-]{1,64}$/.test(name);
export const isCount = (count: unknown) => Number.isInteger(count) && (count as number) > 0;
