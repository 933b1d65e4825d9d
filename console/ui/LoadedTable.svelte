<script lang="ts" generics="Value, Item">
  import type { Loadable } from '../data/resource.svelte.ts';
  import Loaded from './Loaded.svelte';
  import Table, { type Props as TableProps } from './Table.svelte';

  /** A `Table` inside `Loaded`. `items` selects the rows from the response. */
  interface Props extends Omit<TableProps<Item>, 'items'> {
    from: Loadable<Value>;
    items: (value: Value) => readonly Item[];
  }

  let { from, items, ...table }: Props = $props();
</script>

<Loaded {from}>
  {#snippet children(value)}<Table {...table} items={items(value)} />{/snippet}
</Loaded>
