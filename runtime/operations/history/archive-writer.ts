import { appendFileSync, mkdirSync, rmSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import type { WorkContext } from '../../work/types.ts';
import { syncToDisk } from '../../store/disk.ts';
import {
  getArchiveDirectory,
  type ArchiveChunk,
  type ArchiveKind,
  type ArchiveEntries,
  type ArchiveKey,
  getArchiveKey,
  toLine,
} from './archive.ts';

const CHUNK_CHARACTERS = 256 * 1024;
/** The meta key that stores the start position of an uncommitted append. */
export const PENDING_APPEND_KEY = 'archive.appending';

type ArchivePosition = Pick<ArchiveChunk, 'file' | 'start'>;

/** A row of the `archive` table. */
type ArchiveIndexRow = ArchiveChunk & { kind: ArchiveKind } & ReturnType<typeof getKeyRanges>;

function getKeyRanges(keys: ArchiveKey[]) {
  const numbers = keys.map(({ number }) => number);
  const parentIds = keys.flatMap((key) => key.under ?? []);
  return {
    lowest: Math.min(...numbers),
    highest: Math.max(...numbers),
    lowest_under: parentIds.length > 0 ? Math.min(...parentIds) : null,
    highest_under: parentIds.length > 0 ? Math.max(...parentIds) : null,
  };
}

const getFileSize = (path: string) => statSync(path, { throwIfNoEntry: false })?.size;

/** Truncates an uncommitted append, so that no line is archived twice. */
export function rollBackAppend({ store, dataDir }: WorkContext): void {
  const position = store.getMeta<ArchivePosition | null>(PENDING_APPEND_KEY);
  if (!position) return;
  const path = join(getArchiveDirectory(dataDir), position.file);
  if (position.start === 0) rmSync(path, { force: true });
  else if ((getFileSize(path) ?? 0) > position.start) truncateSync(path, position.start);
  store.putMeta(PENDING_APPEND_KEY, null);
}

/** One append to the archive. Readers see it only after `commit` has indexed its chunks. */
export class ArchiveWriter {
  characterCount = 0;

  readonly #directory: string;
  readonly #indexRows: ArchiveIndexRow[] = [];
  #position: ArchivePosition;
  /** The text of the current chunk, and the keys of its lines. */
  #text = '';
  readonly #keysByKind = new Map<ArchiveKind, ArchiveKey[]>();

  /** Appends to the last file, unless its size has reached `maxFileBytes` or differs from the index. */
  constructor(
    private readonly runtime: WorkContext,
    maxFileBytes: number,
  ) {
    this.#directory = getArchiveDirectory(runtime.dataDir);
    mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
    const end = runtime.store
      .prepare<ArchivePosition>('SELECT file, start + bytes AS start FROM archive ORDER BY id DESC LIMIT 1')
      .get();
    this.#position =
      end && end.start < maxFileBytes && getFileSize(join(this.#directory, end.file)) === end.start
        ? end
        : { file: `${new Date().toISOString().replace(/[:.]/g, '-')}.jsonl.gz`, start: 0 };
    runtime.store.putMeta(PENDING_APPEND_KEY, this.#position);
  }

  add<K extends ArchiveKind>(of: number, kind: K, value: ArchiveEntries[K]): void {
    const line = toLine(of, kind, value);
    this.characterCount += line.length;
    this.#text += line;
    this.#keysByKind.getOrInsert(kind, []).push(getArchiveKey(kind, value));
    if (this.#text.length >= CHUNK_CHARACTERS) this.#flushChunk();
  }

  /** Resolves when all added lines are on disk. */
  async sync(): Promise<void> {
    if (this.#text !== '') this.#flushChunk();
    await syncToDisk(join(this.#directory, this.#position.file), this.#directory, this.runtime.dataDir);
  }

  /** Call it in the transaction that deletes the archived rows. */
  commit(): void {
    const { store } = this.runtime;
    const insert = store.prepare(
      'INSERT INTO archive VALUES (NULL, @file, @start, @bytes, @kind, @lowest, @highest, @lowest_under, @highest_under)',
    );
    for (const row of this.#indexRows) insert.run(row);
    store.putMeta(PENDING_APPEND_KEY, null);
  }

  #flushChunk(): void {
    const { file, start } = this.#position;
    const member = gzipSync(this.#text, { level: 3 });
    appendFileSync(join(this.#directory, file), member, { mode: 0o600 });
    for (const [kind, keys] of this.#keysByKind)
      this.#indexRows.push({ file, start, bytes: member.length, kind, ...getKeyRanges(keys) });
    this.#position = { file, start: start + member.length };
    this.#text = '';
    this.#keysByKind.clear();
  }
}
