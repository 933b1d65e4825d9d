import { truncateWithNote } from '../../lib/text.ts';

/* A JSON tool result must fit `resultLimit`, since truncated JSON would not parse. */

interface HasResultLimit {
  readonly resultLimit: number;
}

/** Reserved for the fields around a result's lists. */
const ENVELOPE_LENGTH = 1000;

/** Counts the characters that remain for the entries of one result. */
export class OutputBudget {
  #remaining: number;

  constructor({ resultLimit }: HasResultLimit) {
    this.#remaining = resultLimit - ENVELOPE_LENGTH;
  }

  /** Subtracts the length of `entry`, and returns whether it fits. After one failure, every call fails. */
  tryAdd(entry: unknown): boolean {
    return this.#remaining >= 0 && (this.#remaining -= JSON.stringify(entry).length + 1) >= 0;
  }

  /** Returns the longest prefix of `entries` that fits. */
  take<Entry>(entries: readonly Entry[]): Entry[] {
    return entries.filter((entry) => this.tryAdd(entry));
  }
}

/** Returns the longest prefix of `items` that fits, and at least one item so that pagination advances. */
export const takeFitting = <Item>(items: readonly Item[], consumer: HasResultLimit): Item[] =>
  items.slice(0, Math.max(1, new OutputBudget(consumer).take(items).length));

/** Truncates `text` to about `limit` characters of JSON, where an escape takes up to six. */
export const abridgeForJson = (text: string, limit: number): string =>
  truncateWithNote(text, JSON.stringify(text.slice(0, limit)).length > limit * 1.5 ? limit / 6 : limit);
