import { setMaxListeners } from 'node:events';
import type { ConnectionActor, ConnectionAttempt } from '../../../machines/connection.ts';
import { createConnection } from '../../operations/connection.ts';
import { isAccepting } from '../../operations/commands/accept.ts';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../../operations/context.ts';
import { toHeadline } from '../../lib/text.ts';
import { MAX_DELAY_MS, sleepUntil } from '../../lib/async.ts';
import type { ChannelAddress, ChannelDestination } from './address.ts';
import type { ChannelConfig } from './config.ts';
import { handleInboundMessage } from './conversation.ts';
import { OutboxDispatcher } from './outbox-dispatcher.ts';
import type { InboundMessage, ChannelListener, ChannelAdapter } from './adapter.ts';
import { createSignalAdapter } from './adapters/signal.ts';
import { createTelegramAdapter } from './adapters/telegram.ts';
import { createWebhookAdapter } from './adapters/webhooks.ts';
import type { Outbox } from './outbox.ts';
import { RateLimitedClient } from './rate-limited-client.ts';

const MAX_REJECTED_SENDERS = 10;
/** How long `sendNow` waits for a rate limit before it fails. */
const MAX_RATE_LIMIT_WAIT_MS = 30_000;

interface ChannelHost {
  markSeen(sender: ChannelAddress, marker: string): boolean;
  enqueueMessage(to: ChannelDestination, kind: 'reply', text: string): number;
}

function createAdapter(config: ChannelConfig): ChannelAdapter {
  if (config.kind === 'telegram') return createTelegramAdapter(config);
  return config.kind === 'signal' ? createSignalAdapter(config) : createWebhookAdapter(config);
}

/** One configured channel. It is closed when the daemon stops or the channel's config changes. */
export class Channel {
  readonly client: RateLimitedClient;
  readonly dispatcher = new OutboxDispatcher(this);
  /** The time of the last message from each recent sender not in `allow`. Operators look up ids here. */
  readonly rejectedSenders = new Map<string, number>();

  /** Undefined for an outbound-only channel. */
  readonly #connection: ConnectionActor | undefined;
  readonly #abortController = new AbortController();
  readonly #loops = new Set<Promise<void>>();

  constructor(
    readonly runtime: OperationContext,
    private readonly host: ChannelHost,
    readonly outbox: Outbox,
    readonly name: string,
    readonly config: ChannelConfig,
  ) {
    this.client = new RateLimitedClient(createAdapter(config));
    setMaxListeners(0, this.signal);
    if (this.client.adapter.listen) {
      const listen = (attempt: ConnectionAttempt) => this.runLoop(() => this.#listen(attempt));
      this.#connection = createConnection(runtime, `channel/${name}`, listen);
    }
  }

  /** Null until the listener's first attempt has a result, and for an outbound-only channel. */
  get isListening(): boolean | null {
    const snapshot = this.#connection?.getSnapshot();
    if (snapshot?.context.error !== undefined) return false;
    return snapshot?.matches({ active: 'connected' }) || null;
  }

  get signal(): AbortSignal {
    return this.#abortController.signal;
  }

  start(): void {
    this.dispatcher.dispatchDue();
    this.#connection?.send({ type: 'CONNECT' });
  }

  async close(): Promise<void> {
    this.#abortController.abort(new Refusal('unavailable', `The channel "${this.name}" was closed.`));
    this.#connection?.send({ type: 'STOP' });
    this.dispatcher.dispatchDue();
    await Promise.all(this.#loops);
  }

  /** Runs `loop` in the background. `close` aborts `signal` and waits for it. */
  runLoop(loop: () => Promise<void>): void {
    const running: Promise<void> = loop()
      .catch((error: unknown) => {
        if (!this.signal.aborted)
          this.runtime.logger.error({ err: error, channel: this.name }, 'a channel failed');
      })
      .finally(() => this.#loops.delete(running));
    this.#loops.add(running);
  }

  assertAllowed(recipient: string): void {
    const { allow } = this.config;
    if (allow.includes(recipient)) return;
    throw new Refusal(
      'forbidden',
      `The recipient "${toHeadline(recipient)}" is not in channels.${this.name}.allow, which has: ${toHeadline(allow.join(', '), 200)}.`,
    );
  }

  /** Sends immediately. A failure is thrown to the caller, and the message is not retried. */
  async sendNow(recipient: string, text: string): Promise<string> {
    const { name, outbox } = this;
    this.assertAllowed(recipient);
    const id = outbox.allocateId();
    let partCount = 0;
    let failure: string | null = null;
    try {
      const onPartSent = () => void partCount++;
      await this.client.sendMessage(
        { id: String(id), recipient, text, maxRateLimitWaitMs: MAX_RATE_LIMIT_WAIT_MS, onPartSent },
        this.signal,
      );
    } catch (error) {
      this.signal.throwIfAborted();
      failure =
        partCount === 0 ? getErrorMessage(error) : `Part ${partCount + 1} failed. ${getErrorMessage(error)}`;
    }
    outbox.finish(name, outbox.add({ channel: name, recipient }, 'direct', text, Date.now(), id), failure);
    if (failure !== null) throw new Refusal('upstream', failure);
    return `Sent to ${recipient}${partCount > 1 ? ` in ${partCount} parts` : ''}.`;
  }

  async #listen({ send }: ConnectionAttempt): Promise<void> {
    const { client, signal } = this;
    const { store } = this.runtime;
    const cursorKey = `channels.${this.name}.cursor`;
    const listener: ChannelListener = {
      onConnected: () => {
        if (this.isListening === false) client.health.record(null, null);
        send({ type: 'CONNECTED' });
      },
      onMessage: (message) => this.#handleMessage(message),
      loadCursor: () => store.getMeta(cursorKey),
      saveCursor(cursor) {
        store.write('INSERT OR REPLACE INTO meta VALUES (?, ?)', cursorKey, JSON.stringify(cursor));
        return store.committed(signal);
      },
    };
    const { message: error, retryAfterMs = 0 } = client.sanitizeError(
      await client.adapter.listen?.(listener, signal).catch((cause: unknown) => cause),
    );
    signal.throwIfAborted();
    if (this.#connection?.getSnapshot().context.failureCount === 0)
      this.runtime.logger.error({ channel: this.name, error }, 'a channel cannot receive');
    client.health.record(null, error);
    send({ type: 'DISCONNECTED', error, retryAfterMs: Math.min(retryAfterMs, MAX_DELAY_MS) });
  }

  async #handleMessage(message: InboundMessage): Promise<void> {
    const { id, sender, thread } = message;
    const { runtime, host, name, config, signal } = this;
    const recipient = sender.find((senderId) => config.allow.includes(senderId));
    if (recipient === undefined) return this.#recordRejectedSender(sender[0] ?? 'unknown');
    // The message stays unacknowledged until work is accepted, so the service redelivers it after a restart.
    while (!isAccepting(runtime)) await sleepUntil(Date.now() + 1000, signal);
    signal.throwIfAborted();

    // The deduplication key and the new turn are in one commit, so a redelivery finds both or neither.
    const from = { channel: name, recipient, thread };
    if (host.markSeen(from, id)) {
      const reply = await handleInboundMessage(runtime, config, from, message);
      if (reply !== undefined) host.enqueueMessage(from, 'reply', reply);
    }
    await runtime.store.committed(signal);
  }

  #recordRejectedSender(sender: string): void {
    this.rejectedSenders.delete(sender);
    this.rejectedSenders.set(sender, Date.now());
    const [oldest = ''] = this.rejectedSenders.keys();
    if (this.rejectedSenders.size > MAX_REJECTED_SENDERS) this.rejectedSenders.delete(oldest);
  }
}
