<script lang="ts">
  import { type Snippet, untrack } from 'svelte';
  import { Listing } from '../../data/resource.svelte.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Entry from './Entry.svelte';

  /** Search results if `q` is set, otherwise the newest memories. The route is chosen once, at mount. */
  interface Props {
    q: string;
    owner: string | undefined;
    category: string | undefined;
    onchange: () => Promise<unknown>;
    empty: Snippet;
  }

  let { q, owner, category, onchange, empty }: Props = $props();

  const listing = new Listing(
    untrack(() => (q ? 'GET /api/memory/search' : 'GET /api/memory')),
    () => ({ query: { q: q || undefined, owner, category, limit: 30 } }),
    { refresh: 'live' },
  );
  export const reload = () => listing.reload();
</script>

<Loaded from={listing}>
  {#snippet children({ memories })}
    {#if memories.length > 0}
      <ul aria-label="Memories">
        {#each memories as memory (memory.id)}<Entry {memory} {onchange} />{/each}
      </ul>
    {:else}
      {@render empty()}
    {/if}
  {/snippet}
</Loaded>

<style>
  ul {
    margin: 0;
    padding: 0;
    list-style: none;
  }
</style>
