import type { DeliveryEvent } from '../../../machines/delivery.ts';
import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import type { UserMessage } from '../../models/types.ts';
import type { InboxMessage } from '../../tree/tables/receipts.ts';
import { truncate } from '../../lib/text.ts';
import type { WorkTypes } from '../../tree/work.ts';
import type { AgentBase } from './types.ts';

/** A delivery that is parked until the inbox has capacity. */
interface WaitingDelivery {
  send(event: DeliveryEvent): void;
  fail(reason: string): void;
}

const getOrigin = ({ kind, sender }: InboxMessage): UserMessage['origin'] & string =>
  kind === 'result' ? 'child' : sender === 'operator' ? 'operator' : 'agent';

/** Prefixes a message to a supervisor with its sender, because a supervisor has many senders. */
function formatText({ runtime }: AgentBase, { kind, sender, text }: InboxMessage): string {
  if (kind !== 'reply' && kind !== 'escalation') return text;
  const id = Number(sender.slice(1));
  const { agentId, taskId } = (runtime.tree.get(id)?.record ?? runtime.records.get(id))?.attribution ?? {};
  return `${kind === 'reply' ? 'Reply' : 'Escalation'} from ${agentId ?? taskId ?? sender}: ${text}`;
}

/** An agent's unread messages, oldest first. Every removal updates the message's receipt. */
export class Inbox {
  readonly messages: InboxMessage[] = [];
  /** The number of messages that count towards `limits.steer_queue`, which excludes child results. */
  #steerCount = 0;
  #waitingDeliveries: Set<WaitingDelivery> | undefined;

  constructor(private readonly agent: AgentBase) {}

  get hasCapacity(): boolean {
    return !this.#waitingDeliveries?.size && this.#steerCount < this.agent.settings.config.limits.steer_queue;
  }

  /** True if an unread message has mode `interrupt`. The wait for an escalation's answer is not interrupted. */
  get hasInterrupt(): boolean {
    return this.messages.some(({ mode }) => mode === 'interrupt') && !this.openEscalation;
  }

  /** The question of the escalation that the agent waits on. */
  get openEscalation(): WorkTypes['question'] | undefined {
    const { record, runtime } = this.agent;
    const question = runtime.tree.get(record.progress.escalationId ?? 0);
    return question?.is('question') && question.isOpen ? question : undefined;
  }

  /** True for a steering message from an operator or the supervisor while an escalation is open. */
  isAnswer({ kind, sender }: InboxMessage): boolean {
    return kind === 'steer' && (sender === 'operator' || sender === 'supervisor') && !!this.openEscalation;
  }

  addWaitingDelivery(delivery: WaitingDelivery): void {
    (this.#waitingDeliveries ??= new Set()).add(delivery);
  }

  removeWaitingDelivery(delivery: WaitingDelivery): void {
    this.#waitingDeliveries?.delete(delivery);
  }

  add(message: InboxMessage): void {
    const { ref: deliveryId, sender: from, mode, text } = message;
    this.restore(message);
    this.agent.runtime.receipts.setState(message, 'queued');
    this.agent.log('message_queued', { deliveryId, from, mode, text: truncate(text, PREVIEW_LENGTH.text) });
    if (this.isAnswer(message)) this.openEscalation?.accept(JSON.stringify(text), from);
    if (mode === 'interrupt' && !this.openEscalation) this.agent.send({ type: 'STEERED' });
    if (this.agent.parkedOn === 'join') this.agent.send({ type: 'MESSAGE_QUEUED' });
  }

  /** Adds a message whose receipt is already `queued`. */
  restore(message: InboxMessage): void {
    this.messages.push(message);
    if (message.kind !== 'result') this.#steerCount++;
  }

  /** Moves the oldest `count` messages to the transcript, in the same commit as their receipts. */
  read(count: number): void {
    const { agent } = this;
    for (const message of this.messages.splice(0, count)) {
      if (message.kind !== 'result') this.#steerCount--;
      const preview = agent.appendMessage({
        role: 'user',
        origin: getOrigin(message),
        text: formatText(agent, message),
      });
      agent.runtime.receipts.setState(message, 'delivered');
      agent.log('message_delivered', {
        ...preview,
        deliveryId: message.ref,
        from: message.sender,
        kind: message.kind,
      });
    }
    for (const delivery of this.#waitingDeliveries ?? []) {
      if (this.#steerCount >= agent.settings.config.limits.steer_queue) break;
      delivery.send({ type: 'ROOM' });
    }
  }

  /** Marks every unread message and every parked delivery as undelivered. */
  close(reason: string): void {
    for (const message of this.messages.splice(0)) this.markUndelivered(message, reason);
    this.#steerCount = 0;
    for (const delivery of this.#waitingDeliveries ?? []) delivery.fail(reason);
  }

  markUndelivered(
    message: InboxMessage,
    reason: string,
    state: 'undelivered' | 'killed' | 'rate_limited' = 'undelivered',
  ): void {
    this.agent.runtime.receipts.setState(message, state, reason);
    this.agent.log('message_undelivered', { deliveryId: message.ref, from: message.sender, reason });
  }
}
