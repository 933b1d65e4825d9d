import { realpathSync } from 'node:fs';
import type { Client, Reply } from '../../http/client.ts';
import type { SessionView } from '../../runtime/operations/queries/conversations.ts';
import type { ClientOptions } from '../options.ts';
import { indent } from '../terminal.ts';
import { toWorkspaceFields, type WorkspaceOptions } from '../workspace-options.ts';

export interface ChatOptions extends ClientOptions, WorkspaceOptions {
  agent?: string;
  session?: string;
  continue?: boolean;
}

const RECAP_MESSAGES = 6;

async function findLatestSession(client: Client, me: Reply<'GET /api/me'>, options: ChatOptions) {
  const { agent } = options;
  const { workspace, isolation } = toWorkspaceFields(options);
  const directory = workspace && realpathSync(workspace);
  // An operator can list all sessions, and must not resume a client's or a channel's.
  const sender = me.role === 'operator' ? 'operator' : `token:${me.token}`;
  const isOwnSession = (session: SessionView) =>
    session.channel === 'api' &&
    session.sender === sender &&
    session.agent === (agent ?? session.agent) &&
    (!directory || (session.workspace === directory && session.isolation === isolation));
  for await (const sessions of client.pages('GET /api/sessions')) {
    const session = sessions.find(isOwnSession);
    if (session) return session;
  }
  throw new Error('There is no conversation to continue. Leave out --continue to start one.');
}

/** Formats the latest messages, except a running turn's replies, which are replayed separately. */
async function formatRecap(client: Client, { session_id: id, message_count, work_id }: SessionView) {
  const query = { offset: Math.max(0, message_count - RECAP_MESSAGES) };
  const messages = await client.call('GET /api/sessions/:id/messages', { id, query });
  return messages
    .filter((message) => message.role === 'user' || message.work_id !== work_id)
    .map(({ role, content }) => indent(content.trimEnd(), role === 'user' ? '> ' : '  '));
}

/** Resolves the agent, the session to resume and the greeting. Throws if the caller cannot chat. */
export async function prepareChat(client: Client, options: ChatOptions) {
  const me = await client.call('GET /api/me');
  if (me.role === 'viewer') throw new Error('A viewer token only reads, so it cannot chat.');
  const resumed = options.continue
    ? await findLatestSession(client, me, options)
    : options.session === undefined
      ? undefined
      : await client.call('GET /api/sessions/:id', { id: options.session });
  const agent = resumed?.agent ?? options.agent ?? me.default_agent;
  const model = me.agents.find(({ name }) => name === agent)?.model;
  if (!model) {
    const names = me.agents.map(({ name }) => name).join(', ');
    throw new Error(`There is no agent "${agent}" to chat with. The agents are: ${names}.`);
  }
  const scripted = model.startsWith('playbook/') ? ', a script and no language model' : '';
  const { workspace, isolation } = resumed ?? toWorkspaceFields(options);
  const location = workspace ? ` in ${isolation ? 'a worktree of ' : ''}${workspace}` : '';
  const greeting = `Chatting with ${agent} (${model}${scripted})${location}. /help lists the commands.`;
  return {
    agent,
    resumed,
    greeting: [greeting, ...(resumed ? await formatRecap(client, resumed) : [])].join('\n'),
  };
}
