<script lang="ts" module>
  import type { Snippet } from 'svelte';

  /**
   * A heading, optionally with the CSS classes that its cells also have. `number` aligns right. `fill` takes
   * the remaining width and truncates. `capped` truncates at a maximum width, and acts as `fill` on a phone.
   * `wide` is hidden on a phone.
   */
  type TableColumn = string | [heading: string, classes: string];

  export interface Props<Item> {
    label: string;
    columns: TableColumn[];
    items: readonly Item[];
    key: (item: Item) => string | number;
    /** The `<td>`s of one item. */
    cells: Snippet<[Item]>;
    /** Rendered instead of the table if `items` is empty. */
    empty?: Snippet;
  }
</script>

<script lang="ts" generics="Item">
  let { label, columns, items, key, cells, empty }: Props<Item> = $props();
</script>

{#if items.length === 0 && empty}
  {@render empty()}
{:else}
  <!-- svelte-ignore a11y_no_noninteractive_tabindex -->
  <div class="scroller" role="group" aria-label={label} tabindex="0">
    <table aria-label={label}>
      <thead>
        <tr>
          {#each columns as column, index (index)}
            {const [heading, classes] = $derived(typeof column === 'string' ? [column] : column)}
            <th class={classes}>
              {#if heading}{heading}{:else}<span class="sr-only">Actions</span>{/if}
            </th>
          {/each}
        </tr>
      </thead>
      <tbody>
        {#each items as item (key(item))}<tr>{@render cells(item)}</tr>{/each}
      </tbody>
    </table>
  </div>
{/if}

<style>
  .scroller {
    position: relative;
    flex: 0 1 auto;
    overflow: auto;
  }

  /* The table shrinks to fit a pager, but not to fit a following `.stack`. */
  .scroller:has(~ :global(.stack)) {
    flex: none;
  }

  table {
    width: 100%;
    border-spacing: 0;
  }

  th {
    position: sticky;
    top: 0;
    z-index: 1;
    background: var(--surface);
    color: var(--muted);
    font-size: var(--small);
    font-weight: 500;
    text-align: left;
  }

  table :global(:is(th, td)) {
    height: 37px;
    padding: 4px 10px;
    border-bottom: 1px solid var(--line);
    white-space: nowrap;
  }

  table :global(:is(th, td):first-child) {
    padding-left: var(--gutter);
  }

  table :global(:is(th, td):last-child) {
    padding-right: var(--gutter);
  }

  table :global(.number) {
    text-align: right;
  }

  table :global(.fill) {
    width: 100%;
    min-width: 130px;
    max-width: 0;
    overflow: hidden;
    text-overflow: ellipsis;
  }

  table :global(.capped) {
    max-width: 20vw;
    overflow: hidden;
    text-overflow: ellipsis;
  }

  @media (width < 760px) {
    table :global(.capped) {
      width: 100%;
      max-width: 0;
    }
  }

  tbody tr:hover {
    background: var(--sunken);
  }
</style>
