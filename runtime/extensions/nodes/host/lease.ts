import { randomUUID } from 'node:crypto';
import { availableParallelism, freemem, loadavg, totalmem } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '../../../lib/logger.ts';
import { getErrorMessage, Refusal } from '../../../lib/refusal.ts';
import { type NatsBus, parsePresence } from '../bus.ts';
import { getRenewalIntervalMs, type Presence } from '../protocol.ts';

/** The presence fields that are constant for the life of a node process. */
export type NodeProfile = Pick<Presence, 'folder' | 'leaseMs' | 'version' | 'labels' | 'slots'> & {
  name: string;
};

const RETRY_DELAY_MS = 200;

/** Both are needed: the monotonic clock stops while a machine sleeps, and the wall clock can be set back. */
const readClocks = () => ({ monotonic: performance.now(), wall: Date.now() });

/** A node may run work only while it holds a lease. It is stored in NATS, so it survives a daemon restart. */
export class Lease {
  readonly id = randomUUID();
  readonly #controller = new AbortController();
  /** The send time of the last successful renewal, which precedes the daemon's receipt of it. */
  #renewedAt = readClocks();
  #revision: number | undefined;
  #isWritten = false;
  #lastError: string | undefined;

  constructor(
    private readonly bus: NatsBus,
    private readonly profile: NodeProfile,
    private readonly logger: Logger,
  ) {}

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Reads the clocks, since after a freeze a message can arrive before any timer fires. False is final. */
  isHeld(): boolean {
    const { monotonic, wall } = readClocks();
    const age = Math.max(monotonic - this.#renewedAt.monotonic, wall - this.#renewedAt.wall);
    if (age >= this.profile.leaseMs) this.end();
    return !this.signal.aborted;
  }

  end(): void {
    this.#controller.abort();
  }

  /** Renews the lease until it ends. Rejects if another node has the same name. */
  async keepAlive(onAcquired: () => void): Promise<void> {
    const watchdog = setInterval(() => this.isHeld(), RETRY_DELAY_MS);
    try {
      while (this.isHeld()) {
        const wasWritten = this.#isWritten;
        const renewed = await this.#write('held');
        if (renewed && !wasWritten) onAcquired();
        const delayMs = renewed ? getRenewalIntervalMs(this.profile.leaseMs) : RETRY_DELAY_MS;
        await sleep(delayMs, undefined, { signal: this.signal }).catch(() => {});
      }
    } finally {
      clearInterval(watchdog);
      this.end();
    }
  }

  /** Records that the node has shut down and that all its work has terminated. */
  async release(): Promise<void> {
    this.#revision = undefined;
    await this.#write('released');
  }

  async #write(state: 'held' | 'released'): Promise<boolean> {
    if (!this.bus.isConnected) return false;
    const { name, ...profile } = this.profile;
    const sentAt = readClocks();
    const presence: Presence = {
      ...profile,
      lease: this.id,
      state,
      renewedAt: sentAt.wall,
      cores: availableParallelism(),
      load: loadavg()[0] ?? 0,
      memoryUsed: totalmem() - freemem(),
      memoryTotal: totalmem(),
    };
    try {
      this.#revision ??= await this.#readRevision();
      if (state === 'held' && !this.isHeld()) return false;
      this.#revision = await this.bus.writePresence(name, presence, this.#revision);
    } catch (error) {
      if (error instanceof Refusal) throw error;
      const reason = getErrorMessage(error);
      if (reason !== this.#lastError) this.logger.error({ fault: reason }, 'cannot renew the lease');
      this.#lastError = reason;
      // The revision is now unknown: this write may have been applied, or the daemon may have written.
      this.#revision = undefined;
      return false;
    }
    if (this.isHeld()) this.#renewedAt = sentAt;
    return (this.#isWritten = true);
  }

  async #readRevision(): Promise<number> {
    const { name, folder } = this.profile;
    await this.bus.ensureBucket();
    const entry = await this.bus.kv.get(name);
    const found = parsePresence(entry);
    // Only the directory with a lost node's traces can confirm that its commands have terminated.
    if (found && found.folder !== folder && found.state !== 'released') {
      throw new Refusal(
        'conflict',
        `A node with another data directory is named ${name}. Choose another with --name or, if that node will not return, run "troupe nodes forget ${name}".`,
      );
    }
    if (found?.lease === this.id && found.state === 'revoked') this.end();
    if (found && found.lease !== this.id && found.state === 'held' && this.#isWritten) {
      throw new Refusal('conflict', `Another node runs as ${name}, from a copy of this data directory.`);
    }
    return entry?.revision ?? 0;
  }
}
