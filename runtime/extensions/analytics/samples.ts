import { BulkInsert } from '../../store/bulk-insert.ts';
import type { Store } from '../../store/store.ts';
import { type HourlyRollup, RollupBuffer, type SeriesLabels } from './rollups.ts';

/** The bit flags of a sample, stored in `marks`. Each is a value of the `having` query parameter. */
export const SAMPLE_FLAGS = {
  succeeded: 1,
  failed: 2,
  cancelled: 4,
  called_model: 8,
  unpriced: 16,
  estimated: 32,
  retried: 64,
  called_tool: 128,
  tool_error: 256,
};

/** One run's contribution to one hourly rollup: a row of `analytics_shares`. */
export interface RunSample {
  readonly work: number;
  readonly rollup: HourlyRollup;
  readonly tool: string;
  flags: number;
  usd: number;
  tokens: number;
  ms: number;
}

const INSERT_SAMPLES = new BulkInsert(
  'analytics_shares',
  10,
  `ON CONFLICT DO UPDATE SET
   marks = marks | excluded.marks, usd = usd + excluded.usd, tokens = tokens + excluded.tokens, ms = max(ms, excluded.ms)`,
);

/** Writes immediately, so call it inside a transaction. */
export function writeSamples(store: Store, samples: Iterable<RunSample>): void {
  const values: unknown[] = [];
  for (const { work, rollup, tool, flags, usd, tokens, ms } of samples) {
    values.push(work, rollup.hour, rollup.model, rollup.version, tool, rollup.agent, flags, usd, tokens, ms);
  }
  INSERT_SAMPLES.run(store, values);
}

/** Deletes the samples of archived runs, and adds their number to `archived` in the aggregates. */
export function archiveSamples(store: Store, items: number[]): void {
  const fromClause = 'FROM analytics_shares WHERE work IN (SELECT value FROM json_each(?))';
  const ids = JSON.stringify(items);
  const rollups = new RollupBuffer();
  const counted = store.prepare<SeriesLabels & { hour: number; count: number }>(
    `SELECT hour, agent, model, version, count(*) AS count ${fromClause} GROUP BY hour, agent, model, version`,
  );
  for (const { hour, agent, model, version, count } of counted.all(ids)) {
    rollups.getRollup(hour, agent, model, version).aggregate.counts.archived += count;
  }
  rollups.write(store);
  store.prepare(`DELETE ${fromClause}`).run(ids);
}
