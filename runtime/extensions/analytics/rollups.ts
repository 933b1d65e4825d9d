import type { Store } from '../../store/store.ts';
import { getPeriodStart, PeriodStep } from './periods.ts';
import { type SerializedAggregate, Aggregate } from './aggregate.ts';

/** Identifies a time series. `model` and `version` are empty for a run that ended before it started. */
export interface SeriesLabels {
  agent: string;
  model: string;
  version: string;
}

export type SeriesFilter = { [Name in keyof SeriesLabels]?: string | undefined };

export const getSeriesKey = ({ agent, model, version }: SeriesLabels): string =>
  `${agent}\n${model}\n${version}`;

/** The SQL condition of a `SeriesFilter`. `toSeriesParameters` returns its parameters. */
export const SERIES_CONDITION =
  '(@agent IS NULL OR agent = @agent) AND (@model IS NULL OR model = @model) AND (@version IS NULL OR version = @version)';

export const toSeriesParameters = ({ agent, model, version }: SeriesFilter) => ({
  agent: agent ?? null,
  model: model ?? null,
  version: version ?? null,
});

/** The increments of one series in one hour. */
export interface HourlyRollup extends SeriesLabels {
  hour: number;
  aggregate: Aggregate;
}

/** Buffers increments to the stored aggregates, so that each row is written once per commit. */
export class RollupBuffer {
  readonly #rollups = new Map<string, HourlyRollup>();
  /** Consecutive events usually share a series, and comparing labels is cheaper than building the key. */
  #last: HourlyRollup | undefined;

  getRollup(hour: number, agent: string, model: string, version: string): HourlyRollup {
    const last = this.#last;
    if (last?.hour === hour && last.agent === agent && last.model === model && last.version === version)
      return last;
    const key = `${hour}\n${getSeriesKey({ agent, model, version })}`;
    const create = () => ({ hour, agent, model, version, aggregate: new Aggregate() });
    return (this.#last = this.#rollups.getOrInsertComputed(key, create));
  }

  /** Adds each rollup to its hour, day and week. Writes immediately, so call it inside a transaction. */
  write(store: Store): void {
    const read = store.prepare<{ json: string }>(
      'SELECT tally AS json FROM analytics_tallies WHERE step = ? AND start = ? AND agent = ? AND model = ? AND version = ?',
    );
    const upsert = store.prepare(
      'INSERT INTO analytics_tallies VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET tally = excluded.tally',
    );
    for (const { hour, agent, model, version, aggregate } of this.#rollups.values()) {
      const added = aggregate.serialize();
      for (const step of PeriodStep.options) {
        const key = [step, getPeriodStart(step, hour), agent, model, version];
        const stored = read.get(...key);
        const sum = stored
          ? new Aggregate()
              .merge(JSON.parse(stored.json) as SerializedAggregate)
              .merge(added)
              .serialize()
          : added;
        upsert.run(...key, JSON.stringify(sum));
      }
    }
  }
}

/** Returns the aggregate of each series that matches `filter` and has data in the period. */
export const readPeriod = (
  store: Store,
  step: PeriodStep,
  start: number,
  filter: SeriesFilter,
): [SeriesLabels, SerializedAggregate][] =>
  store
    .prepare<SeriesLabels & { json: string }>(
      `SELECT agent, model, version, tally AS json FROM analytics_tallies WHERE step = @step AND start = @start AND ${SERIES_CONDITION}`,
    )
    .all({ step, start, ...toSeriesParameters(filter) })
    .map((row) => [row, JSON.parse(row.json) as SerializedAggregate]);
