import type { Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isContinuationByte, TerminalScreen } from './terminal-screen.ts';

const EXCERPT_BYTES = 16 * 1024;
/** The limit of `takeFullText`. */
const FULL_TEXT_BYTES = 4 * 1024 * 1024;
/** A stream pauses after each burst for `PAUSE_MS` per paused stream, which caps the total near 50 MB/s. */
const BURST_BYTES = 256 * 1024;
const PAUSE_MS = 5;
/** The minimum cost of one read, as a byte count. */
const READ_COST_BYTES = 4096;
/** The cost of one control sequence, as a byte count. */
const CONTROL_COST_BYTES = 64;

let pausedCount = 0;

/** The first and last bytes of a text of `total` bytes, as latin1. */
interface OutputExcerpt {
  head: string;
  tail: string;
  total: number;
}

function appendToExcerpt({ head, tail, total }: OutputExcerpt, text: string): OutputExcerpt {
  const headSpace = EXCERPT_BYTES - head.length;
  return {
    head: head + text.slice(0, headSpace),
    tail: (tail + text.slice(headSpace).slice(-EXCERPT_BYTES)).slice(-EXCERPT_BYTES),
    total: total + text.length,
  };
}

const toBytes = (latin1: string) => Buffer.from(latin1, 'latin1');

/** Keeps the head and tail of a process's output as plain text. Reads are throttled to bound CPU use. */
export class OutputBuffer {
  readonly #streams: readonly Readable[];
  readonly #screen = new TerminalScreen((text) => {
    if (this.#excerpt.total < FULL_TEXT_BYTES) this.#chunks?.push(text);
    this.#excerpt = appendToExcerpt(this.#excerpt, text);
  });
  #chunks: string[] | undefined;
  #excerpt: OutputExcerpt = { head: '', tail: '', total: 0 };
  #isDraining = false;

  constructor(streams: readonly Readable[], keepsFullText = false) {
    if (keepsFullText) this.#chunks = [];
    this.#streams = streams;
    for (const stream of streams) this.#readStream(stream);
  }

  text(): string {
    const { head, tail, total } = appendToExcerpt(this.#excerpt, this.#screen.text);
    if (total <= 2 * EXCERPT_BYTES) return toBytes(head + tail).toString();
    // StringDecoder omits a trailing partial character.
    const first = new StringDecoder().write(toBytes(head));
    let start = 0;
    while (start < 3 && isContinuationByte(tail.charCodeAt(start))) start++;
    const omitted = total - 2 * EXCERPT_BYTES + start + Math.max(0, EXCERPT_BYTES - Buffer.byteLength(first));
    return `${first}\n[${omitted} bytes left out]\n${toBytes(tail).toString('utf8', start)}`;
  }

  /** Returns the output up to `FULL_TEXT_BYTES`, if `text` omits a part of it, and stops keeping it. */
  takeFullText(): string | undefined {
    const chunks = this.#chunks;
    this.#chunks = undefined;
    const total = this.#excerpt.total + this.#screen.text.length;
    if (!chunks || total <= 2 * EXCERPT_BYTES) return undefined;
    const bytes = toBytes(chunks.join('') + this.#screen.text);
    if (total <= FULL_TEXT_BYTES) return bytes.toString();
    const kept = new StringDecoder().write(bytes.subarray(0, FULL_TEXT_BYTES));
    return `${kept}\n[${total - FULL_TEXT_BYTES} bytes left out]\n`;
  }

  /** Reads the buffered output without waiting for EOF, since a descendant can keep a stream open. */
  async drain(): Promise<void> {
    this.#isDraining = true;
    for (const stream of this.#streams) stream.resume();
    // Two immediates span a full I/O poll phase, which reads more than a pipe's capacity.
    await nextTurn();
    await nextTurn();
    this.#isDraining = false;
  }

  async close(): Promise<void> {
    if (this.#streams.some((stream) => stream.readable)) await this.drain();
    for (const stream of this.#streams) stream.destroy();
  }

  #readStream(stream: Readable): void {
    let burstBytes = 0;
    stream.on('error', () => stream.destroy());
    stream.on('data', (chunk: Buffer) => {
      const controlCount = this.#screen.write(chunk.toString('latin1'));
      burstBytes += Math.max(chunk.length, READ_COST_BYTES, controlCount * CONTROL_COST_BYTES);
      if (burstBytes < BURST_BYTES || this.#isDraining) return;
      burstBytes = 0;
      stream.pause();
      pausedCount++;
      setTimeout(() => {
        pausedCount--;
        stream.resume();
      }, PAUSE_MS * pausedCount);
    });
  }
}
