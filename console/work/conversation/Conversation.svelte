<script lang="ts">
  import { Resource } from '../../data/resource.svelte.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import { fetchEvents } from './tail.svelte.ts';
  import PagedEvents from './PagedEvents.svelte';

  /** The live event log of the work item `id`. Its parent must be a flex column. */
  let { id }: { id: string } = $props();
  const initialPage = new Resource(async () => ({ id, newest: await fetchEvents(id) }));
</script>

<Loaded from={initialPage}>
  {#snippet children(thread)}
    {#key thread.id}<PagedEvents {...thread} />{/key}
  {/snippet}
</Loaded>
