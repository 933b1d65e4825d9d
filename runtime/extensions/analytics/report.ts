import { z } from 'zod';
import { getCostUsd, getTotalTokens } from '../../tree/budget/spend.ts';
import { maybeYield } from '../../lib/time-slicer.ts';
import type { Store } from '../../store/store.ts';
import { listPeriods, TimeWindow } from './periods.ts';
import { getSeriesKey, readPeriod, type SeriesLabels } from './rollups.ts';
import { Aggregate } from './aggregate.ts';

const MAX_GROUPS = 200;

export const AnalyticsQuery = TimeWindow.extend({
  agent: z.string().optional(),
  model: z.string().optional(),
  version: z.string().optional(),
});

const AnalyticsMetrics = z.object({
  /** Runs that ended. */
  runs: z.number(),
  succeeded: z.number(),
  failed: z.number(),
  cancelled: z.number(),
  /** `succeeded / (succeeded + failed)`, as a percentage. */
  success_pct: z.number().nullable(),
  /** Excludes unpriced calls. Null if there are unpriced calls and no known cost. */
  cost_usd: z.number().nullable(),
  /** The part of `cost_usd` for which a provider reported no usage. */
  estimated_usd: z.number(),
  model_calls: z.number(),
  unpriced_calls: z.number(),
  estimated_calls: z.number(),
  retries: z.number(),
  tokens: z.number(),
  input_tokens: z.number(),
  output_tokens: z.number(),
  cache_read_tokens: z.number(),
  cache_write_tokens: z.number(),
  p50_ms: z.number().nullable(),
  p95_ms: z.number().nullable(),
  p99_ms: z.number().nullable(),
  tool_calls: z.number(),
  tool_errors: z.number(),
});

export const AnalyticsReport = z.object({
  from_unix_ms: z.number(),
  to_unix_ms: z.number(),
  totals: AnalyticsMetrics,
  periods: z.array(AnalyticsMetrics.extend({ start_unix_ms: z.number() })),
  agents: z.array(AnalyticsMetrics.extend({ agent: z.string() })),
  models: z.array(AnalyticsMetrics.extend({ model: z.string() })),
  versions: z.array(AnalyticsMetrics.extend({ agent: z.string(), version: z.string() })),
  tools: z.array(z.object({ tool: z.string(), calls: z.number(), errors: z.number() })),
});

function toMetrics({ counts, latency, tools }: Aggregate): z.infer<typeof AnalyticsMetrics> {
  const { succeeded, failed, cancelled } = counts;
  const sumToolCounts = (name: 'calls' | 'errors') =>
    tools.values().reduce((sum, tool) => sum + tool[name], 0);
  return {
    runs: succeeded + failed + cancelled,
    succeeded,
    failed,
    cancelled,
    success_pct: succeeded + failed > 0 ? (100 * succeeded) / (succeeded + failed) : null,
    cost_usd: getCostUsd({ ...counts, unpriced: counts.unpricedCalls }),
    estimated_usd: counts.estimatedUsd,
    model_calls: counts.calls,
    unpriced_calls: counts.unpricedCalls,
    estimated_calls: counts.estimatedCalls,
    retries: counts.retries,
    tokens: getTotalTokens(counts),
    input_tokens: counts.inputTokens,
    output_tokens: counts.outputTokens,
    cache_read_tokens: counts.cacheReadTokens,
    cache_write_tokens: counts.cacheWriteTokens,
    p50_ms: latency.getPercentile(50),
    p95_ms: latency.getPercentile(95),
    p99_ms: latency.getPercentile(99),
    tool_calls: sumToolCounts('calls'),
    tool_errors: sumToolCounts('errors'),
  };
}

/** One aggregate per key, created on first access. */
class AggregateGroups<Name> extends Map<string, { name: Name; aggregate: Aggregate }> {
  getAggregate(key: string, name: Name): Aggregate {
    return this.getOrInsertComputed(key, () => ({ name, aggregate: new Aggregate() })).aggregate;
  }
}

/** Merges the series for which `getName` is equal, and sorts the groups by run count, descending. */
function groupMetrics<Name extends object>(
  all: AggregateGroups<SeriesLabels>,
  getName: (series: SeriesLabels) => Name,
) {
  const groups = new AggregateGroups<Name>();
  for (const { name: series, aggregate } of all.values()) {
    const name = getName(series);
    groups.getAggregate(JSON.stringify(name), name).merge(aggregate.serialize());
  }
  return Array.from(groups.values(), ({ name, aggregate }) => ({ ...name, ...toMetrics(aggregate) }))
    .sort((a, b) => b.runs - a.runs || b.tokens - a.tokens)
    .slice(0, MAX_GROUPS);
}

/** Reads one row per period and series, regardless of the number of events. */
export async function buildReport(
  store: Store,
  query: z.infer<typeof AnalyticsQuery>,
): Promise<z.infer<typeof AnalyticsReport>> {
  const { from, to, starts } = listPeriods(query);
  const total = new Aggregate();
  const all = new AggregateGroups<SeriesLabels>();
  const periods = [];
  for (const start of starts) {
    const period = new Aggregate();
    for (const [series, serialized] of readPeriod(store, query.step, start, query)) {
      period.merge(serialized);
      all.getAggregate(getSeriesKey(series), series).merge(serialized);
    }
    total.merge(period.serialize());
    periods.push({ start_unix_ms: start, ...toMetrics(period) });
    await maybeYield();
  }
  return {
    from_unix_ms: from,
    to_unix_ms: to,
    totals: toMetrics(total),
    periods,
    agents: groupMetrics(all, ({ agent }) => ({ agent })),
    models: groupMetrics(all, ({ model }) => ({ model })),
    versions: groupMetrics(all, ({ agent, version }) => ({ agent, version })),
    tools: Array.from(total.tools, ([tool, counts]) => ({ tool, ...counts })).sort(
      (a, b) => b.errors - a.errors || b.calls - a.calls,
    ),
  };
}
