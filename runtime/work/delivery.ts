import { type DeliveryEvent, deliveryMachine, type DeliveryPort } from '../../machines/delivery.ts';
import { createFailure, type Outcome, type SteerMode } from '../../machines/types.ts';
import type { AgentWork } from './agent/agent.ts';
import type { InboxMessage } from '../tree/tables/receipts.ts';
import { Work } from '../tree/work.ts';
import type { WorkContext } from './types.ts';

export interface DeliverySpec {
  sender: string;
  /** By default, `steer`. */
  kind?: InboxMessage['kind'];
  mode: SteerMode;
  text: string;
}

declare module '../tree/work.ts' {
  interface WorkTypes {
    delivery: DeliveryWork;
  }
}

/** Delivers one steering message to an agent's inbox. It is a child of that agent. */
export class DeliveryWork
  extends Work<DeliverySpec, null, DeliveryEvent, WorkContext>
  implements DeliveryPort
{
  declare readonly parent: AgentWork;

  static create(target: AgentWork, spec: DeliverySpec): DeliveryWork {
    const name = `steer → w${target.id} ${target.record.name}`;
    const record = target.runtime.tree.createRecord(target, { kind: 'delivery', name, spec, progress: null });
    return new DeliveryWork(target.runtime, record, target).spawn();
  }

  protected get machine() {
    return deliveryMachine;
  }

  get message(): InboxMessage {
    const { id, ref, owner, spec } = this.record;
    return { id, ref: ref ?? '', target: this.parent.id, owner, kind: 'steer', ...spec };
  }

  /** An awaited reply bypasses the capacity: its agent reads nothing until then, which would deadlock. */
  hasCapacity(): boolean {
    const { inbox } = this.parent;
    return inbox.hasCapacity || inbox.isAnswer(this.message);
  }

  waitForCapacity(): void {
    this.runtime.receipts.setState(this.message, 'parked');
    this.parent.inbox.addWaitingDelivery(this);
  }

  enqueue(): void {
    this.parent.inbox.add(this.message);
  }

  fail(reason: string): void {
    this.send({ type: 'END', outcome: createFailure('unknown', reason) });
  }

  /** Fails the delivery: the sender lost its connection, and a late delivery could duplicate a retry. */
  override recover(): void {
    this.fail('Troupe restarted while the message was waiting for capacity in the queue.');
  }

  protected override onEnded({ state, text }: Outcome): void {
    this.parent.inbox.removeWaitingDelivery(this);
    if (state !== 'succeeded')
      this.parent.inbox.markUndelivered(this.message, text, state === 'cancelled' ? 'killed' : 'undelivered');
  }
}
