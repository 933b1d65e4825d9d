import { z } from 'zod';
import { Recipient } from '../../runtime/extensions/channels/address.ts';
import { channelsExtension } from '../../runtime/extensions/channels/index.ts';
import { MAX_MESSAGE_LENGTH } from '../../runtime/extensions/channels/outbox.ts';
import {
  ChannelView,
  OutboxMessageView,
  toChannelView,
  toOutboxMessageView,
} from '../../runtime/extensions/channels/views.ts';
import { NonBlankText } from '../../runtime/lib/parse.ts';
import { getErrorMessage } from '../../runtime/lib/refusal.ts';
import { ProbeResult } from '../../runtime/operations/queries/health.ts';
import { takePageById } from '../../runtime/operations/queries/page.ts';
import { BeforeQuery, setNextLink, defineRoute, type RouteRequest, UnpagedQuery } from '../route.ts';

const getChannels = ({ extensions }: RouteRequest['runtime']) => extensions.getService(channelsExtension);

export const channelRoutes = {
  'GET /api/channels': defineRoute({
    summary: 'The configured channels, with their measured health',
    access: 'oversee',
    query: UnpagedQuery,
    reply: z.object({ channels: z.array(ChannelView) }),
    handle: ({ runtime }) => ({ channels: [...getChannels(runtime).all.values()].map(toChannelView) }),
  }),

  'GET /api/channels/:id/messages': defineRoute({
    summary: "A channel's queued, recently sent and failed messages, newest first",
    access: 'oversee',
    query: BeforeQuery,
    reply: z.object({ messages: z.array(OutboxMessageView) }),
    handle({ runtime, id, query, ctx }) {
      const { name, outbox } = getChannels(runtime).getChannel(id);
      const messages = outbox.listMessages(name, query.before);
      const { items, next } = takePageById(messages, query.limit, toOutboxMessageView);
      setNextLink(ctx, 'before', next);
      return { messages: items };
    },
  }),

  'POST /api/channels/:id/send': defineRoute({
    summary: 'Send one message, and wait until the service has accepted it',
    access: 'operate',
    // If only the outbox write fails, an error response would make the caller send a duplicate.
    worksOnFullDisk: true,
    body: z.object({ recipient: Recipient, message: NonBlankText.max(MAX_MESSAGE_LENGTH) }),
    reply: z.object({ channel: z.string(), delivered: z.literal(true), detail: z.string() }),
    async handle({ runtime, id, body }) {
      const detail = await getChannels(runtime).getChannel(id).sendNow(body.recipient, body.message);
      return { channel: id, delivered: true as const, detail };
    },
  }),

  'POST /api/channels/:id/probe': defineRoute({
    summary: "Check a channel's connection and credentials, without posting in a chat",
    access: 'operate',
    worksOnFullDisk: true,
    reply: ProbeResult,
    async handle({ runtime, id }) {
      const { client, signal } = getChannels(runtime).getChannel(id);
      const startedAt = Date.now();
      const result = await client.probe(signal).then(
        (detail) => ({ ok: true, detail }),
        (error: unknown) => ({ ok: false, detail: getErrorMessage(error) }),
      );
      return { ...result, elapsed_ms: Date.now() - startedAt };
    },
  }),
};
