import { type FileHandle, open, readdir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';

export const MAX_LINE_BYTES = 1 << 20;
const CHUNK_BYTES = 64 << 10;
const NEWLINE = 10;
const EMPTY_BUFFER = Buffer.alloc(0);

/** Follows a log by path, like `tail -F`. Closes the file between reads and buffers at most one line. */
export class FileTail {
  private inode: number | undefined;
  private offset = 0;
  private modifiedAt: number | undefined;
  /** The last bytes read. A mismatch reveals a truncation, even if the file has grown since. */
  private lastBytes: Buffer = EMPTY_BUFFER;
  private partialLine: Buffer = EMPTY_BUFFER;
  /** True if the start of the current line was discarded. */
  private isSkippingLine = false;

  /** The first read starts `backlogBytes` before the end of the file. */
  constructor(
    private readonly file: string,
    private readonly backlogBytes: number,
  ) {}

  /** Yields the lines completed since the last read, and null for a line over `MAX_LINE_BYTES`. */
  async *read(): AsyncGenerator<string | null> {
    const stats = await stat(this.file).catch(() => null);
    if (!stats?.isFile()) return;
    // Most of a long plan's logs are finished, and need not be opened.
    if (stats.ino === this.inode && stats.size === this.offset && stats.mtimeMs === this.modifiedAt) return;
    this.modifiedAt = stats.mtimeMs;
    if (this.inode === undefined) {
      this.restartAt(Math.max(0, stats.size - this.backlogBytes));
    } else if (stats.ino !== this.inode) {
      const rotated = await this.findRotated();
      if (rotated) yield* this.readFrom(rotated);
      this.restartAt(0);
    }
    this.inode = stats.ino;
    yield* this.readFrom(this.file);
  }

  private restartAt(offset: number): void {
    this.offset = offset;
    this.isSkippingLine = offset > 0;
    this.lastBytes = this.partialLine = EMPTY_BUFFER;
  }

  /** Finds the rotated log by inode, because lines may have been appended to it after the last read. */
  private async findRotated(): Promise<string | undefined> {
    for (const name of await readdir(dirname(this.file)).catch(() => [])) {
      const path = join(dirname(this.file), name);
      const stats = await stat(path).catch(() => null);
      if (stats?.isFile() && stats.ino === this.inode) return path;
    }
    return undefined;
  }

  private async *readFrom(path: string): AsyncGenerator<string | null> {
    await using handle = await open(path).catch(() => null);
    if (!handle) return;
    const { ino, size } = await handle.stat();
    // The file was rotated between `stat` and `open`. The next read handles that.
    if (ino !== this.inode) return;
    const { length } = this.lastBytes;
    if (!this.lastBytes.equals(await readBytes(handle, this.offset - length, length))) this.restartAt(0);
    while (this.offset < size) {
      const chunk = await readBytes(handle, this.offset, Math.min(CHUNK_BYTES, size - this.offset));
      if (chunk.length === 0) return;
      this.offset += chunk.length;
      this.lastBytes = Buffer.from(Buffer.concat([this.lastBytes, chunk.subarray(-256)]).subarray(-256));
      yield* this.splitLines(chunk);
    }
  }

  private *splitLines(chunk: Buffer): Generator<string | null> {
    for (let start = 0; start < chunk.length;) {
      const newline = chunk.indexOf(NEWLINE, start);
      const end = newline < 0 ? chunk.length : newline;
      if (!this.isSkippingLine)
        this.partialLine = Buffer.concat([this.partialLine, chunk.subarray(start, end)]);
      if (this.partialLine.length > MAX_LINE_BYTES) {
        this.partialLine = EMPTY_BUFFER;
        this.isSkippingLine = true;
        yield null;
      }
      if (newline < 0) return;
      if (!this.isSkippingLine) yield this.partialLine.toString();
      this.partialLine = EMPTY_BUFFER;
      this.isSkippingLine = false;
      start = end + 1;
    }
  }
}

async function readBytes(handle: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}
