import { z } from 'zod';
import type { SteerMode } from '../../../machines/types.ts';
import { waitForCallback } from '../../lib/async.ts';
import type { Store } from '../../store/store.ts';

export const ReceiptState = z.enum([
  'parked',
  'queued',
  'delivered',
  'undelivered',
  'killed',
  'rate_limited',
]);
export type ReceiptState = z.infer<typeof ReceiptState>;

export const InboxMessageKind = z.enum(['steer', 'result', 'broadcast', 'reply', 'escalation']);

/** A message for an agent: a steering message, a child's result, or a plan's mail. */
export interface InboxMessage {
  readonly id: number;
  readonly ref: string;
  readonly target: number;
  /** The target's owner. */
  readonly owner: string | null;
  /** `operator`, a plan's `supervisor`, or the `w` number of the sending item. */
  readonly sender: string;
  readonly kind: z.infer<typeof InboxMessageKind>;
  readonly mode: SteerMode;
  readonly text: string;
}

export interface Receipt extends InboxMessage {
  state: ReceiptState;
  reason: string | null;
  created_at: number;
  updated_at: number;
}

export const isFinalState = (state: ReceiptState): boolean => state !== 'parked' && state !== 'queued';

/** The `deliveries` table: every inbox message, with its delivery state. */
export class ReceiptTable {
  readonly #watchers = new Map<number, Set<() => void>>();

  constructor(private readonly store: Store) {}

  /** Inserts `message` with `state`, or updates the state of its existing row. */
  setState(message: InboxMessage, state: ReceiptState, reason: string | null = null): void {
    this.store.write(
      `INSERT INTO deliveries
       VALUES (@id, @ref, @target, @owner, @sender, @kind, @mode, @state, @reason, @now, @now, @text)
       ON CONFLICT DO UPDATE SET state = @state, reason = @reason, updated_at = @now`,
      { ...message, state, reason, now: Date.now() },
    );
    this.store.afterCommit(() => this.#watchers.get(message.id)?.forEach((wake) => wake()));
  }

  get(id: number): Receipt | undefined {
    return this.store.prepare<Receipt>('SELECT * FROM deliveries WHERE id = ?').get(id);
  }

  /** Lazily yields the receipts that match the SQL `clause`. */
  selectWhere(clause: string, ...values: unknown[]): IterableIterator<Receipt> {
    return this.store.prepare<Receipt>(`SELECT * FROM deliveries WHERE ${clause}`).iterate(...values);
  }

  /** Waits until the committed state of receipt `id` satisfies `predicate`. */
  async waitForState(
    id: number,
    predicate: (state: ReceiptState) => boolean,
    signal: AbortSignal,
  ): Promise<Receipt> {
    for (;;) {
      const receipt = this.get(id);
      if (receipt && predicate(receipt.state)) return receipt;
      await waitForCallback(signal, (wake) => {
        const watchers = this.#watchers.getOrInsert(id, new Set()).add(wake);
        return () => watchers.delete(wake) && watchers.size === 0 && this.#watchers.delete(id);
      });
    }
  }
}
