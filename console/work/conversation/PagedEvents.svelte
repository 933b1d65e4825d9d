<script lang="ts">
  import { untrack } from 'svelte';
  import type { LoggedEvent } from '../../../runtime/operations/queries/events.ts';
  import Button from '../../ui/Button.svelte';
  import Entries from './Entries.svelte';
  import ScrollingLog from './ScrollingLog.svelte';
  import { type ConversationPage, fetchEvents, EventTail } from './tail.svelte.ts';

  let { id, newest }: { id: string; newest: ConversationPage } = $props();

  const tail = untrack(() => new EventTail(id, newest.events));
  /** The older page that is shown instead of `tail`, and the stack of cursors that leads to it. */
  let olderPage = $state.raw<ConversationPage & { cursors: number[] }>();
  const hasEarlier = $derived(olderPage ? olderPage.hasEarlier : newest.hasEarlier || tail.hasDropped);

  async function loadPage(cursors: number[]) {
    olderPage = cursors.length > 0 ? { ...(await fetchEvents(id, cursors.at(-1))), cursors } : undefined;
  }

  const loadEarlier = ([first]: LoggedEvent[]) => loadPage([...(olderPage?.cursors ?? []), first?.seq ?? 0]);
</script>

{#key olderPage}
  <ScrollingLog>
    {#if hasEarlier}<Button onclick={() => loadEarlier(olderPage?.events ?? tail.events)}>
        Earlier events
      </Button>{/if}
    {#if olderPage}
      <Entries events={olderPage.events} />
      <div class="inline">
        <Button onclick={() => loadPage(olderPage?.cursors.slice(0, -1) ?? [])}>Later events</Button>
        <Button onclick={() => loadPage([])}>Back to the latest</Button>
      </div>
    {:else}
      <Entries events={tail.events} draft={tail.draft} />
      {#if tail.events.length === 0}<p class="muted">Nothing has been logged yet.</p>{/if}
    {/if}
  </ScrollingLog>
{/key}
