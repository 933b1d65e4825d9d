import { statSync } from 'node:fs';
import type Database from 'better-sqlite3';
import { isDiskError } from './database.ts';
import { getFreeBytes } from './disk.ts';

const DELAY_MS = 100;
const MIN_WAL_PAGES = 1000;

/** Checkpoints the WAL between commits. An automatic checkpoint would run inside a commit and delay it. */
export class Checkpointer {
  #isScheduled = false;

  constructor(private readonly db: Database.Database) {}

  /** Runs a checkpoint after `DELAY_MS`, if the WAL then has at least `MIN_WAL_PAGES`. */
  schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setTimeout(() => {
      this.#isScheduled = false;
      if (this.db.open && this.#checkpoint('NOOP') >= MIN_WAL_PAGES) this.run();
    }, DELAY_MS).unref();
  }

  /** Afterwards SQLite reuses the WAL file, so small writes need no more disk space. */
  run(): void {
    if (this.#hasDiskSpace()) this.#checkpoint('PASSIVE');
  }

  /** A checkpoint that hits ENOSPC frees no WAL pages, and consumes the space that is reserved for kills. */
  #hasDiskSpace(): boolean {
    const { db } = this;
    try {
      const readPragma = (pragma: string) => db.pragma(pragma, { simple: true }) as number;
      return (
        readPragma('page_count') * readPragma('page_size') - statSync(db.name).size <= getFreeBytes(db.name)
      );
    } catch {
      // An I/O error or a missing file is reported by the next commit.
      return false;
    }
  }

  /** Returns the number of WAL pages that are not yet checkpointed. */
  #checkpoint(mode: 'NOOP' | 'PASSIVE'): number {
    try {
      const [pages] = this.db.pragma(`wal_checkpoint(${mode})`) as [{ log: number; checkpointed: number }];
      return pages.log - pages.checkpointed;
    } catch (error) {
      if (!isDiskError(error)) throw error;
      return 0;
    }
  }
}
