import { hash } from 'node:crypto';
import type { Store } from '../../store/store.ts';

/** The part of a conversation's system prompt that was read from the clock and from files. */
export interface PromptContext {
  /** The directory that `text` describes. Empty if it describes none. */
  workspace: string;
  /** In UTC, as YYYY-MM-DD. */
  date: string;
  text: string;
}

export const getPromptContext = (store: Store, thread: number): PromptContext | undefined =>
  store
    .prepare<PromptContext>(
      'SELECT workspace, date, text FROM thread_contexts JOIN context_texts USING (hash) WHERE thread = ?',
    )
    .get(thread);

/** Equal texts are stored once. A trigger deletes a text with the last thread that uses it. */
export function putPromptContext(
  store: Store,
  thread: number,
  { workspace, date, text }: PromptContext,
): void {
  const textHash = hash('sha256', text, 'base64url');
  store.write('INSERT OR IGNORE INTO context_texts VALUES (?, ?)', textHash, text);
  store.write('INSERT INTO thread_contexts VALUES (?, ?, ?, ?)', thread, workspace, date, textHash);
}

export function deletePromptContext(store: Store, thread: number): void {
  store.write('DELETE FROM thread_contexts WHERE thread = ?', thread);
}
