import { Refusal } from '../../lib/refusal.ts';
import type { Store } from '../../store/store.ts';

/** One use of a sign-in link. Every tab of that browser shares it. */
export interface SignIn {
  /** The signature of its cookie. */
  id: string;
  /** The token's name. Empty for the data directory's operator token. */
  tokenName: string;
  expiresAt: number;
}

const createSignedOutError = () =>
  new Refusal('unauthenticated', 'This browser has signed out. "troupe console" prints a new sign-in link.');

/** The `sign_outs` table, and the connections that a sign-out must close. */
export class SignOuts {
  readonly #ids: Set<string>;
  readonly #watchers = new Set<{ id: string; onSignOut: (reason: Refusal) => void }>();

  constructor(private readonly store: Store) {
    const rows = store
      .prepare<{ id: string }>('SELECT id FROM sign_outs WHERE expires_at > ?')
      .all(Date.now());
    this.#ids = new Set(rows.map(({ id }) => id));
  }

  assertActive({ id }: SignIn): void {
    if (this.#ids.has(id)) throw createSignedOutError();
  }

  /** Takes effect at once, and is stored by the next commit. */
  add({ id, expiresAt }: SignIn): void {
    this.#ids.add(id);
    this.store.write('DELETE FROM sign_outs WHERE expires_at <= ?', Date.now());
    this.store.write('INSERT OR IGNORE INTO sign_outs VALUES (?, ?)', id, expiresAt);
    for (const watcher of this.#watchers) if (watcher.id === id) watcher.onSignOut(createSignedOutError());
  }

  /** Calls `onSignOut` when the sign-in ends, or at once if it has. Returns the unsubscribe function. */
  watch({ id }: SignIn, onSignOut: (reason: Refusal) => void): () => void {
    const watcher = { id, onSignOut };
    if (this.#ids.has(id)) onSignOut(createSignedOutError());
    this.#watchers.add(watcher);
    return () => this.#watchers.delete(watcher);
  }
}
