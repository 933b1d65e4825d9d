<script lang="ts">
  import SearchX from '@lucide/svelte/icons/search-x';
  import { Listing } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { formatCost } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Time from '../../ui/Time.svelte';
  import { describeKind } from '../../work/display.ts';
  import State from '../../work/State.svelte';
  import WorkLink from '../../work/WorkLink.svelte';

  let { q, state }: { q: string; state: 'all' | 'live' | 'failed' } = $props();
  const listing = new Listing('GET /api/runtime/search', () => ({ query: { q, state, limit: 50 } }), {
    refresh: 3000,
  });
</script>

<LoadedTable
  label="Results"
  from={listing}
  items={({ rows }) => rows}
  columns={[['Name', 'fill'], ['Kind', 'wide'], 'State', ['Cost', 'number wide'], ['Started', 'number']]}
  key={({ id }) => id}
>
  {#snippet cells(row)}
    <td class="fill">
      <WorkLink id={row.id} name={row.name} url={href('lineage', row.id, route.query)} />
    </td>
    <td class="wide muted">{describeKind(row).label}</td>
    <td><State {row} bare /></td>
    <td class="number wide muted">{formatCost(row.cost_usd)}</td>
    <td class="number muted"><Time at={row.started_at_unix_ms} /></td>
  {/snippet}
  {#snippet empty()}
    <Empty icon={SearchX} title={q ? 'Nothing matches' : 'Nothing has failed'}>
      {listing.next ? 'Next searches older work.' : "Search by a name, a command, a job's message or an id."}
    </Empty>
  {/snippet}
</LoadedTable>
