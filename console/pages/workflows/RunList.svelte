<script lang="ts">
  import { Listing } from '../../data/resource.svelte.ts';
  import { route } from '../../shell/route.svelte.ts';
  import Card from '../../ui/Card.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { formatCount } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Search from '../../ui/Search.svelte';
  import Time from '../../ui/Time.svelte';
  import { getWorkflowRunUrl } from '../../work/workflow-url.ts';
  import State from '../../work/State.svelte';
  import WorkLink from '../../work/WorkLink.svelte';
  import type { Workflow } from './display.ts';

  let { workflow }: { workflow: Workflow } = $props();
  const { name, chart } = $derived(workflow);
  const runCounts = $derived(new Map(Object.entries(workflow.runs_by_state)));
  const { state, q: key } = $derived(route.query);
  const listing = new Listing(
    'GET /api/workflows/:id/runs',
    () => ({ id: name, query: { limit: 12, state, key } }),
    { refresh: 'live' },
  );
</script>

<Card title="Runs">
  {#snippet actions()}
    <select
      aria-label="Filter by state"
      bind:value={() => state ?? '', (selected) => route.set({ state: selected })}
    >
      <option value="">Live and ended</option>
      {#each chart.states.filter(({ type }) => type !== 'history') as { id } (id)}
        <option value={id}>{id} ({formatCount(runCounts.get(id) ?? 0)})</option>
      {/each}
    </select>
  {/snippet}
  <div class="padded search"><Search label="Find by exact key" /></div>
  <LoadedTable
    label="Runs"
    from={listing}
    items={({ runs }) => runs}
    columns={[['Run', 'fill'], 'State', ['Started', 'number']]}
    key={({ id }) => id}
  >
    {#snippet cells(run)}
      <td class="fill">
        <WorkLink id={run.id} name={run.key} url={getWorkflowRunUrl(run.id)} />
        <div class="small muted truncate" title={run.states.join(', ')}>{run.states.join(', ')}</div>
      </td>
      <td><State row={run} bare /></td>
      <td class="number muted"><Time at={run.started_at_unix_ms} /></td>
    {/snippet}
    {#snippet empty()}<Empty title={state || key ? 'No run matches' : 'No runs yet'} />{/snippet}
  </LoadedTable>
</Card>

<style>
  select {
    max-width: 70%;
  }

  .search {
    padding-block: 8px 0;
  }
</style>
