import { HealthStats } from '../../models/health.ts';
import { redactSecrets } from '../../lib/redaction.ts';
import { truncate } from '../../lib/text.ts';
import { sleepUntil } from '../../lib/async.ts';
import { type ChannelAdapter, ChannelError, type OutboundMessage } from './adapter.ts';
import { splitMessage } from './split.ts';

const REQUEST_TIMEOUT_MS = 30_000;
/** Applies across recipients. Telegram accepts 30 messages per second from one bot. */
const MIN_SEND_INTERVAL_MS = 35;

interface SendRequest extends OutboundMessage {
  /** The send fails if a rate limit would delay a part for longer than this. */
  maxRateLimitWaitMs?: number;
  /** Called with the length of each part that was sent, and awaited before the next part. */
  onPartSent: (length: number) => void | Promise<void>;
}

/** Wraps an adapter with message splitting, rate limiting, health metrics and error redaction. */
export class RateLimitedClient {
  readonly health = new HealthStats();
  /** These times are on the monotonic clock, so setting the wall clock does not delay a message. */
  #nextSendAt = 0;
  readonly #nextSendAtByRecipient = new Map<string, number>();

  constructor(readonly adapter: ChannelAdapter) {}

  async sendMessage(message: SendRequest, signal: AbortSignal): Promise<void> {
    const { id, recipient, thread, maxRateLimitWaitMs = Infinity, onPartSent } = message;
    const { adapter } = this;
    const escape = (text: string) => adapter.escape(text, recipient);
    for (const part of splitMessage(message.text, adapter.maxLength, escape)) {
      const deadline = performance.now() + maxRateLimitWaitMs;
      // Services reject a message that contains only whitespace.
      for (let isSent = part.trim() === ''; !isSent;) {
        await this.#waitForRateLimit(recipient, deadline, signal);
        try {
          await this.#measureRequest(
            (signal) => adapter.send({ id, recipient, thread, text: escape(part) }, signal),
            signal,
          );
          isSent = true;
        } catch (error) {
          const { retryAfterMs } = error as ChannelError;
          if (retryAfterMs === undefined) throw error;
          this.#nextSendAt = Math.max(this.#nextSendAt, performance.now() + retryAfterMs);
        } finally {
          // The service measures the interval from when it received the message.
          this.#nextSendAtByRecipient.set(
            recipient,
            performance.now() + adapter.getSendIntervalMs(recipient),
          );
        }
      }
      await onPartSent(part.length);
    }
  }

  probe(signal: AbortSignal): Promise<string> {
    return this.#measureRequest((signal) => this.adapter.probe(signal), signal);
  }

  /** Converts `error` to a `ChannelError` whose message contains no token or URL. */
  sanitizeError(error: unknown): ChannelError {
    if (!(error instanceof ChannelError)) {
      // The messages of fetch and of parsers quote their input.
      const { name, cause } = error as Error & { cause?: { code?: string } };
      if (name === 'TimeoutError')
        return new ChannelError(`The request timed out after ${REQUEST_TIMEOUT_MS / 1000} s.`);
      if (name === 'TypeError')
        return new ChannelError(`The connection failed (${cause?.code ?? 'no cause given'}).`);
      return new ChannelError("The response has an unexpected format. Check the service's URL.");
    }
    const message = redactSecrets(error.message, this.adapter.secrets, '[secret]');
    return new ChannelError(truncate(message, 300), error.isPermanent, error.retryAfterMs);
  }

  async #waitForRateLimit(recipient: string, deadline: number, signal: AbortSignal): Promise<void> {
    const getNextSendAt = () => Math.max(this.#nextSendAt, this.#nextSendAtByRecipient.get(recipient) ?? 0);
    while (getNextSendAt() > performance.now()) {
      if (getNextSendAt() > deadline) {
        const seconds = Math.ceil((getNextSendAt() - performance.now()) / 1000);
        throw new ChannelError(`The service's rate limit lasts another ${seconds} s.`);
      }
      await sleepUntil(Date.now() + Math.ceil(getNextSendAt() - performance.now()), signal);
    }
    this.#nextSendAt = performance.now() + MIN_SEND_INTERVAL_MS;
    this.#nextSendAtByRecipient.set(recipient, performance.now() + this.adapter.getSendIntervalMs(recipient));
  }

  async #measureRequest<Value>(
    call: (signal: AbortSignal) => Promise<Value>,
    signal: AbortSignal,
  ): Promise<Value> {
    signal.throwIfAborted();
    const startedAt = performance.now();
    try {
      const value = await call(AbortSignal.any([signal, AbortSignal.timeout(REQUEST_TIMEOUT_MS)]));
      this.health.record(performance.now() - startedAt, null);
      return value;
    } catch (error) {
      signal.throwIfAborted();
      const failure = this.sanitizeError(error);
      this.health.record(performance.now() - startedAt, failure.message);
      throw failure;
    }
  }
}
