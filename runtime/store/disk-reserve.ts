import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { getFreeBytes } from './disk.ts';

const RESERVE_BYTES = 4 * 2 ** 20;

/** A file that reserves disk space. It is deleted when the disk fills, so that a kill can be committed. */
export class DiskReserve {
  readonly #file: string;

  constructor(private readonly dataDir: string) {
    this.#file = join(dataDir, 'reserve');
  }

  /** Returns false if the disk has less than `2 * RESERVE_BYTES` free. */
  allocate(): boolean {
    try {
      if (statSync(this.#file, { throwIfNoEntry: false })?.size === RESERVE_BYTES) return true;
      if (getFreeBytes(this.dataDir) < 2 * RESERVE_BYTES) return false;
      writeFileSync(this.#file, Buffer.alloc(RESERVE_BYTES), { mode: 0o600 });
      return true;
    } catch {
      this.release();
      return false;
    }
  }

  /** Opening the database also needs some disk space. */
  releaseIfDiskIsFull(): void {
    if (getFreeBytes(this.dataDir) < RESERVE_BYTES / 4) this.release();
  }

  release(): void {
    try {
      rmSync(this.#file, { force: true });
    } catch {
      // The disk is read-only or unmounted, which the failed commit has already reported.
    }
  }
}
