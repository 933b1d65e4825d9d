<script lang="ts">
  import { live } from '../../data/live.svelte.ts';
  import { Listing } from '../../data/resource.svelte.ts';
  import Card from '../../ui/Card.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { formatCost } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import { getWorkflowRunUrl } from '../../work/workflow-url.ts';
  import State from '../../work/State.svelte';
  import WorkLink from '../../work/WorkLink.svelte';

  let { id }: { id: string } = $props();
  const listing = new Listing('GET /api/runtime/tasks/:id/children', () => ({ id, query: { limit: 12 } }), {
    refresh: 'live',
  });
</script>

<Card title="Children">
  <LoadedTable
    label="Children"
    from={listing}
    items={({ rows }) => rows}
    columns={[['Item', 'fill'], 'State', ['Cost', 'number']]}
    key={({ id }) => id}
  >
    {#snippet cells(fetched)}
      {const row = $derived(live.get(fetched.id) ?? fetched)}
      {const url = $derived(row.actor_kind === 'workflow' ? getWorkflowRunUrl(row.id) : undefined)}
      <td class="fill"><WorkLink id={row.id} name={row.name} {url} /></td>
      <td><State {row} bare /></td>
      <td class="number muted">{formatCost(row.tokens > 0 ? row.cost_usd : undefined)}</td>
    {/snippet}
    {#snippet empty()}<Empty title="It has invoked nothing" />{/snippet}
  </LoadedTable>
</Card>
