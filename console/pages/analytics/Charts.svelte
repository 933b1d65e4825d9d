<script lang="ts">
  import Card from '../../ui/Card.svelte';
  import Chart from '../../ui/Chart.svelte';
  import { formatCost, formatDuration } from '../../ui/format.ts';
  import type { PlotOptions } from '../../ui/plot.ts';
  import type { Tone } from '../../ui/tones.ts';
  import type { ReportMetrics, AnalyticsReply } from './selection.ts';

  let { periods }: { periods: AnalyticsReply['periods'] } = $props();

  const createSeries = (label: string, tone: Tone, metric: keyof ReportMetrics) => ({
    label,
    tone,
    values: periods.map((period) => period[metric]),
  });

  const charts: Record<string, Omit<PlotOptions, 'times'>> = $derived({
    Runs: { series: [createSeries('Ended', 'accent', 'runs'), createSeries('Failed', 'failed', 'failed')] },
    Success: {
      kind: 'lines',
      format: (pct) => `${Math.floor(pct)}%`,
      series: [createSeries('Succeeded', 'succeeded', 'success_pct')],
    },
    Cost: {
      format: formatCost,
      series: [
        createSeries('Priced calls', 'accent', 'cost_usd'),
        createSeries('Estimated', 'parked', 'estimated_usd'),
      ],
    },
    Tokens: {
      series: [createSeries('All', 'accent', 'tokens'), createSeries('Output', 'queued', 'output_tokens')],
    },
    Latency: {
      kind: 'lines',
      format: formatDuration,
      series: [createSeries('p95', 'queued', 'p95_ms'), createSeries('Median', 'accent', 'p50_ms')],
    },
    'Tool calls': {
      series: [
        createSeries('Calls', 'accent', 'tool_calls'),
        createSeries('Errors', 'failed', 'tool_errors'),
      ],
    },
  });
  const times = $derived(periods.map((period) => period.start_unix_ms));
</script>

<div class="charts">
  {#each Object.entries(charts) as [title, options] (title)}
    <Card {title}>
      <Chart label="{title} over time" height={140} {times} {...options} />
    </Card>
  {/each}
</div>

<style>
  .charts {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(max(min(340px, 100%), 30%), 1fr));
    gap: 14px;
  }
</style>
