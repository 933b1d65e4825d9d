<script lang="ts">
  import type { Overview } from '../../../runtime/operations/queries/overview.ts';
  import Card from '../../ui/Card.svelte';
  import Chart from '../../ui/Chart.svelte';
  import { formatCompact, formatCost, formatCount, pluralize } from '../../ui/format.ts';

  let { hours }: { hours: Overview['hours'] } = $props();

  type TrendMetric = 'usd' | 'tokens' | 'runs' | 'failures';

  /** Longer periods use larger buckets, so the bars stay wide enough to see. */
  const hoursPerBar = $derived(hours.length > 200 ? 24 : hours.length > 48 ? 6 : 1);
  const bars = $derived(
    hours.flatMap((_, index) => (index % hoursPerBar ? [] : [hours.slice(index, index + hoursPerBar)])),
  );
  const times = $derived(bars.map(([first]) => first?.at_unix_ms ?? 0));

  const sum = (metric: TrendMetric, buckets = hours) =>
    buckets.reduce((total, hour) => total + hour[metric], 0);
  const getValues = (metric: TrendMetric) => bars.map((bar) => sum(metric, bar));
</script>

<Card title="Spend">
  {#snippet actions()}<span class="muted">
      {formatCost(sum('usd'))} · {formatCompact(sum('tokens'))} tokens
    </span>{/snippet}

  <Chart
    label="Spend over time"
    {times}
    series={[{ label: 'Spend', tone: 'accent', values: getValues('usd') }]}
    format={formatCost}
  />
</Card>
<Card title="Runs and failures">
  {#snippet actions()}<span class="muted">
      {pluralize(sum('runs'), 'run')} · {formatCount(sum('failures'))} failed
    </span>{/snippet}

  <Chart
    label="Runs and failures over time"
    {times}
    series={[
      { label: 'Ended', tone: 'accent', values: getValues('runs') },
      { label: 'Failed', tone: 'failed', values: getValues('failures') },
    ]}
  />
</Card>
