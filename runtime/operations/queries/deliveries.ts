import { z } from 'zod';
import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import { SteerMode } from '../../../machines/types.ts';
import { type Caller, canSee, getOwnerScope } from '../../tree/caller.ts';
import { findRecord } from '../commands/address.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../context.ts';
import { parseRowId } from '../../store/ids.ts';
import { InboxMessageKind, type Receipt, ReceiptState } from '../../tree/tables/receipts.ts';
import { truncate, toHeadline } from '../../lib/text.ts';
import { type CursorPage, takePageById } from './page.ts';

export const DeliveryView = z.object({
  delivery_id: z.string(),
  state: ReceiptState,
  reason: z.string().optional(),
  kind: InboxMessageKind,
  mode: SteerMode,
  from: z.string(),
  to: z.string(),
  /** In a plan: an agent's id, a task's id or `supervisor`. */
  from_name: z.string().optional(),
  to_name: z.string().optional(),
  batch_id: z.string().optional(),
  task_id: z.string().optional(),
  /** The delivery's work id while it is parked, so that it can be killed. */
  work_id: z.string().optional(),
  preview: z.string(),
  sent_at_unix_ms: z.number(),
  updated_at_unix_ms: z.number(),
});
export type DeliveryView = z.infer<typeof DeliveryView>;

function getPlanFields(runtime: OperationContext, { sender, target }: Receipt): Partial<DeliveryView> {
  const recipient = findRecord(runtime, target);
  const to = recipient?.attribution;
  if (!to || !(to.agentId || recipient.variant === 'plan')) return {};
  const from = sender.startsWith('w') ? findRecord(runtime, Number(sender.slice(1)))?.attribution : undefined;
  return {
    from_name: from?.agentId ?? from?.taskId ?? sender,
    to_name: to.taskId ? to.agentId : 'supervisor',
    batch_id: to.batchId,
    task_id: to.taskId ?? from?.taskId,
  };
}

export const toDeliveryView = (runtime: OperationContext, receipt: Receipt): DeliveryView => ({
  delivery_id: receipt.ref,
  state: receipt.state,
  reason: receipt.reason ?? undefined,
  kind: receipt.kind,
  mode: receipt.mode,
  from: receipt.sender,
  to: `w${receipt.target}`,
  ...getPlanFields(runtime, receipt),
  work_id: receipt.state === 'parked' ? `w${receipt.id}` : undefined,
  preview: truncate(receipt.text, PREVIEW_LENGTH.text),
  sent_at_unix_ms: receipt.created_at,
  updated_at_unix_ms: receipt.updated_at,
});

export function getDelivery(runtime: OperationContext, caller: Caller, ref: string): DeliveryView {
  const receipt = runtime.receipts.get(parseRowId(ref));
  if (receipt?.ref === ref && canSee(caller, receipt)) return toDeliveryView(runtime, receipt);
  throw new Refusal('unknown', `There is no delivery "${toHeadline(ref)}".`);
}

/** Newest first. */
export function listDeliveries(
  runtime: OperationContext,
  caller: Caller,
  { before, limit, target }: { before: number; limit: number; target: number | undefined },
): CursorPage<DeliveryView> {
  const receipts = runtime.receipts.selectWhere(
    `${target === undefined ? '' : 'target = @target AND'} id < @before AND (@owner IS NULL OR owner = @owner) ORDER BY id DESC`,
    { before, target, owner: getOwnerScope(caller) },
  );
  return takePageById(receipts, limit, (receipt) => toDeliveryView(runtime, receipt));
}
