import type { Store } from '../../store/store.ts';
import { DAY_MS } from '../../lib/time.ts';

interface DailySpendRow {
  owner: string;
  /** Days since the epoch. */
  day: number;
  usd: number;
}

const getCurrentDay = () => Math.floor(Date.now() / DAY_MS);

/** Tracks today's spend of each owner that has a daily budget. */
export class DailySpend {
  readonly #rowsByOwner: Map<string, DailySpendRow>;

  constructor(private readonly store: Store) {
    const rows = store.prepare<DailySpendRow>('SELECT * FROM allowances WHERE day = ?').all(getCurrentDay());
    this.#rowsByOwner = new Map(rows.map((row) => [row.owner, row]));
  }

  getUsdToday(owner: string): number {
    const spent = this.#rowsByOwner.get(owner);
    return spent?.day === getCurrentDay() ? spent.usd : 0;
  }

  charge(owner: string, usd: number): void {
    const spent = { owner, day: getCurrentDay(), usd: this.getUsdToday(owner) + usd };
    this.#rowsByOwner.set(owner, spent);
    this.store.write('INSERT OR REPLACE INTO allowances VALUES (@owner, @day, @usd)', spent);
  }
}
