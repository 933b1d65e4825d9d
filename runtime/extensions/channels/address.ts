import { z } from 'zod';
import { isAgent } from '../../work/agent/record.ts';
import type { Work } from '../../tree/work.ts';

/** Accepts an integer too, because Telegram's chat ids are numeric. */
export const Recipient = z.union([z.string().trim().min(1).max(200), z.int()]).pipe(z.coerce.string());

export const ChannelAddress = z.strictObject({ channel: z.string(), recipient: Recipient });
export type ChannelAddress = z.infer<typeof ChannelAddress>;

/** An address with an optional thread, such as a Telegram forum topic. */
export interface ChannelDestination extends ChannelAddress {
  thread?: string | null | undefined;
}

/** Each thread has its own session. This suffix identifies it in the job's label and the session's sender. */
export const formatThreadSuffix = ({ thread }: ChannelDestination): string => (thread ? `#${thread}` : '');

/** Returns the owner key of a sender's work, sessions and memories. */
export const formatOwner = ({ channel, recipient }: ChannelAddress): string => `${channel}:${recipient}`;

/** Returns the sender of the channel message that started the item's job, if there is one. */
export function getSender({ root }: Work): ChannelDestination | undefined {
  const { job, owner, name } = root.record;
  if (job !== 'channel_message' || owner === null) return undefined;
  const colonIndex = owner.indexOf(':');
  return {
    channel: owner.slice(0, colonIndex),
    recipient: owner.slice(colonIndex + 1),
    thread: name.split('#')[1],
  };
}

/** True for a job and for a follow-up turn of its agent, whose outcomes are sent to the job's caller. */
export const producesJobReply = ({ parent, root, record }: Work): boolean =>
  parent === null || (parent === root && isAgent(record) && record.spec.role === 'follow_up');
