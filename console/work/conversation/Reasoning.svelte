<script lang="ts">
  import { api } from '../../data/api.ts';
  import Prose from '../../ui/Prose.svelte';

  /** A reply's reasoning, collapsed. Without `text`, it is fetched when expanded. */
  let { messageId, text }: { messageId: number; text?: string } = $props();
  let open = $state(false);

  const loadReasoning = async () =>
    text ?? (await api.call('GET /api/messages/:id', { id: `${messageId}` })).reasoning ?? '';
</script>

<details class="small muted" bind:open>
  <summary>Reasoning</summary>
  {#if open}
    {#await loadReasoning()}
      Loading…
    {:then reasoning}
      <Prose text={reasoning} />
    {:catch}
      <span role="alert">The reasoning could not be loaded. Close and open it to retry.</span>
    {/await}
  {/if}
</details>
