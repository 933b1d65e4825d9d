import type { EventPayloads, EventType } from '../../../machines/events.ts';
import type { LoggedEvent } from '../../../runtime/operations/queries/events.ts';

type EventOfType<Type extends EventType> = Extract<LoggedEvent, { type: Type }>;

export interface ToolCallEntry {
  kind: 'call';
  key: number;
  tool: string;
  /** Undefined if the `tool_call` event precedes the loaded events. */
  call?: EventOfType<'tool_call'>;
  /** The id of the message with the untruncated arguments. */
  messageId?: number | undefined;
  approval?: { id: string; decision?: string };
  result?: EventOfType<'tool_result'>;
}

export interface AssistantEntry {
  kind: 'reply';
  key: number;
  event: EventOfType<'assistant_message'>;
  usage?: EventPayloads['usage_delta'] | undefined;
  context?: EventPayloads['context_usage'];
}

export interface IncomingEntry {
  kind: 'incoming';
  key: number;
  event: EventOfType<'prompt_sent' | 'message_queued' | 'message_delivered'>;
}

export type DisplayEntry =
  ToolCallEntry | AssistantEntry | IncomingEntry | { kind: 'note'; key: number; event: LoggedEvent };

/** Groups calls with their results and replies with their usage. `pending` has the undelivered messages. */
export function toEntries(events: readonly LoggedEvent[]): {
  entries: DisplayEntry[];
  pending: IncomingEntry[];
} {
  const entries: DisplayEntry[] = [];
  const calls = new Map<string, ToolCallEntry>();
  const pending = new Map<string, IncomingEntry>();
  let reply: AssistantEntry | undefined;

  const addCall = (callId: string, call: ToolCallEntry) => {
    calls.set(callId, call);
    entries.push(call);
    return call;
  };
  const takeUsage = () => {
    // `retry_finished` is logged between a model call's `usage_delta` and its `assistant_message`.
    const index = entries.findLastIndex(
      (entry) => entry.kind !== 'note' || entry.event.type !== 'retry_finished',
    );
    const last = entries[index];
    if (last?.kind !== 'note' || last.event.type !== 'usage_delta') return undefined;
    entries.splice(index, 1);
    return last.event.payload;
  };

  for (const event of events) {
    const key = event.seq;
    const call = 'callId' in event.payload ? calls.get(event.payload.callId) : undefined;
    if ('deliveryId' in event.payload) pending.delete(event.payload.deliveryId);

    if (event.type === 'prompt_sent' || event.type === 'message_delivered') {
      entries.push({ kind: 'incoming', key, event });
    } else if (event.type === 'message_queued') {
      pending.set(event.payload.deliveryId, { kind: 'incoming', key, event });
    } else if (event.type === 'assistant_message') {
      reply = { kind: 'reply', key, event, usage: takeUsage() };
      entries.push(reply);
    } else if (event.type === 'context_usage' && reply) {
      reply.context = event.payload;
    } else if (event.type === 'tool_call') {
      const { callId, tool } = event.payload;
      addCall(callId, { kind: 'call', key, tool, call: event, messageId: reply?.event.payload.messageId });
    } else if (event.type === 'tool_result') {
      (call ?? addCall(event.payload.callId, { kind: 'call', key, tool: event.payload.tool })).result = event;
    } else if (event.type === 'approval_requested' && call) {
      call.approval = { id: event.payload.approvalId };
    } else if (event.type === 'approval_decided' && call) {
      call.approval = { id: event.payload.approvalId, decision: event.payload.decision };
    } else {
      entries.push({ kind: 'note', key, event });
    }
  }
  return { entries, pending: [...pending.values()] };
}
