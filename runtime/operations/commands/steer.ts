import { z } from 'zod';
import type { SteerMode } from '../../../machines/types.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../context.ts';
import { isFinalState, ReceiptState } from '../../tree/tables/receipts.ts';
import { type DeliverySpec, DeliveryWork } from '../../work/delivery.ts';
import type { WorkContext } from '../../work/types.ts';
import type { WorkRecord } from '../../tree/record.ts';
import { isSteerable, getRowKind, RowKind } from '../queries/rows.ts';
import { acceptWork, type IdempotencyKey } from './accept.ts';
import type { Caller } from '../../tree/caller.ts';
import { resolveRecord } from './address.ts';

export const SteerReport = z.object({
  requested: z.string(),
  id: z.string(),
  run_id: z.string().nullable(),
  kind: RowKind,
  name: z.string(),
  /** Queued does not imply read; the delivery's receipt tracks that. */
  outcome: z.literal('queued'),
  delivery_id: z.string(),
  state: ReceiptState,
});
export type SteerReport = z.infer<typeof SteerReport>;

/** Starts a delivery to `target`. It completes synchronously unless the inbox is full. */
export function startDelivery(runtime: WorkContext, target: WorkRecord, spec: DeliverySpec): DeliveryWork {
  const agent = runtime.tree.get(target.id);
  if (!agent?.isLive)
    throw new Refusal('unknown', `Nothing is live at w${target.id}: it has already ended (${target.state}).`);
  if (!(agent.is('agent') && isSteerable(target))) {
    const kindName = target.job ? 'job' : getRowKind(target).replace('_', ' ');
    throw new Refusal('conflict', `w${target.id} is a ${kindName}, and only sub-agents can be steered.`, {
      outcome: 'not_steerable',
    });
  }
  if (agent.isStopRequested) {
    throw new Refusal('conflict', `w${target.id} is being stopped, and reads no more messages.`, {
      outcome: 'channel_closed',
    });
  }
  if (!agent.inbox.hasCapacity) runtime.tree.assertCapacity(agent, agent.settings.config.limits);
  const delivery = DeliveryWork.create(agent, spec);
  delivery.start();
  return delivery;
}

interface SteerRequest {
  message: string;
  mode: SteerMode;
  /** Resolve when the agent has read the message, instead of when it is queued. */
  waitForDelivery: boolean;
  idempotencyKey: IdempotencyKey | undefined;
}

export async function steerRun(
  runtime: OperationContext,
  caller: Caller,
  address: string,
  { message, mode, waitForDelivery, idempotencyKey }: SteerRequest,
  signal: AbortSignal,
): Promise<SteerReport> {
  const target = resolveRecord(runtime, caller, address);
  const spec = { sender: 'operator', mode, text: message };
  const delivery = await acceptWork(runtime, caller, idempotencyKey, () =>
    startDelivery(runtime, target, spec),
  );
  const isSettled = waitForDelivery ? isFinalState : (state: ReceiptState) => state !== 'parked';
  const {
    ref: delivery_id,
    state,
    reason,
  } = await runtime.receipts.waitForState(delivery.id, isSettled, signal);
  if (state === 'killed' || state === 'undelivered') {
    throw new Refusal('conflict', `The message was not delivered. ${reason}`, {
      outcome: state === 'killed' ? 'killed' : 'channel_closed',
      delivery_id,
    });
  }
  const { id, ref, name } = target;
  return {
    requested: address,
    id: `w${id}`,
    run_id: ref,
    kind: getRowKind(target),
    name,
    outcome: 'queued',
    delivery_id,
    state,
  };
}
