<script lang="ts">
  import type { PlanEventStream } from '../../../runtime/extensions/plans/views/logs.ts';
  import type { PlanView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import { Listing } from '../../data/resource.svelte.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { escapeControls } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import NoteEntry from '../../work/conversation/NoteEntry.svelte';

  let { plan, stream }: { plan: PlanView; stream: (typeof PlanEventStream.options)[number] } = $props();
  const listing = new Listing(
    'GET /api/plans/:id/events',
    () => ({ id: plan.id, query: { stream, before: Number.MAX_SAFE_INTEGER, limit: 100 } }),
    { refresh: 'live' },
  );
</script>

<!-- svelte-ignore a11y_no_noninteractive_tabindex -->
<div class="events" role="group" aria-label="Events, newest first" tabindex="0">
  <Loaded from={listing}>
    {#snippet children({ events })}
      {#each events as event (event.seq)}
        {const action = $derived(event.type === 'supervisor_action' ? event.payload : undefined)}
        {const task = $derived(action?.taskId ?? event.taskId)}
        <article>
          <div class="subject small">
            {#if task}
              <a class="truncate" href={href('plans', plan.id, { task })}>{escapeControls(task)}</a>
            {:else}
              <span class="muted">Plan</span>
            {/if}
            {#if action?.classification === 'recovery'}<Badge>Recovery</Badge>{/if}
          </div>
          <NoteEntry {event} />
        </article>
      {:else}
        <Empty title="Nothing of this kind yet">
          What the supervisor, the engine and the workers do appears here.
        </Empty>
      {/each}
    {/snippet}
  </Loaded>
</div>

<style>
  .events {
    overflow: auto;
  }

  article {
    display: grid;
    grid-template-columns: minmax(0, 1fr) minmax(0, 6fr);
    gap: 10px;
    padding: 7px var(--gutter);
    border-bottom: 1px solid var(--line);
  }

  .subject {
    display: grid;
    grid-template-columns: 100%;
    place-content: start;
    justify-items: start;
    line-height: 20px;
  }

  a {
    max-width: 100%;
  }

  @media (width < 760px) {
    article {
      grid-template-columns: 100%;
      gap: 0;
    }
  }
</style>
