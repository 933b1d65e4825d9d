import { z } from 'zod';
import type { EventType } from '../../../../machines/events.ts';
import type { Caller } from '../../../tree/caller.ts';
import type { OperationContext } from '../../../operations/context.ts';
import { type MessageView, toMessageView } from '../../../operations/queries/conversations.ts';
import { type DeliveryView, toDeliveryView } from '../../../operations/queries/deliveries.ts';
import { type EventQuery, queryEventPage } from '../../../operations/queries/events.ts';
import { type CursorPage, takePageById } from '../../../operations/queries/page.ts';
import { PLAN_TASKS_AND_AGENTS, type PlanRecord } from '../record.ts';

export const PlanEventStream = z.enum(['engine', 'actions', 'bridge', 'all']);
type PlanEventStream = z.infer<typeof PlanEventStream>;

const engine: EventType[] = [
  'batch_started',
  'batch_paused',
  'batch_resumed',
  'batch_finished',
  'task_started',
  'task_complete',
  'task_failed',
  'merge_start',
  'merge_success',
  'merge_failed',
];
const actions: EventType[] = ['supervisor_action'];
const bridge: EventType[] = [
  'reply_sent',
  'escalation_sent',
  'broadcast_sent',
  'review_requested',
  'review_completed',
  'review_failed',
  'segment_expansion_requested',
  'segment_expansion_decided',
  'bridge_failed',
];

export const STREAM_EVENT_TYPES: Record<PlanEventStream, EventType[]> = {
  engine,
  actions,
  bridge,
  all: [...engine, ...actions, ...bridge],
};

/** Lists a plan's events, without its agents' conversations. Oldest first; with `before`, newest first. */
export function listPlanEvents(
  runtime: OperationContext,
  caller: Caller,
  { id: plan }: PlanRecord,
  { stream, after, before, limit }: EventQuery & { stream: PlanEventStream },
) {
  const range = before === undefined ? 'ORDER BY seq' : 'AND seq < @before ORDER BY seq DESC';
  return queryEventPage(
    runtime,
    caller,
    limit,
    `work IN (${PLAN_TASKS_AND_AGENTS}) AND type IN (SELECT value FROM json_each(@types)) AND seq > @after ${range} LIMIT @limit + 1`,
    { plan, types: JSON.stringify(STREAM_EVENT_TYPES[stream]), after, before, limit },
  );
}

/** Every message to the plan's agents and its supervisor, newest first. */
export function listPlanMail(
  runtime: OperationContext,
  { id: plan }: PlanRecord,
  { before, limit }: { before: number; limit: number },
): CursorPage<DeliveryView> {
  const receipts = runtime.receipts.selectWhere(
    `target IN (${PLAN_TASKS_AND_AGENTS}) AND kind <> 'result' AND id < @before ORDER BY id DESC LIMIT @limit + 1`,
    { plan, before, limit },
  );
  return takePageById(receipts, limit, (receipt) => toDeliveryView(runtime, receipt));
}

/** The supervisor agent's conversation over all its turns, newest first. */
export const listSupervisorMessages = (
  { messages }: OperationContext,
  { id }: PlanRecord,
  { before, limit }: { before: number; limit: number },
): CursorPage<MessageView> =>
  takePageById(
    messages.selectWhere('thread = ? AND id < ? ORDER BY id DESC', id, before),
    limit,
    toMessageView,
  );
