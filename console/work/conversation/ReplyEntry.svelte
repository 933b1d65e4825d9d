<script lang="ts">
  import { formatPercent } from '../../ui/format.ts';
  import MessageBubble from './MessageBubble.svelte';
  import type { AssistantEntry } from './entries.ts';
  import { describeUsage } from './notes.ts';
  import Reasoning from './Reasoning.svelte';
  import ExpandableText from './ExpandableText.svelte';

  let { reply }: { reply: AssistantEntry } = $props();
  const { event, usage, context } = $derived(reply);
  const usageText = $derived(
    [usage && describeUsage(usage), context?.pct && `${formatPercent(context.pct)} of context`]
      .filter(Boolean)
      .join(' · '),
  );
</script>

<MessageBubble author="Agent" at={event.ts}>
  {#snippet aside()}<span class="truncate" title="{event.payload.model}: {usageText}">
      {usageText}
    </span>{/snippet}
  {#if event.payload.hasReasoning}<Reasoning messageId={event.payload.messageId} />{/if}
  {#if event.payload.text}<ExpandableText preview={event.payload} as="markdown" />{/if}
</MessageBubble>
