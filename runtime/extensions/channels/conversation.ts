import type { Caller } from '../../tree/caller.ts';
import { formatKillReason } from '../../operations/commands/kill.ts';
import { listRoots } from '../../operations/commands/address.ts';
import { createSession, startTurn } from '../../operations/commands/sessions.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../../operations/context.ts';
import { type ChannelDestination, formatThreadSuffix, formatOwner, getSender } from './address.ts';
import type { ChannelConfig } from './config.ts';
import type { InboundMessage } from './adapter.ts';
import { handleAnswer, listOpenQuestions } from './questions.ts';

const HELP_TEXT =
  'Write to talk to the agent. /new starts a new conversation, /questions lists what waits for your answer, and /stop ends your running work.';

/** Combines the message text with its quote and a note about any attachment. */
function formatPrompt({ text, quote, attachment }: InboundMessage): string {
  return [
    quote && `In reply to:\n${quote.replace(/^/gm, '> ')}`,
    text,
    attachment && `[The sender attached a file (${attachment}), which cannot be read on this channel.]`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

/**
 * Runs a command, answers a question or starts a turn for a message from an allowed sender, without I/O.
 * Returns the reply, or undefined if the outcome of a turn will be the reply.
 */
export function handleInboundMessage(
  runtime: OperationContext,
  config: ChannelConfig,
  from: ChannelDestination,
  inbound: InboundMessage,
) {
  const { text } = inbound;
  const { agent = runtime.settings.defaultAgent, budget_usd } = 'url_env' in config ? {} : config;
  const owner = formatOwner(from);
  const caller: Caller = { role: 'client', owner, budgetUsd: budget_usd };
  const threadSuffix = formatThreadSuffix(from);
  const sender = from.recipient + threadSuffix;
  const startSession = () => createSession(runtime, caller, { agent, sender, channel: from.channel });

  if (!text?.trim()) return 'Only text can be read here.';
  try {
    switch (text.trim().toLowerCase()) {
      case '/start':
      case '/help':
        return HELP_TEXT;
      case '/new':
        startSession();
        return 'This is a new conversation.';
      case '/questions':
        return listOpenQuestions(runtime, config, from);
      case '/stop': {
        const jobs = listRoots(runtime, caller);
        const willReply = jobs.some((job) => job.isLive && getSender(job)?.thread === from.thread);
        for (const job of jobs) job.cancel(formatKillReason(caller));
        if (willReply) return undefined;
        return jobs.length === 0 ? 'Nothing is running.' : 'Stopping what runs in the background.';
      }
      default: {
        const reply = handleAnswer(runtime, config, from, inbound);
        if (reply !== undefined) return reply;
        const [latest] = runtime.sessions.selectWhere(
          'owner = ? AND sender = ? ORDER BY id DESC LIMIT 1',
          owner,
          sender,
        );
        const session = latest?.agent === agent ? latest : startSession();
        startTurn(
          runtime,
          caller,
          session,
          { message: formatPrompt(inbound) },
          { kind: 'channel_message', label: `channel:${owner}${threadSuffix}` },
        );
        return undefined;
      }
    }
  } catch (error) {
    if (error instanceof Refusal) return `That was not started. ${error.message}`;
    throw error;
  }
}
