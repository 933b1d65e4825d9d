import { closeSync, existsSync, openSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { getErrorMessage, Refusal } from '../lib/refusal.ts';

/** "TRUP" */
const APPLICATION_ID = 0x54525550;
/** A larger file gets only a spot check, so that start-up time does not grow with history. */
const FULL_CHECK_BYTES = 16 * 2 ** 20;

export const getDatabasePath = (dataDir: string): string => join(dataDir, 'troupe.db');

/** The name of a backup's database until the backup is complete. */
export const getPartialDatabasePath = (dataDir: string): string => `${getDatabasePath(dataDir)}.partial`;

/** Without this check, an interrupted backup would open as a new, empty data directory. */
export function assertNotPartialBackup(dataDir: string): void {
  if (!existsSync(getPartialDatabasePath(dataDir))) return;
  throw new Refusal(
    'conflict',
    `${dataDir} is an incomplete backup: it was interrupted, or is still being written. Restore a complete backup instead.`,
  );
}

/** Locks `dataDir` until `close`. The OS releases the lock when the process exits. */
export function lockDirectory(dataDir: string): { close(): void } {
  const lock = new Database(join(dataDir, 'lock'), { timeout: 0 });
  try {
    lock.pragma('journal_mode = MEMORY');
    lock.exec('BEGIN EXCLUSIVE');
    return lock;
  } catch (error) {
    lock.close();
    if (!(error instanceof Database.SqliteError && error.code === 'SQLITE_BUSY')) throw error;
    throw new Refusal(
      'conflict',
      `Another Troupe daemon is already using the data directory ${dataDir}. Stop it, or choose another directory with --data-dir.`,
    );
  }
}

export const isDiskError = (error: unknown): error is InstanceType<Database.SqliteError> =>
  error instanceof Database.SqliteError &&
  /^SQLITE_(FULL|IOERR|CORRUPT|READONLY|CANTOPEN|BUSY)/.test(error.code);

/** Whether `error` is caused by the disk or the directory, and not by a corrupt file. */
const isAccessError = (error: unknown) => isDiskError(error) && !error.code.startsWith('SQLITE_CORRUPT');

export const createAccessError = (file: string, error: unknown) =>
  new Refusal(
    'unavailable',
    `Cannot open the database ${file} (${getErrorMessage(error)}). Check that its disk has free space, and that its directory is writable.`,
  );

function checkIntegrity(db: Database.Database, file: string): void {
  if (statSync(file).size <= FULL_CHECK_BYTES) {
    const result = db.pragma('quick_check(1)', { simple: true });
    if (result !== 'ok') throw new Error(String(result).replaceAll('\n', ' '));
  }
  const rowidTables = db.prepare<[], string>(
    "SELECT name FROM pragma_table_list WHERE type = 'table' AND NOT wr",
  );
  for (const table of rowidTables.pluck().all())
    db.prepare(`SELECT (SELECT min(rowid) FROM "${table}"), (SELECT max(rowid) FROM "${table}")`).get();
}

export function assertFormatSupported(subject: string, format: number, maxFormat: number): void {
  if (format <= maxFormat) return;
  throw new Refusal(
    'conflict',
    `${subject} was written by a newer release of Troupe (format ${format}; this one reads up to ${maxFormat}). Upgrade Troupe.`,
  );
}

/** Opens `file` read-only, so that a rejected file is not modified. */
export function readFormat(file: string, maxFormat: number): number {
  const db = new Database(file, { readonly: true });
  try {
    if (db.prepare('SELECT 1 FROM sqlite_schema').get() === undefined) return 0;
    if (db.pragma('application_id', { simple: true }) !== APPLICATION_ID) {
      throw new Refusal(
        'conflict',
        `${file} is not a Troupe database. Choose another directory with --data-dir.`,
      );
    }
    const format = db.pragma('user_version', { simple: true }) as number;
    assertFormatSupported(file, format, maxFormat);
    checkIntegrity(db, file);
    return format;
  } catch (error) {
    if (error instanceof Refusal) throw error;
    if (isAccessError(error)) throw createAccessError(file, error);
    throw new Refusal(
      'conflict',
      `The database ${file} is damaged (${getErrorMessage(error)}) and was left untouched. Restore a backup, or move the file away to start empty.`,
    );
  } finally {
    db.close();
  }
}

function migrate(db: Database.Database, migrations: readonly string[], format: number): void {
  for (const migration of migrations.slice(format)) db.exec(migration);
  db.pragma(`application_id = ${APPLICATION_ID}`);
  db.pragma(`user_version = ${migrations.length}`);
}

/** A database without a file, for the test kit. */
export interface MemoryDatabase {
  /** The initial content, from `db.serialize()`. By default, it is a new database. */
  image?: Buffer | undefined;
  /** Called before each commit. If it returns false, the commit fails and its writes stay pending. */
  shouldCommit(): boolean;
}

export function openMemoryDatabase(
  { image }: MemoryDatabase,
  migrations: readonly string[],
): Database.Database {
  const db = new Database(image ?? ':memory:');
  if (!image) db.transaction(migrate)(db, migrations, 0);
  return db;
}

export function openDatabase(dataDir: string, migrations: readonly string[]): Database.Database {
  const file = getDatabasePath(dataDir);
  // SQLite would create a world-readable file. The WAL inherits this mode.
  if (!existsSync(file)) closeSync(openSync(file, 'wx', 0o600));
  const format = readFormat(file, migrations.length);
  const db = new Database(file);
  try {
    db.pragma('journal_mode = WAL');
    db.pragma('synchronous = FULL');
    // A fallback for `Checkpointer`.
    db.pragma('wal_autocheckpoint = 16384');
    db.pragma(`journal_size_limit = ${16 * 2 ** 20}`);
    if (format < migrations.length) db.transaction(migrate)(db, migrations, format);
    return db;
  } catch (error) {
    db.close();
    throw isAccessError(error) ? createAccessError(file, error) : error;
  }
}
