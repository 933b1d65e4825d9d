import type Database from 'better-sqlite3';
import type { Logger } from '../lib/logger.ts';
import { Refusal } from '../lib/refusal.ts';
import { waitForNotification } from '../lib/async.ts';
import type { BulkInsert } from './bulk-insert.ts';
import { Checkpointer } from './checkpointer.ts';
import {
  assertFormatSupported,
  assertNotPartialBackup,
  createAccessError,
  isDiskError,
  lockDirectory,
  type MemoryDatabase,
  openDatabase,
  openMemoryDatabase,
} from './database.ts';
import { DiskReserve } from './disk-reserve.ts';

/** An object that writes its current state in `flush`, at most once per commit. */
export interface Flushable {
  flush(): void;
}

const RETRY_MS = 500;

/**
 * SQLite with group commit. All writes of one event loop iteration share a transaction, so a change
 * that does not wait for I/O is atomic. Reads see only committed data.
 */
export class Store {
  readonly db: Database.Database;
  commitCount = 0;
  /** The reason why the disk is unwritable, or null. New work is rejected while it is set. */
  writeError: string | null = null;

  readonly #lock: { close(): void };
  readonly #reserve: DiskReserve;
  readonly #checkpointer: Checkpointer;
  readonly #statements = new Map<string, Database.Statement>();
  readonly #writeAll: () => void;
  #writes: (() => void)[] = [];
  #appended = new Map<BulkInsert, unknown[]>();
  #flushables = new Set<Flushable>();
  #isScheduled = false;
  readonly #afterAttempt: ((committed: boolean) => void)[] = [];
  #afterCommit = new Set<() => void>();
  #retryTimer: NodeJS.Timeout | undefined;

  /** The first of `migrations` must create the table `meta (key PRIMARY KEY, value)`. */
  constructor(
    dataDir: string,
    migrations: readonly string[],
    private readonly logger: Logger,
    private readonly memory?: MemoryDatabase,
  ) {
    assertNotPartialBackup(dataDir);
    this.#lock = lockDirectory(dataDir);
    this.#reserve = new DiskReserve(dataDir);
    try {
      this.#reserve.releaseIfDiskIsFull();
      this.db = memory ? openMemoryDatabase(memory, migrations) : openDatabase(dataDir, migrations);
    } catch (error) {
      this.#lock.close();
      throw error;
    }
    this.#checkpointer = new Checkpointer(this.db);
    this.#writeAll = this.db.transaction(() => {
      for (const [insert, values] of this.#appended) this.#applyWrite(() => insert.run(this, values));
      for (const write of this.#writes) this.#applyWrite(write);
      for (const flushable of this.#flushables) this.#applyWrite(() => flushable.flush());
    });
    if (!this.#reserve.allocate()) this.#degrade('the disk is full');
  }

  /** Applies the scripts of extension `name` that this database has not run yet, in one transaction. */
  migrate(name: string, migrations: readonly string[]): void {
    const key = `format:${name}`;
    const format = this.getMeta<number>(key) ?? 0;
    assertFormatSupported(`The data of extension "${name}" in ${this.db.name}`, format, migrations.length);
    if (format === migrations.length) return;
    try {
      this.db.transaction(() => {
        for (const migration of migrations.slice(format)) this.db.exec(migration);
        this.putMeta(key, migrations.length);
      })();
    } catch (error) {
      throw isDiskError(error) ? createAccessError(this.db.name, error) : error;
    }
  }

  /** Returns the cached prepared statement for `source`. */
  prepare<Row = unknown>(source: string): Database.Statement<unknown[], Row> {
    const statement = this.#statements.getOrInsertComputed(source, () => this.db.prepare(source));
    return statement as Database.Statement<unknown[], Row>;
  }

  /** Runs a statement in the next commit. */
  write(source: string, ...values: unknown[]): void {
    const statement = this.prepare(source);
    this.#writes.push(() => statement.run(...values));
    this.#scheduleCommit();
  }

  /** Adds a row to a log in the next commit, ahead of its other writes. */
  append(insert: BulkInsert, ...row: unknown[]): void {
    this.#appended.getOrInsertComputed(insert, () => []).push(...row);
    this.#scheduleCommit();
  }

  scheduleFlush(flushable: Flushable): void {
    this.#flushables.add(flushable);
    this.#scheduleCommit();
  }

  get #hasPendingWrites(): boolean {
    return this.#writes.length + this.#appended.size + this.#flushables.size > 0;
  }

  /** Calls `callback` once all pending writes are committed, which can take until disk space is freed. */
  afterCommit(callback: () => void): void {
    if (this.#hasPendingWrites) this.#afterCommit.add(callback);
    else callback();
  }

  /** `afterCommit` as a promise. */
  committed(signal?: AbortSignal): Promise<void> {
    return this.#hasPendingWrites ? waitForNotification(this.#afterCommit, signal) : Promise.resolve();
  }

  /** Waits for the next commit attempt, and resolves to whether all pending writes are committed. */
  tryCommit(): Promise<boolean> {
    if (!this.#hasPendingWrites) return Promise.resolve(true);
    if (!this.#isScheduled) return Promise.resolve(false);
    return new Promise((resolve) => this.#afterAttempt.push(resolve));
  }

  createUnavailableError(): Refusal {
    return new Refusal(
      'unavailable',
      `Troupe cannot write to its data directory (${this.writeError}), so it accepts no new work. Free some space; listing and killing still work.`,
    );
  }

  getMeta<Value>(key: string): Value | undefined {
    const row = this.prepare<{ value: string }>('SELECT value FROM meta WHERE key = ?').get(key);
    return row && (JSON.parse(row.value) as Value);
  }

  /** Writes immediately, so call it from a `flush`, in a transaction, or during start-up. */
  putMeta(key: string, value: unknown): void {
    this.prepare('INSERT OR REPLACE INTO meta VALUES (?, ?)').run(key, JSON.stringify(value));
  }

  close(): void {
    this.#commit();
    clearTimeout(this.#retryTimer);
    this.db.close();
    this.#lock.close();
  }

  #scheduleCommit(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(() => this.#commit());
  }

  /** A write that fails without a disk error is a bug in its caller, and must not abort the group commit. */
  #applyWrite(write: () => void): void {
    try {
      write();
    } catch (error) {
      if (isDiskError(error)) throw error;
      this.logger.error({ err: error }, 'a write was dropped');
    }
  }

  #commit(): void {
    if (!this.db.open) return;
    this.#isScheduled = false;
    // The first failure releases the disk reserve, so the second attempt can succeed.
    const committed = !this.#hasPendingWrites || this.#tryWrite() || this.#tryWrite();
    for (const resolve of this.#afterAttempt.splice(0)) resolve(committed);
    if (!committed) return;
    const callbacks = this.#afterCommit;
    this.#afterCommit = new Set();
    for (const callback of callbacks) callback();
    this.#checkpointer.schedule();
  }

  #tryWrite(): boolean {
    if (this.memory?.shouldCommit() === false) return false;
    try {
      this.#writeAll();
    } catch (error) {
      if (!isDiskError(error)) throw error;
      this.#reserve.release();
      this.#degrade(error.message);
      return false;
    }
    this.commitCount++;
    this.#writes = [];
    this.#appended = new Map();
    this.#flushables = new Set();
    return true;
  }

  #degrade(reason: string): void {
    if (this.writeError === null)
      this.logger.error({ reason }, 'cannot write to the data directory; rejecting new work');
    this.writeError = reason;
    this.#retryTimer ??= setTimeout(() => this.#recover(), RETRY_MS).unref();
  }

  #recover(): void {
    this.#retryTimer = undefined;
    if (!this.db.open) return;
    this.#checkpointer.run();
    this.#commit();
    if (this.#hasPendingWrites || !this.#reserve.allocate())
      return this.#degrade(this.writeError ?? 'the disk is full');
    this.writeError = null;
    this.logger.info('the data directory is writable again');
  }
}
