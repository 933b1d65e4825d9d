import { z } from 'zod';
import { getReasoning } from '../../models/echo.ts';
import { isAgent, getThreadId } from '../../work/agent/record.ts';
import { type Caller, getOwnerScope } from '../../tree/caller.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../context.ts';
import type { StoredMessage } from '../../tree/tables/messages.ts';
import type { StoredSession } from '../../tree/tables/sessions.ts';
import { toIsoTimestamp } from '../../lib/time.ts';
import type { WorkRecord } from '../../tree/record.ts';
import { type CursorPage, takePage, takePageById } from './page.ts';

export const SessionView = z.object({
  session_id: z.string(),
  agent: z.string(),
  sender: z.string(),
  channel: z.string(),
  user: z.string().optional(),
  workspace: z.string().optional(),
  isolation: z.literal('worktree').optional(),
  status: z.enum(['active', 'idle']),
  /** The turn that is running. */
  work_id: z.string().optional(),
  created_at: z.iso.datetime(),
  updated_at: z.iso.datetime(),
  message_count: z.number(),
  last_message_preview: z.string().nullable(),
});
export type SessionView = z.infer<typeof SessionView>;

/** An untruncated transcript message. */
export const MessageView = z.object({
  id: z.number(),
  work_id: z.string(),
  role: z.enum(['user', 'assistant', 'tool']),
  content: z.string(),
  timestamp: z.iso.datetime(),
  /** On a `user` message that is not a prompt: its author. */
  origin: z.string().optional(),
  /** On an `assistant` message: the model's reasoning, where its provider shows it. */
  reasoning: z.string().optional(),
  calls: z.array(z.object({ id: z.string(), name: z.string(), input: z.string() })).optional(),
  call_id: z.string().optional(),
  is_error: z.boolean().optional(),
});
export type MessageView = z.infer<typeof MessageView>;

export interface OffsetRange {
  offset: number;
  limit: number;
}

export function toSessionView({ turns }: OperationContext, session: StoredSession): SessionView {
  const turn = turns.getActiveTurn(session.id);
  return {
    session_id: session.ref,
    agent: session.agent,
    sender: session.sender,
    channel: session.channel,
    user: session.user ?? undefined,
    workspace: session.workspace ?? undefined,
    isolation: session.isolation ?? undefined,
    status: turn ? 'active' : 'idle',
    work_id: turn && `w${turn.id}`,
    created_at: toIsoTimestamp(session.created_at),
    updated_at: toIsoTimestamp(session.updated_at),
    message_count: session.message_count,
    last_message_preview: session.preview,
  };
}

export function toMessageView({ id, work, ts, message }: StoredMessage): MessageView {
  const view = {
    id,
    work_id: `w${work}`,
    role: message.role,
    content: message.text,
    timestamp: toIsoTimestamp(ts),
  };
  if (message.role === 'user') return { ...view, origin: message.origin };
  if (message.role === 'tool') return { ...view, call_id: message.callId, is_error: message.isError };
  return {
    ...view,
    reasoning: getReasoning(message),
    calls: message.calls.length > 0 ? message.calls : undefined,
  };
}

/** The page's cursor is the next offset. */
function takePageByOffset<Source, Item>(
  sources: Iterable<Source>,
  { offset, limit }: OffsetRange,
  view: (source: Source) => Item,
): CursorPage<Item> {
  return takePage(sources, limit, view, () => ++offset);
}

/** The most recently used first. */
export function listSessions(
  runtime: OperationContext,
  caller: Caller,
  range: OffsetRange,
): CursorPage<SessionView> {
  const sessions = runtime.sessions.selectWhere(
    '@owner IS NULL OR owner = @owner ORDER BY updated_at DESC, id DESC LIMIT @limit + 1 OFFSET @offset',
    { ...range, owner: getOwnerScope(caller) },
  );
  return takePageByOffset(sessions, range, (session) => toSessionView(runtime, session));
}

/** Lists a session's messages, oldest first, excluding tool calls and results. */
export function listSessionMessages(
  { messages }: OperationContext,
  { id }: StoredSession,
  range: OffsetRange,
): CursorPage<MessageView> {
  const visibleMessages = messages.selectWhere(
    'thread = ? AND spoken ORDER BY id LIMIT -1 OFFSET ?',
    id,
    range.offset,
  );
  return takePageByOffset(visibleMessages, range, toMessageView);
}

/** Lists the full transcript of the agent's thread, oldest first. */
export function listTranscript(
  { messages }: OperationContext,
  record: WorkRecord,
  after: number,
  limit: number,
): CursorPage<MessageView> {
  if (!isAgent(record)) throw new Refusal('invalid', `w${record.id} is not an agent, and has no transcript.`);
  const remaining = messages.selectWhere('thread = ? AND id > ? ORDER BY id', getThreadId(record), after);
  return takePageById(remaining, limit, toMessageView);
}
