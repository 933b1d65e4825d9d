import { isDeepStrictEqual } from 'node:util';
import type { Outcome } from '../../../machines/types.ts';
import { Refusal } from '../../lib/refusal.ts';
import { parseAddress } from '../../operations/commands/address.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { ServiceHooks } from '../../operations/extension.ts';
import type { StoredEvent } from '../../tree/tables/event-log.ts';
import { toHeadline } from '../../lib/text.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { Work, WorkTypes } from '../../tree/work.ts';
import {
  type ChannelAddress,
  type ChannelDestination,
  formatOwner,
  getSender,
  producesJobReply,
} from './address.ts';
import type { Channel } from './channel.ts';
import { channelsConfig, getNoticeRecipient } from './config.ts';
import { formatNotice, NOTICE_TEMPLATES } from './notices.ts';
import { type OutboxMessageKind, Outbox } from './outbox.ts';
import { formatAnswerHint, formatQuestion } from './questions.ts';
import { getWaitNotice } from './wait-notices.ts';

function formatReply({ state, exitClass, text }: Outcome): string {
  if (state === 'succeeded') return text.trim() || 'The agent finished without a reply.';
  // The provider's error text is shown only to operators, in the job.
  return state === 'cancelled' ? `Stopped. ${text}` : `That failed (${exitClass}).`;
}

/** Opens the configured channels, and sends them the replies and notices of work items. */
export class Channels implements ServiceHooks {
  readonly all = new Map<string, Channel>();
  readonly outbox: Outbox;

  private constructor(private readonly runtime: OperationContext) {
    this.outbox = new Outbox(runtime.store);
  }

  /** Recovery emits notices and replies, so channels open before it. They start listening in `resume`. */
  static async start(runtime: OperationContext): Promise<Channels> {
    const service = new Channels(runtime);
    await service.#openAddedChannels();
    return service;
  }

  get #configs() {
    return channelsConfig.read(this.runtime.settings.config).channels;
  }

  resume(): void {
    for (const channel of this.all.values()) channel.start();
  }

  async reconfigure(): Promise<void> {
    for (const [name, channel] of this.all) {
      if (isDeepStrictEqual(channel.config, this.#configs[name])) continue;
      await channel.close();
      this.all.delete(name);
    }
    for (const channel of await this.#openAddedChannels()) channel.start();
  }

  async stop(): Promise<void> {
    await Promise.all([...this.all.values()].map((channel) => channel.close()));
  }

  getChannel(name: string): Channel {
    const channel = this.all.get(name);
    if (channel) return channel;
    const hint = this.all.size > 0 ? `Configured: ${[...this.all.keys()].join(', ')}` : 'The config has none';
    throw new Refusal('unknown', `There is no channel "${toHeadline(name)}". ${hint}.`);
  }

  /** Adds a message to the outbox in the next commit, and returns its id. */
  enqueueMessage(to: ChannelDestination, kind: OutboxMessageKind, text: string): number {
    const id = this.outbox.add(to, kind, text);
    if (Object.hasOwn(this.#configs, to.channel))
      this.runtime.store.afterCommit(() => this.all.get(to.channel)?.dispatcher.dispatchDue());
    else this.outbox.finish(to.channel, id, 'The channel is no longer in the config.');
    return id;
  }

  /** Records `marker` for `sender` in the next commit. Returns false if it was recorded in the last day. */
  markSeen(sender: ChannelAddress, marker: string): boolean {
    const { idempotencyKeys } = this.runtime;
    const key = `${formatOwner(sender)}\n${marker}`;
    if (idempotencyKeys.get(key)) return false;
    idempotencyKeys.put(key, { fingerprint: '', work: 0 });
    return true;
  }

  async #openAddedChannels(): Promise<Channel[]> {
    const { runtime } = this;
    if (Object.keys(this.#configs).length === 0) return [];
    const { Channel } = await import('./channel.ts');
    runtime.tree.endListeners.add(this.#sendReply);
    runtime.events.listeners.add(this.#sendNotices);
    runtime.events.listeners.add(this.#sendWaitNotice);
    runtime.events.listeners.add(this.#sendQuestion);
    const opened = Object.entries(this.#configs)
      .filter(([name]) => !this.all.has(name))
      .map(([name, config]) => new Channel(runtime, this, this.outbox, name, config));
    for (const channel of opened) this.all.set(channel.name, channel);
    return opened;
  }

  readonly #sendReply = (work: Work, outcome: Outcome): void => {
    const sender = getSender(work);
    if (sender && producesJobReply(work)) this.enqueueMessage(sender, 'reply', formatReply(outcome));
  };

  /** Sent once per job and event type, because every member of a batch may emit the same event. */
  readonly #sendWaitNotice = ({ type }: StoredEvent, { id }: WorkRecord): void => {
    const work = this.runtime.tree.get(id);
    const waitNotice = work && getWaitNotice(type, work);
    const sender = waitNotice && getSender(work);
    if (sender && this.markSeen(sender, `w${work.root.id} ${type}`))
      this.enqueueMessage(sender, 'reply', waitNotice);
  };

  #findQuestion(event: StoredEvent): WorkTypes['question'] | undefined {
    if (event.type !== 'question_asked') return undefined;
    const question = this.runtime.tree.get(parseAddress(event.payload.questionId));
    return question?.is('question') ? question : undefined;
  }

  readonly #sendQuestion = (event: StoredEvent): void => {
    const question = this.#findQuestion(event);
    const sender = question && getSender(question);
    if (sender) this.enqueueMessage(sender, 'reply', formatQuestion(question));
  };

  readonly #sendNotices = (event: StoredEvent, record: WorkRecord): void => {
    const notice = NOTICE_TEMPLATES[event.type];
    if (!notice) return;
    const question = this.#findQuestion(event);
    for (const { config, client, dispatcher } of this.all.values()) {
      const recipient = getNoticeRecipient(config, notice.topic);
      if (recipient === undefined) continue;
      const hint = question && client.adapter.listen ? `\n\n${formatAnswerHint(question)}` : '';
      dispatcher.notify(
        notice.topic,
        recipient,
        () => formatNotice(this.runtime, notice, event, record) + hint,
      );
    }
  };
}
