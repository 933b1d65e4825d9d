import { z } from 'zod';
import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import { truncateWithNote } from '../../lib/text.ts';
import { HealthReport, toHealthReport } from '../../operations/queries/health.ts';
import type { Channel } from './channel.ts';
import { NoticeTopic } from './config.ts';
import { OutboxMessageKind, OutboxMessageState, type OutboxMessage, formatOutboxMessage } from './outbox.ts';

export const ChannelView = z.object({
  name: z.string(),
  kind: z.string(),
  two_way: z.boolean(),
  allow: z.array(z.string()),
  notify: z.array(NoticeTopic),
  /** The number of unsent messages. */
  queued: z.number(),
  /** The latest senders who are not on the allow list, newest first. */
  strangers: z.array(z.object({ sender: z.string(), at_unix_ms: z.number() })),
  health: HealthReport,
});
export type ChannelView = z.infer<typeof ChannelView>;

export const OutboxMessageView = z.object({
  id: z.number(),
  recipient: z.string(),
  kind: OutboxMessageKind,
  state: OutboxMessageState,
  due_at_unix_ms: z.number(),
  text: z.string(),
  error: z.string().nullable(),
});
export type OutboxMessageView = z.infer<typeof OutboxMessageView>;

export function getChannelHealth({ client, isListening }: Channel): HealthReport {
  const health = toHealthReport(client.health);
  // A channel whose listener is disconnected is down, even if its sends succeed.
  if (isListening === false) health.state = 'down';
  else if (isListening && health.state === 'unknown') health.state = 'up';
  return health;
}

export function toChannelView(channel: Channel): ChannelView {
  const { name, config, client, outbox, rejectedSenders } = channel;
  return {
    name,
    kind: config.kind,
    two_way: client.adapter.listen !== undefined,
    allow: config.allow,
    notify: config.notify,
    queued: outbox.getBacklog(name).reduce((sum, { count }) => sum + count, 0),
    strangers: [...rejectedSenders].reverse().map(([sender, at_unix_ms]) => ({ sender, at_unix_ms })),
    health: getChannelHealth(channel),
  };
}

export const toOutboxMessageView = (message: OutboxMessage): OutboxMessageView => ({
  id: message.id,
  recipient: message.recipient,
  kind: message.kind,
  state: message.state,
  due_at_unix_ms: message.due_at,
  text: truncateWithNote(formatOutboxMessage(message), PREVIEW_LENGTH.text),
  error: message.error,
});
