import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Msg, NatsConnection } from '@nats-io/transport-node';

const MAX_CHUNK_BYTES = 256 * 1024;
const SEQUENCE_BYTES = 6;
const RETRY_DELAY_MS = 100;
/** One second, plus the transfer time of the chunk at 512 kbit/s. */
const getChunkTimeoutMs = ({ length }: Buffer) => 1000 + Math.ceil(length / 64);

/**
 * One end of a channel that delivers messages of any size exactly once and in order. NATS limits the
 * payload size and drops messages in flight when it restarts. So messages are encoded as JSON lines and
 * split into numbered chunks, and each chunk is a request that is retried until it is acknowledged.
 */
export class ReliableChannel<Out, In> {
  #outbox: string[] = [];
  #sentCount = 0;
  #flushing: Promise<void> | undefined;
  #isClosed = false;

  #receivedCount = 0;
  #partialLine = '';
  readonly #decoder = new StringDecoder();

  constructor(
    private readonly nats: Pick<NatsConnection, 'request' | 'info'>,
    private readonly subject: string,
    private readonly receive: (message: In) => void,
  ) {}

  /** True while messages are queued behind an unacknowledged chunk. */
  get hasBacklog(): boolean {
    return this.#outbox.length > 0;
  }

  send(message: Out): void {
    if (this.#isClosed) return;
    this.#outbox.push(`${JSON.stringify(message)}\n`);
    this.#flushing ??= this.#flush();
  }

  /** Resolves when the other end has acknowledged every message, or the channel is closed. */
  async waitForFlush(): Promise<void> {
    await this.#flushing;
  }

  /** Acknowledges a chunk from the other end, and delivers its messages unless it is a duplicate. */
  receiveChunk(chunk: Pick<Msg, 'data' | 'respond'>): void {
    if (this.#isClosed) return;
    const bytes = Buffer.from(chunk.data.buffer, chunk.data.byteOffset, chunk.data.length);
    const sequence = bytes.readUIntBE(0, SEQUENCE_BYTES);
    if (sequence > this.#receivedCount) return;
    chunk.respond();
    if (sequence < this.#receivedCount) return;
    this.#receivedCount++;

    const lines = this.#decoder.write(bytes.subarray(SEQUENCE_BYTES)).split('\n');
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop() ?? '';
    for (const line of lines) if (!this.#isClosed) this.receive(JSON.parse(line) as In);
  }

  /** Nothing is sent or received after this. */
  close(): void {
    this.#isClosed = true;
    this.#outbox = [];
  }

  async #flush(): Promise<void> {
    // Messages sent in the same tick share a chunk.
    await new Promise((resolve) => process.nextTick(resolve));
    while (this.#outbox.length > 0) {
      const bytes = Buffer.concat(this.#outbox.splice(0).map((line) => Buffer.from(line)));
      const chunkSize = Math.min(MAX_CHUNK_BYTES, this.nats.info?.max_payload ?? Infinity) - SEQUENCE_BYTES;
      for (let offset = 0; offset < bytes.length; offset += chunkSize)
        await this.#sendChunk(bytes.subarray(offset, offset + chunkSize));
    }
    this.#flushing = undefined;
  }

  async #sendChunk(bytes: Buffer): Promise<void> {
    const chunk = Buffer.concat([Buffer.alloc(SEQUENCE_BYTES), bytes]);
    chunk.writeUIntBE(this.#sentCount++, 0, SEQUENCE_BYTES);
    while (!this.#isClosed) {
      try {
        return void (await this.nats.request(this.subject, chunk, { timeout: getChunkTimeoutMs(chunk) }));
      } catch {
        await sleep(RETRY_DELAY_MS);
      }
    }
  }
}
