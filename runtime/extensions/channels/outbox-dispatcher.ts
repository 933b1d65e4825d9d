import { getErrorMessage } from '../../lib/refusal.ts';
import { DAY_MS } from '../../lib/time.ts';
import { sleepUntil, getDelayUntil } from '../../lib/async.ts';
import { getBackoffMs } from '../../lib/backoff.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { NoticeTopic } from './config.ts';
import { ChannelError } from './adapter.ts';
import { type Outbox, type OutboxMessageKind, type OutboxMessage, formatOutboxMessage } from './outbox.ts';
import type { RateLimitedClient } from './rate-limited-client.ts';

const RETRY_BACKOFF = { baseMs: 500, maxMs: 60_000 };
const MAX_RETRY_AGE_MS = DAY_MS;
/** Applies to each topic separately. */
const MIN_NOTICE_INTERVAL_MS = 60_000;

interface OutboundChannel {
  readonly name: string;
  readonly runtime: Pick<OperationContext, 'store' | 'logger'>;
  readonly outbox: Outbox;
  readonly client: RateLimitedClient;
  readonly signal: AbortSignal;
  runLoop(loop: () => Promise<void>): void;
  assertAllowed(recipient: string): void;
}

/** Delivers one channel's outbox messages at least once, and in order for each recipient. */
export class OutboxDispatcher {
  readonly #activeRecipients = new Set<string>();
  /** For each topic, the id of the unsent notice into which further notices are coalesced. */
  readonly #pendingNoticeIds = new Map<OutboxMessageKind, number>();
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly channel: OutboundChannel) {}

  notify(topic: NoticeTopic, recipient: string, compose: () => string): void {
    const { name, outbox, runtime } = this.channel;
    const pendingId = this.#pendingNoticeIds.get(topic);
    if (pendingId !== undefined) return outbox.incrementRepeats(pendingId);
    // The last notice is read from the outbox, so the rate limit also holds across a crash loop.
    const last = outbox.findFirst('channel = ? AND kind = ? ORDER BY id DESC', name, topic);
    if (last?.state === 'queued' && last.due_at > Date.now()) {
      this.#pendingNoticeIds.set(topic, last.id);
      return outbox.incrementRepeats(last.id);
    }
    const dueAt = Math.max(Date.now(), Math.min(last?.due_at ?? 0, Date.now()) + MIN_NOTICE_INTERVAL_MS);
    this.#pendingNoticeIds.set(topic, outbox.add({ channel: name, recipient }, topic, compose(), dueAt));
    runtime.store.afterCommit(this.dispatchDue);
  }

  /** Starts delivery to each recipient with a due message, and sets a timer for the next due time. */
  readonly dispatchDue = (): void => {
    const { name, outbox, runtime, signal } = this.channel;
    clearTimeout(this.#timer);
    if (signal.aborted) return;
    let next = Infinity;
    for (const { recipient, due_at } of outbox.getBacklog(name)) {
      if (this.#activeRecipients.has(recipient)) continue;
      if (due_at <= Date.now()) this.channel.runLoop(() => this.#drainRecipient(recipient));
      else next = Math.min(next, due_at);
    }
    const latest = Date.now() + MIN_NOTICE_INTERVAL_MS;
    if (next <= latest) this.#timer = setTimeout(this.dispatchDue, getDelayUntil(next));
    else if (next < Infinity) {
      outbox.resetFutureDueTimes(name, latest);
      runtime.store.afterCommit(this.dispatchDue);
    }
  };

  async #drainRecipient(recipient: string): Promise<void> {
    const { name, outbox, runtime, signal } = this.channel;
    const dueCondition = "channel = ? AND state = 'queued' AND recipient = ? AND due_at <= ? ORDER BY id";
    this.#activeRecipients.add(recipient);
    let failureCount = 0;
    for (let next; (next = outbox.findFirst(dueCondition, name, recipient, Date.now()));) {
      if (this.#pendingNoticeIds.get(next.kind) === next.id) this.#pendingNoticeIds.delete(next.kind);
      await runtime.store.committed(signal);
      // Read the row again to include the repeats that were just committed.
      const isFinished = await this.#attemptDelivery(outbox.findFirst('id = ?', next.id) ?? next);
      await runtime.store.committed(signal);
      if (isFinished) failureCount = 0;
      else await sleepUntil(Date.now() + getBackoffMs(failureCount++, RETRY_BACKOFF), signal);
    }
    this.#activeRecipients.delete(recipient);
    this.dispatchDue();
  }

  /** Returns true if the message was sent or failed permanently, and false if it must be retried. */
  async #attemptDelivery(message: OutboxMessage): Promise<boolean> {
    const { name, outbox, runtime, client, signal } = this.channel;
    const { id, recipient, thread, sent, due_at, error: lastError } = message;
    try {
      // `allow` may have changed since the message was queued.
      this.channel.assertAllowed(recipient);
      if (lastError !== null && Date.now() - due_at > MAX_RETRY_AGE_MS)
        throw new Error(`The message could not be sent within 24 hours. ${lastError}`);
      const onPartSent = (length: number) => {
        outbox.recordProgress(id, length);
        return runtime.store.committed(signal);
      };
      const text = formatOutboxMessage(message).slice(sent);
      await client.sendMessage({ id: String(id), recipient, thread, text, onPartSent }, signal);
      outbox.finish(name, id, null);
      return true;
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof ChannelError && !error.isPermanent) {
        outbox.recordError(id, error.message);
        return false;
      }
      runtime.logger.error(
        { channel: name, recipient, error: getErrorMessage(error) },
        'a message was not sent',
      );
      outbox.finish(name, id, getErrorMessage(error));
      return true;
    }
  }
}
