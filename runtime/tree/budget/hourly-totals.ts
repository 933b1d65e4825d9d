import type { Flushable, Store } from '../../store/store.ts';
import { HOUR_MS } from '../../lib/time.ts';

interface HourRow {
  /** Hours since the epoch. */
  hour: number;
  usd: number;
  tokens: number;
  runs: number;
  failures: number;
}

/** Hourly totals over all work. They are retained after the history that they count is deleted. */
export class HourlyTotals implements Flushable {
  /** The most recent non-idle hours, covering at least one day. */
  #recent: HourRow[];

  constructor(private readonly store: Store) {
    this.#recent = this.listSince(Math.floor(Date.now() / HOUR_MS) - 24);
  }

  listSince(hour: number): HourRow[] {
    return this.store.prepare<HourRow>('SELECT * FROM hours WHERE hour >= ? ORDER BY hour').all(hour);
  }

  get usdToday(): number {
    const midnight = Math.floor(Date.now() / HOUR_MS / 24) * 24;
    return this.#recent.reduce((sum, { hour, usd }) => (hour >= midnight ? sum + usd : sum), 0);
  }

  /** Returns the current hour's totals for the caller to increment, and schedules them to be saved. */
  getCurrentTotals(): HourRow {
    const hour = Math.floor(Date.now() / HOUR_MS);
    let totals = this.#recent.findLast((recent) => recent.hour === hour);
    if (!totals) {
      totals = { hour, usd: 0, tokens: 0, runs: 0, failures: 0 };
      this.#recent = [...this.#recent.slice(-24), totals];
    }
    this.store.scheduleFlush(this);
    return totals;
  }

  flush(): void {
    const statement = this.store.prepare(
      'INSERT OR REPLACE INTO hours VALUES (@hour, @usd, @tokens, @runs, @failures)',
    );
    // A commit can span an hour boundary.
    for (const totals of this.#recent.slice(-2)) statement.run(totals);
  }
}
