import { setTimeout } from 'node:timers/promises';
import { connect } from '../connection.ts';
import { printNotice } from '../terminal.ts';
import { runSlashCommand } from './commands.ts';
import { Conversation } from './conversation.ts';
import { type ChatOptions, prepareChat } from './prepare.ts';
import { ChatScreen } from './screen.ts';

const SIGINT_EXIT_CODE = 130;
/** The maximum wait for an unresponsive daemon on exit. */
const EXIT_TIMEOUT_MS = 2500;

/** Handles input lines in order. With piped input, it waits for all replies before returning. */
async function processInput(chat: Conversation, lines: AsyncIterable<string>): Promise<number> {
  const deferred: Promise<unknown>[] = [];
  const defer = (work: Promise<unknown>) => void deferred.push(work);
  for await (const rawLine of lines) {
    const line = rawLine.trim();
    if (/^\/(quit|exit)$/i.test(line)) break;
    const text = line.replace(/^\//, '');
    const { closedApprovals } = chat;
    const seenIds = [...closedApprovals];
    try {
      if (/^\/(?!\/)/.test(line)) await runSlashCommand(line, { chat, defer });
      else if (line !== '') await (chat.isAwaitingAnswer ? chat.answer(text) : chat.send(text));
    } catch (error) {
      chat.reportError(error);
    }
    // The user has not seen an approval that closed while this line was being handled.
    for (const id of seenIds) closedApprovals.delete(id);
  }
  if (chat.screen.isTerminal) return 0;
  await Promise.all([chat.waitForTurns(), ...deferred]);
  return chat.hasFailed ? 1 : 0;
}

/** Ctrl-C cancels the running turns. The promise resolves on a Ctrl-C that has nothing to cancel. */
function waitForInterrupt(chat: Conversation): Promise<number> {
  const { screen, turns } = chat;
  let cancelled = new Set<string>();
  let cancelling: Promise<unknown> = Promise.resolve();
  return new Promise((resolve) => {
    const handleInterrupt = () => {
      if (!turns.isSubsetOf(cancelled)) {
        cancelled = new Set(turns);
        screen.printNotice('Cancelling. Ctrl-C again leaves the chat.');
        cancelling = chat.cancelTurns().catch((error: unknown) => chat.reportError(error));
      } else if (!screen.clearInput()) {
        resolve(Promise.race([cancelling, setTimeout(EXIT_TIMEOUT_MS)]).then(() => SIGINT_EXIT_CODE));
      }
    };
    process.on('SIGINT', handleInterrupt);
    screen.input.on('SIGINT', handleInterrupt);
  });
}

async function closeChat(chat: Conversation): Promise<void> {
  chat.screen.input.close();
  chat.screen.endReply();
  const runningIds = await Promise.race([
    chat.listRunningRoots().catch(() => []),
    setTimeout(EXIT_TIMEOUT_MS, []),
  ]);
  if (runningIds.length > 0)
    printNotice(`Still running: ${runningIds.join(', ')}. "troupe tasks list" shows them.`);
  if (chat.sessionId) printNotice(`To carry on: troupe chat --session ${chat.sessionId}`);
}

export async function chat(options: ChatOptions): Promise<void> {
  const { agent, resumed, greeting } = await prepareChat(connect(options), options);
  const screen = new ChatScreen();
  // Readline drops lines that arrive before the iterator is created.
  const lines = screen.input[Symbol.asyncIterator]();
  const conversation = new Conversation(options, screen, agent, resumed);
  const interruption = waitForInterrupt(conversation);
  screen.printNotice(greeting);

  const exitCode = await new Promise<number>((resolve, reject) => {
    let hasStarted = false;
    const startInput = () => {
      if (!hasStarted) processInput(conversation, lines).then(resolve, reject);
      hasStarted = true;
    };
    conversation.watchFeed(startInput).catch(reject);
    void interruption.then(resolve);
  }).catch((error: unknown) => {
    conversation.reportError(error);
    return 1;
  });
  await closeChat(conversation);
  // The feed and any parked request would keep the process alive.
  process.stdout.write('', () => process.exit(exitCode));
}
