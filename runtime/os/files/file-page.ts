import { isUtf8 } from 'node:buffer';
import { readSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { normalizeText } from '../../lib/text.ts';

const PAGE_BYTES = 32_000;
const NEWLINE = 10;

// Reads are synchronous and short: for a small file, thread pool overhead exceeds the read.
// The buffer is shared, so its content must not be used across an await.
const readBuffer = Buffer.allocUnsafeSlow(256 * 1024);
const readAt = (fd: number, position: number, length = readBuffer.length) =>
  readBuffer.subarray(0, readSync(fd, readBuffer, 0, length, position));

/** Up to `limit` lines from line `offset` on, with LF line ends, and a note when there is more. */
export async function readPage(fd: number, offset: number, limit: number, signal: AbortSignal) {
  const start = await findLine(fd, offset, signal);
  const bytes = readAt(fd, start, PAGE_BYTES + 1);
  if (bytes.length === 0) {
    if (offset > 1) throw new Error(`offset ${offset} is past its end: it has ${offset - 1} lines`);
    return { text: '[The file is empty.]', isPartial: false };
  }
  if (bytes.includes(0)) throw new Error('it is binary or UTF-16, not UTF-8 text');

  let [end, lineCount] = [0, 0];
  while (lineCount < limit && end < bytes.length) {
    const lineEnd = bytes.indexOf(NEWLINE, end) + 1 || bytes.length;
    if (lineEnd > PAGE_BYTES) break;
    [end, lineCount] = [lineEnd, lineCount + 1];
  }

  const next = offset + Math.max(lineCount, 1);
  if (lineCount === 0) {
    const prefix = normalizeText(new StringDecoder().write(bytes.subarray(0, PAGE_BYTES)));
    const note = `[Line ${offset} is cut at ${PAGE_BYTES} bytes. Any next line is at offset ${next}.]`;
    return { text: `${prefix}\n${note}`, isPartial: true };
  }
  const page = bytes.subarray(0, end);
  let text = normalizeText(page.toString());
  if (end < bytes.length) text += `[Lines ${offset} to ${next - 1}. Continue with offset ${next}.]`;
  if (!isUtf8(page)) text += '\n[Bytes that are not UTF-8 are shown as \uFFFD.]';
  return { text, isPartial: offset > 1 || end < bytes.length };
}

/** Returns the byte offset at which line `lineNumber` starts. */
async function findLine(fd: number, lineNumber: number, signal: AbortSignal): Promise<number> {
  let [line, lineStart, position] = [1, 0, 0];
  while (line < lineNumber) {
    const chunk = readAt(fd, position);
    if (chunk.length === 0) {
      throw new Error(
        `offset ${lineNumber} is past its end: it has ${position > lineStart ? line : line - 1} lines`,
      );
    }
    for (
      let index = chunk.indexOf(NEWLINE);
      index >= 0 && line < lineNumber;
      index = chunk.indexOf(NEWLINE, index + 1)
    ) {
      [line, lineStart] = [line + 1, position + index + 1];
    }
    position += chunk.length;
    await nextTurn();
    signal.throwIfAborted();
  }
  return lineStart;
}
