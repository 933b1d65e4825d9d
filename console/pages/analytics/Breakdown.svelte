<script lang="ts">
  import { route } from '../../shell/route.svelte.ts';
  import Card from '../../ui/Card.svelte';
  import { formatCompact, formatCount, formatDuration } from '../../ui/format.ts';
  import Segments from '../../ui/Segments.svelte';
  import Table from '../../ui/Table.svelte';
  import {
    formatTotalCost,
    type ReportMetrics,
    FILTERS,
    type ReportFilter,
    formatPeriod,
    type AnalyticsReply,
    getReportHref,
    getRunsHref,
    type RunListQuery,
    formatSuccessRate,
    UNSTARTED,
  } from './selection.ts';

  let { report }: { report: AnalyticsReply } = $props();

  const GROUPINGS = { ...FILTERS, period: 'Period' };
  const by = $derived(
    (Object.keys(GROUPINGS) as (keyof typeof GROUPINGS)[]).find((name) => name === route.query.by) ?? 'agent',
  );

  const createRow = (name: string, filter: ReportFilter, metrics: ReportMetrics) => ({
    name,
    filter,
    metrics,
  });
  const rows = $derived(
    {
      agent: report.agents.map((group) => createRow(group.agent, { agent: group.agent }, group)),
      model: report.models.map((group) =>
        createRow(group.model || UNSTARTED, { model: group.model || UNSTARTED }, group),
      ),
      version: report.versions.map(({ agent, version, ...group }) =>
        createRow(`${agent} · ${version || UNSTARTED}`, { agent, version: version || UNSTARTED }, group),
      ),
      period: report.periods
        .filter(({ runs, model_calls, tool_calls, retries }) => runs + model_calls + tool_calls + retries > 0)
        .map((period) =>
          createRow(formatPeriod(period.start_unix_ms), { at: String(period.start_unix_ms) }, period),
        )
        .reverse(),
    }[by],
  );

  const COLUMNS: [
    heading: string,
    classes: string,
    format: (metrics: ReportMetrics) => string,
    RunListQuery['having'],
    RunListQuery['order']?,
  ][] = [
    ['Runs', 'number', ({ runs }) => formatCount(runs), 'ended'],
    ['Success', 'number', formatSuccessRate, 'succeeded'],
    ['Failed', 'number wide', ({ failed }) => formatCount(failed), 'failed'],
    ['Cancelled', 'number wide', ({ cancelled }) => formatCount(cancelled), 'cancelled'],
    ['Retries', 'number wide', ({ retries }) => formatCount(retries), 'retried'],
    ['Cost', 'number', formatTotalCost, 'called_model', 'cost'],
    ['Tokens', 'number wide', ({ tokens }) => formatCompact(tokens), 'called_model', 'tokens'],
    ['Median', 'number wide', ({ p50_ms }) => formatDuration(p50_ms), 'succeeded', 'latency'],
    ['p95', 'number wide', ({ p95_ms }) => formatDuration(p95_ms), 'succeeded', 'latency'],
    ['Tool errors', 'number wide', ({ tool_errors }) => formatCount(tool_errors), 'tool_error'],
  ];
</script>

<Card title="Breakdown">
  {#snippet actions()}
    <Segments label="Group by" options={GROUPINGS} value={by} onchange={(by) => route.set({ by })} />
  {/snippet}
  <Table
    label="Figures by {GROUPINGS[by].toLowerCase()}"
    columns={[
      [GROUPINGS[by], 'fill'],
      ...COLUMNS.map(([heading, classes]): [string, string] => [heading, classes]),
    ]}
    items={rows}
    key={({ filter }) => JSON.stringify(filter)}
  >
    {#snippet cells({ name, filter, metrics })}
      <td class="fill">
        <a
          href={by === 'period' ? getRunsHref('ended', undefined, filter) : getReportHref({ ...filter, by })}
        >
          {name}
        </a>
      </td>
      {#each COLUMNS as [heading, classes, format, having, order] (heading)}
        {const text = $derived(format(metrics))}
        <td class={classes}>
          {#if text === '0' || text === '–'}<span class="muted">{text}</span>
          {:else}<a href={getRunsHref(having, order, filter)}>{text}</a>{/if}
        </td>
      {/each}
    {/snippet}
  </Table>
</Card>
