import { z } from 'zod';
import { resolveProfile } from '../../work/agent/profile.ts';
import { assertAgentAllowed, getDefaultAgent, RunRequest, spawnAgent } from '../../work/agent/spawn.ts';
import { resolveRequestedWorkspace } from '../../work/workspace/requested.ts';
import { NonBlankText } from '../../lib/parse.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../context.ts';
import { createRef } from '../../store/ids.ts';
import type { StoredSession } from '../../tree/tables/sessions.ts';
import { toHeadline } from '../../lib/text.ts';
import type { JobKind } from '../../tree/record.ts';
import { RunMetadata } from '../../tree/run-metadata.ts';
import type { Work } from '../../tree/work.ts';
import { assertAccepting } from './accept.ts';
import { type Caller, canSee } from '../../tree/caller.ts';

export const SessionRequest = RunRequest.pick({ workspace: true, isolation: true }).extend({
  agent: z.string().optional(),
  user: RunMetadata.shape.user,
});

interface SessionOptions extends z.infer<typeof SessionRequest> {
  sender?: string;
  channel?: string;
}

/** The session is stored by the next commit. */
export function createSession(
  runtime: OperationContext,
  caller: Caller,
  options: SessionOptions,
): StoredSession {
  const {
    agent = getDefaultAgent(runtime, caller),
    sender = caller.owner ?? 'operator',
    channel = 'api',
  } = options;
  assertAccepting(runtime);
  assertAgentAllowed(caller, agent);
  resolveProfile(runtime.settings, runtime.tools, { agent });
  const location = {
    workspace: options.workspace
      ? resolveRequestedWorkspace(runtime.dataDir, caller, options.workspace)
      : null,
    isolation: options.isolation ?? null,
  };
  const id = runtime.tree.ids.next();
  const now = Date.now();
  const counts = { created_at: now, updated_at: now, message_count: 0, preview: null };
  const session = {
    id,
    ref: createRef(id),
    agent,
    owner: caller.owner,
    sender,
    channel,
    ...counts,
    ...location,
    user: options.user ?? null,
  };
  runtime.sessions.insert(session);
  return session;
}

export function resolveSession(runtime: OperationContext, caller: Caller, ref: string): StoredSession {
  const session = runtime.sessions.find(ref.toLowerCase());
  if (session && canSee(caller, session)) return session;
  throw new Refusal('unknown', `There is no session "${toHeadline(ref)}". POST /api/sessions starts one.`);
}

export const TurnRequest = RunRequest.pick({ output_schema: true }).extend({
  ...RunMetadata.shape,
  message: NonBlankText,
  interrupt: z.boolean().optional(),
});

/** Queues a session turn as a job. With `interrupt`, the running turn is cancelled first. */
export function startTurn(
  runtime: OperationContext,
  caller: Caller,
  session: StoredSession,
  {
    message,
    interrupt = false,
    output_schema,
    user = session.user ?? undefined,
    metadata,
  }: z.infer<typeof TurnRequest>,
  job: { kind: JobKind; label: string } = {
    kind: 'session_message',
    label: `gateway:session:${session.ref}`,
  },
): Work {
  if (session.user !== null && user !== session.user)
    throw new Refusal(
      'conflict',
      'This session belongs to another user. Leave "user" out, or start a new session.',
    );
  const turn = spawnAgent(
    runtime,
    {
      task: message,
      agent: session.agent,
      output_schema,
      user,
      metadata,
      workspace: session.workspace ?? undefined,
      isolation: session.isolation ?? undefined,
    },
    { caller, job, session: session.id },
  );
  if (interrupt) runtime.turns.getActiveTurn(session.id)?.cancel('A later message interrupted this turn.');
  turn.start();
  return turn;
}
