import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Logger } from '../../../lib/logger.ts';
import { reapOrphans } from '../../../os/processes/orphans.ts';
import type { ProcessTrace } from '../../../os/processes/types.ts';
import { Refusal } from '../../../lib/refusal.ts';
import { lockDirectory } from '../../../store/database.ts';

/** A node's persistent state: its id, and a trace of each command that may be running. */
export class NodeDirectory {
  readonly id: string;
  readonly #tracesDirectory: string;
  readonly #lock: { close(): void };

  /** Uses the `node` subdirectory, so that a daemon and a node on one machine can share `dataDir`. */
  constructor(readonly dataDir: string) {
    const directory = join(dataDir, 'node');
    this.#tracesDirectory = join(directory, 'commands');
    mkdirSync(this.#tracesDirectory, { recursive: true, mode: 0o700 });
    try {
      this.#lock = lockDirectory(directory);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      throw new Refusal('conflict', `Another node is using ${dataDir}. Choose another with --data-dir.`);
    }
    const file = join(directory, 'id');
    if (!existsSync(file)) writeFileSync(file, randomUUID(), { flush: true });
    this.id = readFileSync(file, 'utf8').trim();
  }

  /** The marker is the file name, so a partial write loses at most the pid. */
  saveTrace({ marker, id }: ProcessTrace): void {
    writeFileSync(join(this.#tracesDirectory, marker), id ? `${id.pid}\n${id.startTime}` : '');
  }

  deleteTrace(marker: string): void {
    rmSync(join(this.#tracesDirectory, marker), { force: true });
  }

  /** Kills the commands that a previous node process left running. Resolves when all have exited. */
  async reapCommands(logger: Logger): Promise<void> {
    const traces = readdirSync(this.#tracesDirectory).map((marker): ProcessTrace => {
      const [pid, startTime] = readFileSync(join(this.#tracesDirectory, marker), 'utf8').split('\n');
      return startTime ? { marker, id: { pid: Number(pid), startTime } } : { marker };
    });
    while (traces.length > 0) {
      const { reaped, survivors } = await reapOrphans(traces);
      logger.info({ reaped, survivors }, 'reaped the orphans of the previous node process');
      if (survivors.length === 0) break;
    }
    for (const { marker } of traces) this.deleteTrace(marker);
  }

  [Symbol.dispose](): void {
    this.#lock.close();
  }
}
