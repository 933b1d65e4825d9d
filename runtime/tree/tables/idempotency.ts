import { DAY_MS } from '../../lib/time.ts';
import type { Store } from '../../store/store.ts';

export const KEY_TTL_MS = DAY_MS;

export interface IdempotencyEntry {
  /** A hash of the request that first used the key. */
  fingerprint: string;
  work: number;
  /** The result of a request that starts no work, such as a workflow event. */
  outcome?: string | null;
}

/** The `idempotency` table. */
export class IdempotencyKeys {
  /** Entries that are written and not yet committed. */
  readonly #uncommitted = new Map<string, IdempotencyEntry>();

  constructor(private readonly store: Store) {}

  get(key: string): IdempotencyEntry | undefined {
    return (
      this.#uncommitted.get(key) ??
      this.store
        .prepare<IdempotencyEntry>(
          'SELECT fingerprint, work, outcome FROM idempotency WHERE key = ? AND created_at > ?',
        )
        .get(key, Date.now() - KEY_TTL_MS)
    );
  }

  put(key: string, entry: IdempotencyEntry): void {
    this.#uncommitted.set(key, entry);
    const { fingerprint, work, outcome = null } = entry;
    this.store.write(
      'INSERT OR REPLACE INTO idempotency VALUES (?, ?, ?, ?, ?)',
      key,
      fingerprint,
      work,
      Date.now(),
      outcome,
    );
    this.store.afterCommit(() => this.#uncommitted.delete(key));
  }

  delete(key: string): void {
    this.#uncommitted.delete(key);
    this.store.write('DELETE FROM idempotency WHERE key = ?', key);
  }
}
