import type { Store } from '../../store/store.ts';

interface FileRead {
  /** The version that the conversation last read or wrote. */
  version: string;
  /** A secret was redacted from the text that the conversation read. */
  isRedacted: boolean;
}

/** Returns the last committed read of `path` by the conversation `thread`. */
export function getFileRead(store: Store, thread: number, path: string): FileRead | undefined {
  const row = store
    .prepare<{ version: string; redacted: number }>(
      'SELECT version, redacted FROM file_reads WHERE thread = ? AND path = ?',
    )
    .get(thread, path);
  return row && { version: row.version, isRedacted: row.redacted === 1 };
}

/**
 * `isRedacted` stays set once it is, since another page of the file may hold the secret.
 * A partial read does not replace a known version, since the change may lie outside its page.
 */
export function putFileRead(
  store: Store,
  thread: number,
  path: string,
  read: FileRead,
  isPartial = false,
): void {
  store.write(
    `INSERT INTO file_reads VALUES (?, ?, ?, ?)
     ON CONFLICT DO UPDATE SET version = iif(?, version, excluded.version), redacted = max(redacted, excluded.redacted)`,
    thread,
    path,
    read.version,
    Number(read.isRedacted),
    Number(isPartial),
  );
}
