<script lang="ts">
  import type { Row } from '../../../runtime/operations/queries/rows.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Card from '../../ui/Card.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { formatCount } from '../../ui/format.ts';
  import Table from '../../ui/Table.svelte';
  import Actions from '../../work/Actions.svelte';
  import State from '../../work/State.svelte';
  import WorkLink from '../../work/WorkLink.svelte';

  let { rows }: { rows: Row[] } = $props();
  const MAX_ROWS = 5;
  // One exhausted budget can park hundreds of members, so those rows are sorted last.
  const getRank = (row: Row) => Number(row.parked_on === 'budget');
  const visibleRows = $derived(rows.toSorted((a, b) => getRank(a) - getRank(b)).slice(0, MAX_ROWS));
</script>

<Card title="Needs a person">
  {#snippet actions()}
    {#if rows.length > MAX_ROWS}
      <a href={href('lineage', undefined, { show: 'parked' })}>{formatCount(rows.length - MAX_ROWS)} more</a>
    {/if}
  {/snippet}
  <Table
    label="Work that needs a person"
    columns={[['Item', 'fill'], ['Why', 'wide'], '']}
    items={visibleRows}
    key={({ id }) => id}
  >
    {#snippet cells(row)}
      <td class="fill"><WorkLink id={row.id} name={row.name} /></td>
      <td class="wide"><State {row} bare /></td>
      <td class="number"><Actions {row} compact /></td>
    {/snippet}
    {#snippet empty()}
      <Empty title="Nothing waits for you">Approvals, spent budgets and questions appear here.</Empty>
    {/snippet}
  </Table>
</Card>
