<script lang="ts">
  import ChartColumn from '@lucide/svelte/icons/chart-column';
  import { api } from '../../data/api.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import Loaded from '../../ui/Loaded.svelte';
  import Breakdown from './Breakdown.svelte';
  import Charts from './Charts.svelte';
  import { getReportQuery } from './selection.ts';
  import ToolErrors from './ToolErrors.svelte';
  import Totals from './Totals.svelte';

  // Serialized, so a change to another query parameter does not reload the report.
  const serializedQuery = $derived(JSON.stringify(getReportQuery()));
  const report = new Resource(
    () =>
      api.call('GET /api/analytics', {
        query: JSON.parse(serializedQuery) as ReturnType<typeof getReportQuery>,
      }),
    { refresh: 2000 },
  );
</script>

<Loaded from={report}>
  {#snippet children(value)}
    {#if value.agents.length === 0}
      <Empty title="No runs in this range" icon={ChartColumn}>
        Start a job, or choose a longer range. Figures show here as agents work.
      </Empty>
    {:else}
      <div class="stack padded">
        <Totals totals={value.totals} />
        <Charts periods={value.periods} />
        <Breakdown report={value} />
        {#if value.tools.length > 0}<ToolErrors tools={value.tools} />{/if}
      </div>
    {/if}
  {/snippet}
</Loaded>
