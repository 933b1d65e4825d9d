<script lang="ts">
  import type { MessageView } from '../../../runtime/operations/queries/conversations.ts';
  import { escapeControls, humanize } from '../../ui/format.ts';
  import Prose from '../../ui/Prose.svelte';
  import MessageBubble from '../../work/conversation/MessageBubble.svelte';
  import Reasoning from '../../work/conversation/Reasoning.svelte';
  import WorkLink from '../../work/WorkLink.svelte';

  let { message, agent }: { message: MessageView; agent: string } = $props();
  const { role, content, origin, calls = [] } = $derived(message);
  const at = $derived(Date.parse(message.timestamp));
</script>

{#snippet collapsed(summary: string, text: string)}
  <details class="small">
    <summary class="muted">{escapeControls(summary)}</summary>
    <Prose as="code" {text} />
  </details>
{/snippet}

{#if role === 'assistant'}
  <MessageBubble author={agent} {at}>
    {#snippet aside()}<WorkLink id={message.work_id} />{/snippet}
    {#if message.reasoning}<Reasoning messageId={message.id} text={message.reasoning} />{/if}
    <Prose text={content} as="markdown" />
    {#each calls as { id, name, input } (id)}{@render collapsed(`Called ${name}`, input)}{/each}
  </MessageBubble>
{:else if role === 'tool'}
  {@render collapsed(message.is_error ? 'The call failed' : 'Its result', content)}
{:else if origin}
  <MessageBubble author={humanize(origin)} variant="steer" {at}><Prose text={content} /></MessageBubble>
{:else}
  {@render collapsed('Briefed on the plan', content)}
{/if}
