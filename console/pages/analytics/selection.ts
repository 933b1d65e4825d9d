import type { Options, Reply } from '../../data/api.ts';
import { href, route } from '../../shell/route.svelte.ts';
import { formatCost } from '../../ui/format.ts';

export type AnalyticsReply = Reply<'GET /api/analytics'>;
export type ReportMetrics = AnalyticsReply['totals'];
export type RunListQuery = NonNullable<Options<'GET /api/analytics/runs'>['query']>;
/** URL query parameters that filter the report. */
export type ReportFilter = Record<string, string | undefined>;

export const RANGES = { '24h': '24 hours', '7d': '7 days', '30d': '30 days', '1y': 'Year' };
const WINDOWS = new Map<string | undefined, { step: 'hour' | 'day' | 'week'; periods: number }>([
  ['7d', { step: 'day', periods: 7 }],
  ['30d', { step: 'day', periods: 30 }],
  ['1y', { step: 'week', periods: 53 }],
]);
export const FILTERS = { agent: 'Agent', model: 'Model', version: 'Prompt' } as const;

/** Represents the empty model and version of a run that never started, since `href` drops empty values. */
export const UNSTARTED = '(not started)';

/** The API query for the current URL. `at` selects one period of the range. */
export function getReportQuery() {
  const { range, at, agent, model, version } = route.query;
  const { step = 'hour', periods = 24 } = WINDOWS.get(range) ?? {};
  const toApiValue = (name: string | undefined) => (name === UNSTARTED ? '' : name);
  return {
    step,
    periods: at ? 1 : periods,
    at: at ? Number(at) : undefined,
    agent,
    model: toApiValue(model),
    version: toApiValue(version),
  };
}

function buildHref(view: string | undefined, filter: ReportFilter): string {
  const { range, agent, model, version } = route.query;
  return href('analytics', view, { range, agent, model, version, ...filter });
}

export const getReportHref = (filter: ReportFilter = {}): string => buildHref(undefined, filter);

/** The URL of the list of runs that a metric counts. */
export const getRunsHref = (
  having: RunListQuery['having'],
  order?: RunListQuery['order'],
  filter?: ReportFilter,
): string => buildHref('runs', { having, order, ...filter });

/** `≈` marks a cost that includes an estimate, and `+` a cost that excludes unpriced calls. */
export const formatApproximateCost = (usd: number | null, estimated: boolean, unpriced: boolean): string =>
  usd === null ? formatCost(usd) : `${estimated ? '≈' : ''}${formatCost(usd)}${unpriced ? '+' : ''}`;

export const formatTotalCost = (metrics: ReportMetrics): string =>
  formatApproximateCost(metrics.cost_usd, metrics.estimated_usd > 0, metrics.unpriced_calls > 0);

/** Rounded down, so that 100% means no failure. */
export const formatSuccessRate = ({ success_pct }: ReportMetrics): string =>
  success_pct === null ? '–' : `${Math.floor(success_pct * 10) / 10}%`;

const hourFormat = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });
const dayFormat = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeZone: 'UTC' });

export function formatPeriod(start: number): string {
  const { step } = getReportQuery();
  return step === 'hour'
    ? hourFormat.format(start)
    : `${step === 'week' ? 'Week of ' : ''}${dayFormat.format(start)} (UTC)`;
}
