import { defineExtension } from '../../operations/extension.ts';
import { toDependency } from '../../operations/queries/health.ts';
import { Channels } from './channels.ts';
import { channelsConfig } from './config.ts';
import { getChannelHealth } from './views.ts';

/** Sends messages to chat services, and starts a turn for each message from an allowed sender. */
export const channelsExtension = defineExtension({
  name: 'channels',
  config: channelsConfig,
  // `thread` is the topic of the recipient's chat, if the chat has topics.
  migrations: ['ALTER TABLE outbox ADD COLUMN thread TEXT;'],
  start: (context) => Channels.start(context),
  status: ({ all }: Channels) => ({
    dependencies: [...all.values()].map((channel) =>
      toDependency('channel', channel.name, getChannelHealth(channel)),
    ),
  }),
});
