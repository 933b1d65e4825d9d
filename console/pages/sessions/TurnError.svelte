<script lang="ts">
  import { api } from '../../data/api.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import Notice from '../../ui/Notice.svelte';
  import Actions from '../../work/Actions.svelte';
  import { getStateBadge } from '../../work/display.ts';

  /** Shows the error of the turn `id`, if it has one. */
  let { id }: { id: string } = $props();
  const turnId = $derived(id);
  const turn = new Resource(() => api.call('GET /api/runtime/tasks/:id', { id: turnId }));
</script>

{#if turn.value?.error}
  {const row = $derived(turn.value)}
  <Notice tone={getStateBadge(row).tone}>
    {row.error}
    {#snippet action()}<Actions {row} />{/snippet}
  </Notice>
{/if}
