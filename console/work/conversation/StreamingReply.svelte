<script lang="ts">
  import Badge from '../../ui/Badge.svelte';
  import Prose from '../../ui/Prose.svelte';
  import MessageBubble from './MessageBubble.svelte';

  let { text }: { text: string } = $props();

  /** `text` is parsed again for each chunk, so only this many trailing characters are rendered. */
  const MAX_DRAFT_LENGTH = 8000;
</script>

{#if text}
  <MessageBubble author="Agent">
    {#snippet aside()}<Badge bare tone="running">Writing</Badge>{/snippet}
    <Prose as="markdown" text={text.length > MAX_DRAFT_LENGTH ? `…${text.slice(-MAX_DRAFT_LENGTH)}` : text} />
  </MessageBubble>
{/if}
