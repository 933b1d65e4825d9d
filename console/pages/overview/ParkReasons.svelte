<script lang="ts">
  import type { Row } from '../../../runtime/operations/queries/rows.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Card from '../../ui/Card.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { formatCount } from '../../ui/format.ts';
  import Table from '../../ui/Table.svelte';
  import { PARK_REASON_LABELS } from '../../work/display.ts';

  let { rows }: { rows: Row[] } = $props();
  const reasons = $derived(
    Object.entries(PARK_REASON_LABELS)
      .map(([on, labels]) => ({
        on,
        ...labels,
        items: rows.filter(({ parked_on }) => parked_on === on).length,
      }))
      .filter(({ items }) => items > 0),
  );
</script>

<Card title="Parked, and why">
  <Table
    label="Reasons"
    columns={['Reason', ['Waits until', 'fill'], ['Items', 'number']]}
    items={reasons}
    key={({ on }) => on}
  >
    {#snippet cells({ on, label, until, items })}
      <td><a href={href('lineage', undefined, { show: 'parked', on })}>{label}</a></td>
      <td class="fill muted">{until}</td>
      <td class="number">{formatCount(items)}</td>
    {/snippet}
    {#snippet empty()}<Empty title="Nothing is parked">
        Work that waits is counted here by its reason.
      </Empty>{/snippet}
  </Table>
</Card>
