import { appendFile, mkdir, readFile, rename, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { parseJson, getValueAtPath } from '../../../lib/json.ts';

const ROTATE_BYTES = 8 << 20;
/** `events.jsonl.1` is the newest rotated log. */
const MAX_ROTATED_LOGS = 3;

const ignoreEnoent = (error: NodeJS.ErrnoException) => {
  if (error.code !== 'ENOENT') throw error;
};

/** Replaces the content of `file` atomically. */
export async function replaceFile(file: string, text: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await writeFile(`${file}.tmp`, text, { mode: 0o600 });
  await rename(`${file}.tmp`, file);
}

/** Undefined if the file is absent. Throws if it is not JSON. */
export async function readJson(file: string): Promise<unknown> {
  const text = await readFile(file, 'utf8').catch(ignoreEnoent);
  return text === undefined ? text : JSON.parse(text);
}

const getRotatedPath = (file: string, rotationIndex: number) =>
  rotationIndex === 0 ? file : `${file}.${rotationIndex}`;

/** `seq` is the sequence number of the line's event, from which `LogFile` resumes. */
export interface ArtifactLogLine {
  seq: number;
  batchId: string | null;
}

/** Appends one plan's lines to a JSONL file that plans may share. Skips lines that are already written. */
export class LogFile {
  #lastSeq: number | undefined;
  /** True if a crash left the file without a final newline. */
  #hasPartialLine = false;

  constructor(
    private readonly file: string,
    private readonly batchId: string,
  ) {}

  async append(lines: ArtifactLogLine[]): Promise<void> {
    const lastSeq = (this.#lastSeq ??= await this.#findLastSeq());
    const newLines = lines.filter(({ seq }) => seq > lastSeq);
    if (newLines.length === 0) return;
    // If this write fails, the next call reads the last `seq` from the file.
    this.#lastSeq = undefined;
    await mkdir(dirname(this.file), { recursive: true });
    const text = newLines.map((line) => `${JSON.stringify(line)}\n`).join('');
    await appendFile(this.file, this.#hasPartialLine ? `\n${text}` : text, { mode: 0o600 });
    [this.#lastSeq, this.#hasPartialLine] = [newLines.at(-1)?.seq, false];
    if ((await stat(this.file)).size >= ROTATE_BYTES) await this.#rotate();
  }

  async #rotate(): Promise<void> {
    for (let rotationIndex = MAX_ROTATED_LOGS; rotationIndex > 0; rotationIndex--)
      await rename(
        getRotatedPath(this.file, rotationIndex - 1),
        getRotatedPath(this.file, rotationIndex),
      ).catch(ignoreEnoent);
  }

  async #findLastSeq(): Promise<number> {
    for (let rotationIndex = 0; rotationIndex <= MAX_ROTATED_LOGS; rotationIndex++) {
      const text = await readFile(getRotatedPath(this.file, rotationIndex), 'utf8').catch(ignoreEnoent);
      if (rotationIndex === 0) this.#hasPartialLine = !!text && !text.endsWith('\n');
      if (text === undefined && rotationIndex > 0) break;
      for (const line of text?.split('\n').reverse() ?? []) {
        const parsed = line.includes(this.batchId) && parseJson(line);
        const seq = getValueAtPath(parsed, ['seq']);
        if (typeof seq === 'number' && getValueAtPath(parsed, ['batchId']) === this.batchId) return seq;
      }
    }
    return 0;
  }
}
