<script lang="ts">
  import { Listing } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { formatCompact, formatDuration, humanize } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Notice from '../../ui/Notice.svelte';
  import Segments from '../../ui/Segments.svelte';
  import Time from '../../ui/Time.svelte';
  import { formatApproximateCost, type RunListQuery, getReportQuery } from './selection.ts';

  const HAVING: Record<NonNullable<RunListQuery['having']>, string> = {
    ended: 'Runs that ended',
    succeeded: 'Runs that succeeded',
    failed: 'Runs that failed',
    cancelled: 'Runs that were cancelled',
    called_model: 'Runs that called a model',
    unpriced: 'Runs with an unpriced call',
    estimated: 'Runs with estimated usage',
    retried: 'Runs with a retry',
    called_tool: 'Runs that called a tool',
    tool_error: 'Runs with a tool error',
  };
  const ORDERS = { newest: 'Newest', cost: 'Costliest', tokens: 'Most tokens', latency: 'Slowest' };

  const { having = 'ended', order = 'newest', tool } = $derived(route.query as RunListQuery);
  const listing = new Listing('GET /api/analytics/runs', () => ({
    query: { ...getReportQuery(), having, order, tool },
  }));
</script>

<div class="choices inline wrap">
  <select
    aria-label="Which runs"
    bind:value={() => having, (having) => route.set({ having, tool: undefined })}
  >
    {#each Object.entries(HAVING) as [value, label] (value)}<option {value}>{label}</option>{/each}
  </select>
  <Segments label="Order" options={ORDERS} value={order} onchange={(order) => route.set({ order })} />
</div>

{#if listing.value?.archived}
  <Notice banner>
    Runs from this selection have been archived. They still count in the figures, but are not listed here.
  </Notice>
{/if}
<LoadedTable
  label="Runs"
  from={listing}
  items={({ runs }) => runs}
  columns={[
    'Run',
    ['Task', 'fill'],
    ['Agent', 'wide'],
    'State',
    ['Cost', 'number'],
    ['Tokens', 'number wide'],
    ['Took', 'number wide'],
    ['Started', 'wide'],
  ]}
  key={({ work_id }) => work_id}
>
  {#snippet cells(run)}
    <td><a href={href('lineage', run.work_id)}>{run.work_id}</a></td>
    <td class="fill">{run.task}</td>
    <td class="wide">{run.agent}</td>
    <td>
      <Badge bare tone={run.state === 'cancelling' ? 'stopping' : run.state}>{humanize(run.state)}</Badge>
    </td>
    <td class="number">{formatApproximateCost(run.cost_usd, run.estimated, run.unpriced)}</td>
    <td class="number wide">{formatCompact(run.tokens)}</td>
    <td class="number wide">{formatDuration(run.elapsed_ms)}</td>
    <td class="wide"><Time at={run.started_at_unix_ms} /></td>
  {/snippet}
  {#snippet empty()}<Empty title="No runs to list">Choose other runs, or a longer range.</Empty>{/snippet}
</LoadedTable>

<style>
  .choices {
    padding: 8px var(--gutter);
    border-bottom: 1px solid var(--line);
  }
</style>
