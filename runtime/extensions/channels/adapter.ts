import { toHeadline } from '../../lib/text.ts';

export interface InboundMessage {
  /** Stable across redeliveries. */
  id: string;
  /** All of the sender's ids on the service, such as a phone number and a UUID. */
  sender: string[];
  /** The thread of the chat, such as a Telegram forum topic. */
  thread?: string | undefined;
  /** The text or caption. Undefined if the message has only an attachment. */
  text: string | undefined;
  /** The text of the message that this one replies to, or the part that the sender selected. */
  quote?: string | undefined;
  /** The type of the attachment, such as `photo`. */
  attachment?: string | undefined;
}

export interface OutboundMessage {
  /** Stable across retries. */
  id: string;
  recipient: string;
  thread?: string | null | undefined;
  text: string;
}

export interface ChannelListener {
  /** Called when the service has responded successfully. */
  onConnected(): void;
  /** Resolves once the message is committed. The adapter may then acknowledge it. */
  onMessage(message: InboundMessage): Promise<void>;
  /** Returns the JSON value last passed to `saveCursor`, including before a restart. */
  loadCursor(): unknown;
  /** Stores the position in the service's event stream, and resolves once it is committed. */
  saveCursor(cursor: object): Promise<void>;
}

/** The protocol of one chat service. Each method throws a `ChannelError` on failure. */
export interface ChannelAdapter {
  /** The longest message, in UTF-16 units after escaping. */
  readonly maxLength: number;
  /** Strings to redact from error messages. */
  readonly secrets: readonly string[];
  /** The minimum interval between two messages to `recipient`. */
  getSendIntervalMs(recipient: string): number;
  /** Escapes markup and mentions. */
  escape(text: string, recipient: string): string;
  send(message: OutboundMessage, signal: AbortSignal): Promise<void>;
  /** Checks the connection and the credentials, and returns a description of the result. */
  probe(signal: AbortSignal): Promise<string>;
  /** Passes messages to `listener` until the connection fails. Absent for outbound-only services. */
  listen?(listener: ChannelListener, signal: AbortSignal): Promise<never>;
}

export class ChannelError extends Error {
  constructor(
    message: string,
    /** True if a retry of the same message cannot succeed. */
    readonly isPermanent = false,
    /** Set if the request was rate limited. */
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

export function readChannelSecret(variable: string): string {
  const secret = process.env[variable]?.trim();
  if (!secret) throw new ChannelError(`The environment variable ${variable} is not set.`);
  return secret;
}

/** POSTs `body` as JSON, or GETs if it is undefined. Redirects are not followed: the URL may be a secret. */
export function fetchJson(url: string, body: unknown, signal: AbortSignal, headers = {}): Promise<Response> {
  return fetch(url, {
    method: body === undefined ? 'GET' : 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify(body),
    redirect: 'manual',
    signal,
  });
}

/** Classifies an HTTP error response as permanent, transient or rate limited. */
export function toHttpError(
  service: string,
  response: Response,
  responseText: string,
  retryAfterSeconds?: number,
) {
  const { status, headers } = response;
  const message = `${service} answered ${status}${responseText.trim() && `: ${toHeadline(responseText, 2000)}`}`;
  if (status !== 429) return new ChannelError(message, status < 500 && status !== 408);
  return new ChannelError(
    message,
    false,
    (retryAfterSeconds ?? (Number(headers.get('retry-after')) || 1)) * 1000,
  );
}
