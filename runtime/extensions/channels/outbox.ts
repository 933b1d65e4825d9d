import { z } from 'zod';
import { Counter } from '../../store/counter.ts';
import type { Store } from '../../store/store.ts';
import { truncateWithNote } from '../../lib/text.ts';
import type { ChannelAddress, ChannelDestination } from './address.ts';
import { NoticeTopic } from './config.ts';

/** Ten to twenty parts on a chat service. */
export const MAX_MESSAGE_LENGTH = 40_000;
const MAX_FINISHED_MESSAGES = 100;

export const OutboxMessageKind = z.enum(['reply', 'schedule', 'direct', ...NoticeTopic.options]);
export type OutboxMessageKind = z.infer<typeof OutboxMessageKind>;
export const OutboxMessageState = z.enum(['queued', 'sent', 'failed']);

export interface OutboxMessage extends ChannelAddress {
  id: number;
  thread: string | null;
  kind: OutboxMessageKind;
  state: z.infer<typeof OutboxMessageState>;
  due_at: number;
  repeats: number;
  sent: number;
  error: string | null;
  text: string;
}

/** Returns the text as it is sent, with the number of coalesced notices. */
export const formatOutboxMessage = ({ text, repeats }: OutboxMessage): string =>
  repeats === 0 ? text : `${text}\nAnd ${repeats} more like it.`;

/** The `outbox` table. A message is written in the same commit as the change that it reports. */
export class Outbox {
  readonly #ids: Counter;

  constructor(private readonly store: Store) {
    this.#ids = new Counter(store, 'outbox');
  }

  /** Ids increase monotonically, so a receiver can use them to detect duplicates. */
  allocateId(): number {
    return this.#ids.next();
  }

  add(
    { channel, recipient, thread = null }: ChannelDestination,
    kind: OutboxMessageKind,
    text: string,
    dueAt = Date.now(),
    id = this.allocateId(),
  ) {
    this.store.write(
      "INSERT INTO outbox (id, channel, recipient, thread, kind, state, due_at, text) VALUES (?, ?, ?, ?, ?, 'queued', ?, ?)",
      id,
      channel,
      recipient,
      thread,
      kind,
      dueAt,
      // A lone surrogate would be stored as bytes that are not UTF-8.
      truncateWithNote(text, MAX_MESSAGE_LENGTH).toWellFormed(),
    );
    return id;
  }

  /** Makes messages with `due_at > limit` due now. They exist only after the clock was set back. */
  resetFutureDueTimes(channel: string, limit: number): void {
    this.store.write(
      'UPDATE outbox SET due_at = ? WHERE channel = ? AND due_at > ?',
      Date.now(),
      channel,
      limit,
    );
  }

  incrementRepeats(id: number): void {
    this.store.write('UPDATE outbox SET repeats = repeats + 1 WHERE id = ?', id);
  }

  recordProgress(id: number, length: number): void {
    this.store.write('UPDATE outbox SET sent = sent + ? WHERE id = ?', length, id);
  }

  recordError(id: number, error: string): void {
    this.store.write('UPDATE outbox SET error = ? WHERE id = ?', error, id);
  }

  /** Marks a message as sent, or as failed if `error` is set, and prunes the oldest in that state. */
  finish(channel: string, id: number, error: string | null): void {
    const state = error === null ? 'sent' : 'failed';
    this.store.write('UPDATE outbox SET state = ?, error = ? WHERE id = ?', state, error, id);
    this.store.write(
      `DELETE FROM outbox WHERE id IN (SELECT id FROM outbox WHERE channel = ? AND state = ?
         ORDER BY id DESC LIMIT -1 OFFSET ${MAX_FINISHED_MESSAGES})`,
      channel,
      state,
    );
  }

  /** Returns the number of queued messages and the earliest due time for each recipient. */
  getBacklog(channel: string) {
    return this.store
      .prepare<{ recipient: string; count: number; due_at: number }>(
        `SELECT recipient, count(*) AS count, min(due_at) AS due_at FROM outbox
           WHERE channel = ? AND state = 'queued' GROUP BY recipient`,
      )
      .all(channel);
  }

  findFirst(clause: string, ...values: unknown[]): OutboxMessage | undefined {
    return this.store.prepare<OutboxMessage>(`SELECT * FROM outbox WHERE ${clause} LIMIT 1`).get(...values);
  }

  /** Returns the messages of `channel` with an id below `beforeId`, newest first. */
  listMessages(channel: string, beforeId: number): Iterable<OutboxMessage> {
    return this.store
      .prepare<OutboxMessage>('SELECT * FROM outbox WHERE channel = ? AND id < ? ORDER BY id DESC')
      .iterate(channel, beforeId);
  }
}
