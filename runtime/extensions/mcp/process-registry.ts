import { randomUUID } from 'node:crypto';
import { getProcessId, isAlive } from '../../os/processes/identity.ts';
import { reapOrphans } from '../../os/processes/orphans.ts';
import type { ProcessId, ProcessTrace } from '../../os/processes/types.ts';
import type { Flushable, Store } from '../../store/store.ts';
import type { McpLink } from './link.ts';

const META_KEY = 'mcp_processes';

interface StoredMcpProcesses {
  daemon: ProcessId | undefined;
  traces: ProcessTrace[];
}

/** Persists the stdio servers' process markers, so that the next daemon can reap their orphans. */
export class McpProcessRegistry implements Flushable {
  readonly #traces = new Set<ProcessTrace>();

  constructor(private readonly store: Store) {}

  async reapOrphans(): Promise<void> {
    const { daemon, traces = [] } = this.store.getMeta<StoredMcpProcesses>(META_KEY) ?? {};
    // In a copy of a running daemon's data directory, the processes still belong to that daemon.
    if (traces.length === 0 || (daemon && isAlive(daemon))) return;
    await reapOrphans(traces);
    this.store.scheduleFlush(this);
  }

  /** Commits a marker before `open` is called, and deletes it when the link has ended. */
  async track(open: (trace: ProcessTrace) => Promise<McpLink>): Promise<McpLink> {
    const trace = { marker: randomUUID() };
    const untrack = () => {
      this.#traces.delete(trace);
      this.store.scheduleFlush(this);
    };
    this.#traces.add(trace);
    this.store.scheduleFlush(this);
    await this.store.tryCommit();
    try {
      const link = await open(trace);
      this.store.scheduleFlush(this);
      return { ...link, end: () => link.end().then(untrack) };
    } catch (error) {
      untrack();
      throw error;
    }
  }

  flush(): void {
    this.store.putMeta(META_KEY, {
      daemon: getProcessId(process.pid),
      traces: [...this.#traces],
    } satisfies StoredMcpProcesses);
  }
}
