import { z } from 'zod';
import {
  createSession,
  resolveSession,
  SessionRequest,
  startTurn,
  TurnRequest,
} from '../../runtime/operations/commands/sessions.ts';
import {
  listSessions,
  listSessionMessages,
  MessageView,
  SessionView,
  toSessionView,
} from '../../runtime/operations/queries/conversations.ts';
import { SessionResult } from '../../runtime/operations/queries/jobs.ts';
import { JobAccepted, JobMode, replyWithJob } from '../job-reply.ts';
import { setNextLink, OffsetQuery, defineRoute } from '../route.ts';

export const sessionRoutes = {
  'POST /api/sessions': defineRoute({
    summary: 'Start a conversation',
    access: 'act',
    status: 201,
    body: SessionRequest,
    reply: z.object({ session_id: z.string() }),
    handle: ({ runtime, caller, body }) => ({ session_id: createSession(runtime, caller, body).ref }),
  }),

  'GET /api/sessions': defineRoute({
    summary: 'Conversations, the most recently used first',
    access: 'read',
    query: OffsetQuery,
    reply: z.array(SessionView),
    handle({ runtime, caller, query, ctx }) {
      const { items, next } = listSessions(runtime, caller, query);
      setNextLink(ctx, 'offset', next);
      return items;
    },
  }),

  'GET /api/sessions/:id': defineRoute({
    summary: 'One conversation',
    access: 'read',
    reply: SessionView,
    handle: ({ runtime, caller, id }) => toSessionView(runtime, resolveSession(runtime, caller, id)),
  }),

  'GET /api/sessions/:id/messages': defineRoute({
    summary: 'What was said in a conversation, oldest first',
    access: 'read',
    query: OffsetQuery,
    reply: z.array(MessageView),
    handle({ runtime, caller, id, query, ctx }) {
      const { items, next } = listSessionMessages(runtime, resolveSession(runtime, caller, id), query);
      setNextLink(ctx, 'offset', next);
      return items;
    },
  }),

  'POST /api/sessions/:id/message': defineRoute({
    summary: 'Take a turn in a conversation, as a job',
    access: 'act',
    startsWork: true,
    query: JobMode,
    body: TurnRequest,
    reply: z.union([SessionResult, JobAccepted]),
    handle(request) {
      const { runtime, caller, id, body } = request;
      const session = resolveSession(runtime, caller, id);
      return replyWithJob<z.infer<typeof SessionResult>>(request, () =>
        startTurn(runtime, caller, session, body),
      );
    },
  }),
};
