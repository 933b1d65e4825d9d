import type { ReplyEnding } from '../../../machines/types.ts';
import type { Message } from '../../models/types.ts';
import { BulkInsert } from '../../store/bulk-insert.ts';
import { Counter } from '../../store/counter.ts';
import type { Store } from '../../store/store.ts';

/** The provider's token counts for one call. */
export interface TokenCount {
  model: string;
  promptTokens: number;
  outputTokens: number;
  /** The upper bound on the tokens of the system prompt and tools that the call was made with. */
  systemWeight: number;
}

export type TranscriptEntry = Message & {
  /** On a reply: the percentage of the context window that was used. */
  contextPct?: number | null;
  count?: TokenCount | undefined;
  /** On a reply that is not complete: how it ended, and the output limit of its call. */
  ending?: Exclude<ReplyEnding, 'complete'>;
  outputLimit?: number;
  /** On a summary: how many of the messages before it stay in the prompt. */
  keeps?: number;
};

export interface StoredMessage {
  id: number;
  thread: number;
  work: number;
  ts: number;
  message: TranscriptEntry;
}

type MessageTableRow = Omit<StoredMessage, 'message'> & { message: string };

const INSERT = new BulkInsert('messages', 6);

/** Whether `message` is shown to users as part of the conversation. */
export const isChatMessage = (message: Message): boolean =>
  message.role === 'user'
    ? message.origin !== 'summary'
    : message.role === 'assistant' && message.text !== '';

/** The append-only `messages` table, with the full text of every transcript. */
export class MessageTable {
  readonly #ids: Counter;

  constructor(private readonly store: Store) {
    this.#ids = new Counter(store, 'message');
  }

  append(thread: number, work: number, message: TranscriptEntry): number {
    const id = this.#ids.next();
    this.store.append(
      INSERT,
      id,
      thread,
      work,
      Date.now(),
      Number(isChatMessage(message)),
      JSON.stringify(message),
    );
    return id;
  }

  /** Lazily yields the messages that match the SQL `clause`. */
  *selectWhere(clause: string, ...values: unknown[]): Generator<StoredMessage> {
    const select = this.store.prepare<MessageTableRow>(
      `SELECT id, thread, work, ts, message FROM messages WHERE ${clause}`,
    );
    for (const row of select.iterate(...values))
      yield { ...row, message: JSON.parse(row.message) as TranscriptEntry };
  }
}
