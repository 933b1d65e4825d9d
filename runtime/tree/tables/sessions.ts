import { truncate } from '../../lib/text.ts';
import { parseRowId } from '../../store/ids.ts';
import type { Store } from '../../store/store.ts';

export interface StoredSession {
  /** Also its thread id. */
  id: number;
  ref: string;
  agent: string;
  owner: string | null;
  sender: string;
  channel: string;
  created_at: number;
  updated_at: number;
  message_count: number;
  preview: string | null;
  workspace: string | null;
  isolation: 'worktree' | null;
  user: string | null;
}

/** The `sessions` table. */
export class SessionTable {
  constructor(private readonly store: Store) {}

  insert(session: StoredSession): void {
    this.store.write(
      `INSERT INTO sessions VALUES
         (@id, @ref, @agent, @owner, @sender, @channel, @created_at, @updated_at, @message_count, @preview,
          @workspace, @isolation, @user)`,
      session,
    );
  }

  recordMessage(id: number, text: string): void {
    this.store.write(
      'UPDATE sessions SET updated_at = ?, message_count = message_count + 1, preview = ? WHERE id = ?',
      Date.now(),
      truncate(text, 200),
      id,
    );
  }

  find(ref: string): StoredSession | undefined {
    return this.selectWhere('id = ? AND ref = ?', parseRowId(ref), ref)[0];
  }

  selectWhere(clause: string, ...values: unknown[]): StoredSession[] {
    return this.store.prepare<StoredSession>(`SELECT * FROM sessions WHERE ${clause}`).all(...values);
  }
}
