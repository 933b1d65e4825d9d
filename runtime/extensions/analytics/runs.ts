import { z } from 'zod';
import { Phase } from '../../../machines/types.ts';
import { isAgent } from '../../work/agent/record.ts';
import { getCostUsd, NO_SPEND } from '../../tree/budget/spend.ts';
import { findRecord } from '../../operations/commands/address.ts';
import type { OperationContext } from '../../operations/context.ts';
import { maybeYield } from '../../lib/time-slicer.ts';
import { toHeadline } from '../../lib/text.ts';
import { listPeriods } from './periods.ts';
import { AnalyticsQuery } from './report.ts';
import { toSeriesParameters, readPeriod, SERIES_CONDITION } from './rollups.ts';
import { SAMPLE_FLAGS } from './samples.ts';
import { Aggregate } from './aggregate.ts';

/** The number of work ids that one statement scans. */
const SCAN_RANGE_SIZE = 4000;
const HAVING = {
  ...SAMPLE_FLAGS,
  ended: SAMPLE_FLAGS.succeeded | SAMPLE_FLAGS.failed | SAMPLE_FLAGS.cancelled,
};
/** For each sort order, the SQL expression of the rank and the condition of the samples that affect it. */
const ORDERS = {
  newest: { rank: 'work', contributes: 'false' },
  cost: { rank: 'sum(usd)', contributes: 'usd > 0' },
  tokens: { rank: 'sum(tokens)', contributes: 'tokens > 0' },
  latency: { rank: 'max(ms)', contributes: 'ms > 0' },
};

const toKeyEnum = <Name extends string>(table: Record<Name, unknown>) => z.enum(Object.keys(table) as Name[]);

export const AnalyticsRunsQuery = AnalyticsQuery.extend({
  having: toKeyEnum(HAVING).default('ended'),
  tool: z.string().optional(),
  order: toKeyEnum(ORDERS).default('newest'),
});

/** Cost and tokens are the run's own within the selection, without its children's. */
export const AnalyticsRunView = z.object({
  work_id: z.string(),
  /** The start of the prompt. */
  task: z.string(),
  agent: z.string(),
  state: Phase,
  started_at_unix_ms: z.number(),
  /** Null while it is live. */
  elapsed_ms: z.number().nullable(),
  cost_usd: z.number().nullable(),
  tokens: z.number(),
  unpriced: z.boolean(),
  estimated: z.boolean(),
});

interface RunTotalsRow {
  work: number;
  agent: string;
  usd: number;
  tokens: number;
  unpriced: number;
  estimated: number;
}

type RunsPageQuery = z.infer<typeof AnalyticsRunsQuery> & { offset: number; limit: number };

const SELECTION_CONDITION = `hour >= @from AND hour < @to AND ${SERIES_CONDITION}`;

/** Selects the runs in one range of work ids whose rank exceeds `@floor`, highest first. */
const buildRangeQuery = ({ rank, contributes }: typeof ORDERS.newest) => `
  SELECT work, ${rank} AS rank FROM analytics_shares
  WHERE work <= @high AND work > @high - ${SCAN_RANGE_SIZE} AND (marks & @marks OR ${contributes}) AND ${SELECTION_CONDITION}
  GROUP BY work HAVING rank > @floor AND max(marks & @marks AND (@tool IS NULL OR tool = @tool))
  ORDER BY rank DESC, work DESC LIMIT @count`;

const RUN_TOTALS_QUERY = `SELECT work, agent, sum(usd) AS usd, sum(tokens) AS tokens, max(marks & ${SAMPLE_FLAGS.unpriced}) AS unpriced,
  max(marks & ${SAMPLE_FLAGS.estimated}) AS estimated
  FROM analytics_shares WHERE work = @work AND ${SELECTION_CONDITION} GROUP BY work`;

function toRunView(
  runtime: OperationContext,
  { work, agent, usd, tokens, unpriced, estimated }: RunTotalsRow,
) {
  const record = findRecord(runtime, work);
  if (!record || !isAgent(record)) return [];
  return {
    work_id: `w${work}`,
    task: toHeadline(record.spec.task, 200) || record.name,
    agent,
    state: record.state,
    started_at_unix_ms: record.startedAt,
    elapsed_ms: record.endedAt && record.endedAt - record.startedAt,
    cost_usd: getCostUsd({ ...NO_SPEND, usd, unpriced }),
    tokens,
    unpriced: unpriced > 0,
    estimated: estimated > 0,
  } satisfies z.infer<typeof AnalyticsRunView>;
}

/** Returns one page of the runs that match `query`, and whether any in its selection were archived. */
export async function listMatchingRuns(runtime: OperationContext, query: RunsPageQuery) {
  const { store } = runtime;
  const { from, to, starts } = listPeriods(query);
  const total = new Aggregate();
  for (const start of starts) {
    for (const [, serialized] of readPeriod(store, query.step, start, query)) total.merge(serialized);
    await maybeYield();
  }

  const selection = { from, to, ...toSeriesParameters(query) };
  const end = query.offset + query.limit;
  const parameters = { ...selection, marks: HAVING[query.having], tool: query.tool ?? null, count: end + 1 };
  const rangeStatement = store.prepare<{ work: number; rank: number }>(buildRangeQuery(ORDERS[query.order]));
  const findMaxWorkId = (work: number) =>
    store
      .prepare<{ work: number | null }>('SELECT max(work) AS work FROM analytics_shares WHERE work <= ?')
      .get(work)?.work ?? 0;

  let ranked: { work: number; rank: number }[] = [];
  for (
    let high = findMaxWorkId(total.maxWorkId);
    high >= total.minWorkId;
    high = findMaxWorkId(high - SCAN_RANGE_SIZE)
  ) {
    const found = rangeStatement.all({ ...parameters, high, floor: ranked[end]?.rank ?? -1 });
    ranked = [...ranked, ...found].sort((a, b) => b.rank - a.rank).slice(0, end + 1);
    if (query.order === 'newest' && ranked.length > end) break;
    await maybeYield();
  }

  const rows = ranked
    .slice(query.offset, end)
    .flatMap(({ work }) => store.prepare<RunTotalsRow>(RUN_TOTALS_QUERY).all({ ...selection, work }));
  return {
    runs: rows.flatMap((row) => toRunView(runtime, row)),
    archived: total.counts.archived > 0,
    next: ranked.length > end ? end : null,
  };
}
