<script lang="ts">
  import Badge from '../../ui/Badge.svelte';
  import MessageBubble from './MessageBubble.svelte';
  import type { IncomingEntry } from './entries.ts';
  import ExpandableText from './ExpandableText.svelte';

  let { event }: { event: IncomingEntry['event'] } = $props();
  const isResult = $derived(event.type === 'message_delivered' && event.payload.kind === 'result');
</script>

{#if event.type === 'prompt_sent'}
  <MessageBubble author="Prompt" variant="prompt" at={event.ts}>
    <ExpandableText preview={event.payload} />
  </MessageBubble>
{:else}
  <MessageBubble
    author="{isResult ? 'Result' : 'Message'} from {event.payload.from}"
    variant="steer"
    at={event.ts}
  >
    {#snippet aside()}
      {#if event.type === 'message_queued'}
        <Badge bare tone="queued">Pending</Badge>
      {:else}
        <Badge bare tone="succeeded">Delivered</Badge>
      {/if}
    {/snippet}
    <ExpandableText preview={event.payload} />
  </MessageBubble>
{/if}
