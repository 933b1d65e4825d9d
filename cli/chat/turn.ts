import type { LoggedEvent } from '../../runtime/operations/queries/events.ts';
import type { Detail } from '../../runtime/operations/queries/tasks.ts';
import { connect } from '../connection.ts';
import { summarizeEvent } from '../render/events.ts';
import { followWork } from '../follow.ts';
import type { ClientOptions } from '../options.ts';
import { retryUntilReachable } from '../retry.ts';
import { toSingleLine } from '../terminal.ts';
import type { ChatScreen } from './screen.ts';

/** A trailing CR or high surrogate, whose second half is in the next chunk. */
const INCOMPLETE_SUFFIX = /[\r\ud800-\udbff]$/;

/** Merges drafts and finished messages, so that no text is printed twice. */
export class ReplyWriter {
  #draft = '';
  #shown = '';
  #finished = '';

  constructor(private readonly screen: Pick<ChatScreen, 'appendReply' | 'endReply' | 'printNotice'>) {}

  applyDraft(offset: number, text: string): void {
    this.#draft = this.#draft.slice(0, offset) + text;
    // A message's last draft can arrive after the message, and a draft restarts on reconnection.
    if (this.#finished.startsWith(this.#draft) || this.#shown.startsWith(this.#draft)) return;
    this.#show(this.#draft.replace(INCOMPLETE_SUFFIX, ''));
  }

  finish(text: string): void {
    this.#show(text);
    this.screen.endReply();
    this.#shown = '';
    this.#finished = text;
  }

  #show(text: string): void {
    if (!text.startsWith(this.#shown)) {
      this.screen.endReply();
      this.screen.printNotice('That reply was cut off. It starts again:');
      this.#shown = '';
    }
    this.screen.appendReply(text.slice(this.#shown.length));
    this.#shown = text;
  }
}

function formatNotice(event: LoggedEvent): string | undefined {
  switch (event.type) {
    case 'tool_call':
    case 'retry_started':
    case 'budget_exhausted':
      return summarizeEvent(event);
    case 'tool_result':
      return event.payload.isError ? summarizeEvent(event) : undefined;
    case 'message_delivered':
      return event.payload.text.split('\n')[0]?.replace(/:$/, '');
    case 'agent_paused':
      return `Paused. "troupe tasks resume ${event.workId}" releases it.`;
    default:
      return undefined;
  }
}

/** Streams a turn from its start, and returns its final state. */
export async function showTurn(options: ClientOptions, screen: ChatScreen, id: string): Promise<Detail> {
  const replies = new ReplyWriter(screen);
  const fetchFullText = async (messageId: number) =>
    (await retryUntilReachable(() => connect(options).call('GET /api/messages/:id', { id: `${messageId}` })))
      .content;

  async function showEvent(event: LoggedEvent): Promise<void> {
    if (event.type === 'assistant_message') {
      const { text, truncated, messageId } = event.payload;
      replies.finish(truncated ? await fetchFullText(messageId).catch(() => `${text}…`) : text);
    }
    const notice = formatNotice(event);
    if (notice) screen.printNotice(`· ${toSingleLine(notice)}`);
  }

  // Fetching a truncated message is asynchronous, so output is serialised to keep its order.
  let displayQueue = Promise.resolve();
  try {
    return await followWork(options, id, {
      onEvent: (event) => void (displayQueue = displayQueue.then(() => showEvent(event))),
      onDraft: ({ offset, text }) =>
        void (displayQueue = displayQueue.then(() => replies.applyDraft(offset, text))),
      // `Conversation.watchFeed` already reports disconnections.
      onConnectionChange() {},
    });
  } finally {
    await displayQueue;
    screen.endReply();
  }
}
