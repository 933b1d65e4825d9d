import type { FeedMessage } from '../../runtime/operations/queries/feed.ts';
import type { Row } from '../../runtime/operations/queries/rows.ts';
import { Forest } from './forest.ts';

/**
 * The daemon's work tree, updated by the feed. The rows are not reactive: one signal, `version`, changes at
 * most once per frame, so the rendering cost depends on the visible rows and not on the update rate.
 */
class LiveStore {
  /** Incremented in each animation frame that has changes. */
  version = $state(0);
  /** Incremented for each snapshot. Data fetched in an earlier epoch may be stale. */
  epoch = $state(0);
  /** False while the daemon is unreachable. */
  connected = $state(true);

  /** Every live row. */
  readonly rows = $derived(Array.from(this.forest.liveNodes, ({ row }) => row));

  #forest = new Forest();
  #incoming: Forest | undefined;
  #isFrameRequested = false;

  /** Mutated in place, so read its contents inside a `$derived`. */
  get forest(): Forest {
    void this.version;
    return this.#forest;
  }

  /** The row of a live or recently ended item. */
  get(id: string): Row | undefined {
    return this.forest.get(id)?.row;
  }

  /** Inserts the ended rows of an HTTP response into the forest. */
  addFetchedRows(rows: readonly Row[]): void {
    this.#forest.addFetchedRows(rows);
    this.#scheduleUpdate();
  }

  path(): string {
    this.#incoming = undefined;
    return '/api/feed?events=false';
  }

  receive(message: FeedMessage): void {
    if (message.type === 'changes') {
      for (const row of message.rows) this.#forest.upsert(row, true);
      this.#scheduleUpdate();
    } else if (message.type === 'snapshot') {
      const incoming = (this.#incoming ??= new Forest());
      for (const row of message.rows) incoming.upsert(row, false);
      if (message.more) return;
      this.#forest = incoming;
      this.#incoming = undefined;
      this.epoch++;
      this.version++;
    }
  }

  #scheduleUpdate(): void {
    this.#forest.prune();
    if (this.#isFrameRequested) return;
    this.#isFrameRequested = true;
    requestAnimationFrame(() => {
      this.#isFrameRequested = false;
      this.version++;
    });
  }
}

export const live = new LiveStore();
