import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Readable } from 'node:stream';
import { OutputBuffer } from '../../os/processes/output.ts';

const SAVE_DELAY_MS = 100;
const TAIL_LENGTH = 2000;

/** Keeps the head and the tail of a worker's stderr in a file. */
export class StderrFile {
  readonly #path: string;
  readonly #output: OutputBuffer;
  #timer: NodeJS.Timeout | undefined;

  constructor(path: string, stream: Readable) {
    this.#path = path;
    this.#output = new OutputBuffer([stream]);
    this.#save();
    stream.on('data', () => (this.#timer ??= setTimeout(() => this.#save(), SAVE_DELAY_MS)));
  }

  /** Saves the remaining output, and returns its last `TAIL_LENGTH` characters. */
  async close({ keepEmpty }: { keepEmpty: boolean }): Promise<string> {
    await this.#output.close();
    this.#save(keepEmpty);
    return [...this.#output.text()].slice(-TAIL_LENGTH).join('');
  }

  #save(keepEmpty = true): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const text = this.#output.text();
    try {
      if (!text && !keepEmpty) return rmSync(this.#path, { force: true });
      mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
      writeFileSync(this.#path, text, { mode: 0o600 });
    } catch {
      // A full disk must not fail the worker or its kill. The crash report still includes the tail.
    }
  }
}
