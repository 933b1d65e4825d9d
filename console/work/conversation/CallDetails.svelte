<script lang="ts">
  import { api } from '../../data/api.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Prose from '../../ui/Prose.svelte';
  import type { ToolCallEntry } from './entries.ts';

  let { entry }: { entry: ToolCallEntry } = $props();
  const { call, result, messageId } = $derived(entry);

  const fetchMessage = (id: number | null | undefined) =>
    id ? api.call('GET /api/messages/:id', { id: `${id}` }) : undefined;

  const fullCall = new Resource(async () => {
    const [callMessage, resultMessage] = await Promise.all([
      fetchMessage(messageId),
      fetchMessage(result?.payload.messageId),
    ]);
    return {
      Arguments:
        callMessage?.calls?.find(({ id }) => id === call?.payload.callId)?.input ?? call?.payload.argsPreview,
      Result: resultMessage?.content ?? result?.payload.summary,
    };
  });
</script>

<div class="stack">
  <Loaded from={fullCall}>
    {#snippet children(parts)}
      {#each Object.entries(parts) as [title, text] (title)}
        {#if text}<span class="small muted">{title}</span><Prose as="code" {text} />{/if}
      {/each}
    {/snippet}
  </Loaded>
</div>

<style>
  div {
    gap: 4px;
    padding: 2px 10px 10px;
  }
</style>
