/** A session's workspace, and the stored part of each conversation's system prompt. */
export const repositories = `
  ALTER TABLE sessions ADD COLUMN workspace TEXT;
  ALTER TABLE sessions ADD COLUMN isolation TEXT;

  CREATE TABLE context_texts (hash TEXT PRIMARY KEY, text TEXT NOT NULL);
  CREATE TABLE thread_contexts (
    thread INTEGER PRIMARY KEY,
    workspace TEXT NOT NULL,
    date TEXT NOT NULL,
    hash TEXT NOT NULL
  );
  CREATE INDEX thread_contexts_by_hash ON thread_contexts (hash);
  CREATE TRIGGER delete_unused_context_text AFTER DELETE ON thread_contexts
  WHEN NOT EXISTS (SELECT 1 FROM thread_contexts WHERE hash = old.hash)
  BEGIN DELETE FROM context_texts WHERE hash = old.hash; END;
`;
