import { setTimeout } from 'node:timers/promises';
import { resolveAddress } from '../address.ts';
import { formatTable } from '../format.ts';
import { assertAllKilled, renderKill } from '../render/kill-report.ts';
import { fetchTasks, renderTasks } from '../render/task-table.ts';
import { toSingleLine } from '../terminal.ts';
import type { Conversation } from './conversation.ts';

/** After this time, the prompt returns and the steer continues in the background. */
const STEER_TIMEOUT_MS = 1000;

interface CommandInput {
  chat: Conversation;
  /** The text after the command name. */
  text: string;
  /** The first word of `text`, and the remainder. */
  id: string;
  rest: string;
  /** Registers a promise that the chat awaits at the end of piped input. */
  defer(work: Promise<unknown>): void;
}

interface SlashCommand {
  usage: string;
  description: string;
  run(input: CommandInput): unknown;
}

/** Without an id, it applies to the only displayed approval, never to one that was not displayed. */
async function decideApproval(
  { chat, id }: CommandInput,
  body: { decision: 'approve' | 'deny'; reason?: string },
) {
  const [firstApproval, ...others] = chat.approvals;
  if (!id && others.length > 0) throw new Error(`Say which: ${[...chat.approvals].join(', ')}.`);
  if (!id && firstApproval && chat.closedApprovals.size > 0)
    throw new Error(
      `An earlier approval no longer waits. To answer ${firstApproval}, type /${body.decision} ${firstApproval}.`,
    );
  const approvalId = id || firstApproval;
  if (!approvalId) throw new Error('Nothing in this chat is waiting for approval.');
  const decided = await chat.client.call('POST /api/approvals/:id', { id: approvalId, body });
  chat.approvals.delete(decided.id);
  chat.closedApprovals.delete(decided.id);
  const verb = body.decision === 'deny' ? 'Denied' : 'Approved';
  chat.screen.printNotice(`${verb} ${decided.id}: ${toSingleLine(decided.subject)}`);
}

const COMMANDS: Record<string, SlashCommand> = {
  bg: {
    usage: '<task>',
    description: 'start a sub-agent, and show its result when it ends',
    run: ({ chat, text }) => chat.startInBackground(text),
  },

  sessions: {
    usage: '',
    description: 'list the live work, from every way in',
    run: async ({ chat }) => chat.screen.printResult(renderTasks(await fetchTasks(chat.client))),
  },

  steer: {
    usage: '<id> <message>',
    description: 'send a running sub-agent a message',
    async run({ chat, id: address, rest: message, defer }) {
      const { client, screen } = chat;
      const id = await resolveAddress(client, address);
      const sending = client.call('POST /api/runtime/tasks/:id/message', { id, body: { message } }).then(
        (sent) => screen.printResult(`Message queued for ${sent.id} ${toSingleLine(sent.name)}.`),
        (error: unknown) => chat.reportError(error),
      );
      defer(sending);
      if (await Promise.race([sending, setTimeout(STEER_TIMEOUT_MS, 'parked')]))
        screen.printNotice(
          `${id} has not taken the message yet. /sessions lists the wait, and /kill can end it.`,
        );
    },
  },

  kill: {
    usage: '<id>',
    description: 'end an item and all that it started',
    async run({ chat, id: address, rest }) {
      if (rest) throw new Error('/kill takes one id, and nothing else.');
      const id = await resolveAddress(chat.client, address);
      const killed = await chat.client.call('POST /api/runtime/tasks/:id/kill', { id });
      chat.screen.printResult(renderKill(killed));
      assertAllKilled(killed.targets.map(({ outcome }) => outcome));
    },
  },

  approve: {
    usage: '[id]',
    description: 'let a waiting command run',
    run: (input) => decideApproval(input, { decision: 'approve' }),
  },

  deny: {
    usage: '[id] [reason]',
    description: 'refuse a waiting command',
    run(input) {
      const { id, rest, text } = input;
      const hasId = /^w?\d+$/i.test(id);
      const reason = (hasId ? rest : text) || undefined;
      return decideApproval({ ...input, id: hasId ? id : '' }, { decision: 'deny', reason });
    },
  },

  answer: {
    usage: '[id] <answer>',
    description: 'answer a waiting question',
    run: ({ chat, text, id, rest }) => {
      if (!/^w\d+$/i.test(id)) return chat.answer(text);
      if (!rest) throw new Error(`Usage: /answer ${id} <answer>`);
      return chat.answer(rest, id);
    },
  },

  help: {
    usage: '',
    description: 'show this',
    run: ({ chat }) =>
      chat.screen.printResult(
        formatTable([
          ...Object.entries(COMMANDS).map(([name, { usage: takes, description: does }]) => [
            `/${name} ${takes}`,
            does,
          ]),
          ['/quit', 'leave, as Ctrl-D does; work goes on in the daemon'],
          'Ctrl-C cancels the running turn, and a second one leaves. Begin a message with // to send one /.',
        ]),
      ),
  },
};

const splitWord = (text: string): [string, string] => {
  const [word = ''] = text.split(/\s/, 1);
  return [word, text.slice(word.length).trim()];
};

/** `--daemon` has no effect. It is stripped only at the start or end, since a message may contain it. */
const stripDaemonFlag = (text: string) => text.replace(/^--daemon(\s+|$)|\s--daemon$/g, '').trim();

/** Runs a line that begins with a slash. */
export async function runSlashCommand(line: string, { chat, defer }: Pick<CommandInput, 'chat' | 'defer'>) {
  const [word, argumentText] = splitWord(line.slice(1));
  const name = word.toLowerCase();
  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (!command)
    throw new Error(`There is no command /${word}. /help lists them; to send this, begin with //.`);
  const text = stripDaemonFlag(argumentText);
  const [id, tail] = splitWord(text);
  const rest = stripDaemonFlag(tail);
  const requiredCount = command.usage.split('<').length - 1;
  if ([id, rest].slice(0, requiredCount).includes('')) throw new Error(`Usage: /${name} ${command.usage}`);
  await command.run({ chat, text, id, rest, defer });
}
