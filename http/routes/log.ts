import { z } from 'zod';
import {
  loadWork,
  loadEvents,
  loadMessage,
  loadTranscript,
} from '../../runtime/operations/history/queries.ts';
import { MessageView } from '../../runtime/operations/queries/conversations.ts';
import { listDiagnostics, LoggedEvent } from '../../runtime/operations/queries/events.ts';
import { EventPageQuery, EventPage, toEventPage } from '../event-page.ts';
import { BeforeQuery, AfterQuery, createLimitSchema, setNextLink, defineRoute } from '../route.ts';

export const logRoutes = {
  'GET /api/runtime/tasks/:id/events': defineRoute({
    summary: "An item's events, oldest first; with `before`, newest first",
    access: 'read',
    query: EventPageQuery,
    reply: EventPage,
    async handle({ runtime, caller, id, query, ctx }) {
      const record = await loadWork(runtime, caller, id);
      return toEventPage(ctx, query, await loadEvents(runtime, caller, record, query));
    },
  }),

  'GET /api/runtime/tasks/:id/transcript': defineRoute({
    summary: "An agent's conversation in whole messages, oldest first",
    access: 'read',
    query: AfterQuery,
    reply: z.object({ messages: z.array(MessageView) }),
    async handle({ runtime, caller, id, query, ctx }) {
      const record = await loadWork(runtime, caller, id);
      const { items, next } = await loadTranscript(runtime, record, query.after, query.limit);
      setNextLink(ctx, 'after', next);
      return { messages: items };
    },
  }),

  'GET /api/messages/:id': defineRoute({
    summary: "The whole message behind an event's messageId",
    access: 'read',
    reply: MessageView,
    handle: ({ runtime, caller, id }) => loadMessage(runtime, caller, Number(id)),
  }),

  'GET /api/diagnostics': defineRoute({
    summary: 'Crashes, retries, timeouts and failures, newest first',
    access: 'read',
    query: BeforeQuery.extend({ limit: createLimitSchema(200) }),
    reply: z.object({ events: z.array(LoggedEvent) }),
    handle({ runtime, caller, query, ctx }) {
      const { items, next } = listDiagnostics(runtime, caller, query.before, query.limit);
      setNextLink(ctx, 'before', next);
      return { events: items };
    },
  }),
};
