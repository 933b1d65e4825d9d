<script lang="ts">
  import type { LoggedEvent } from '../../../runtime/operations/queries/events.ts';
  import CallEntry from './CallEntry.svelte';
  import StreamingReply from './StreamingReply.svelte';
  import { toEntries } from './entries.ts';
  import NoteEntry from './NoteEntry.svelte';
  import ReplyEntry from './ReplyEntry.svelte';
  import IncomingMessage from './IncomingMessage.svelte';

  /** `draft` is set only for the latest page. Messages that look pending on older pages are omitted. */
  let { events, draft }: { events: LoggedEvent[]; draft?: string } = $props();
  const { entries, pending } = $derived(toEntries(events));
</script>

{#each entries as entry (entry.key)}
  {#if entry.kind === 'call'}
    <CallEntry {entry} />
  {:else if entry.kind === 'reply'}
    <ReplyEntry reply={entry} />
  {:else if entry.kind === 'incoming'}
    <IncomingMessage event={entry.event} />
  {:else}
    <NoteEntry event={entry.event} />
  {/if}
{/each}
{#if draft !== undefined}
  <StreamingReply text={draft} />
  {#each pending as { key, event } (key)}<IncomingMessage {event} />{/each}
{/if}
