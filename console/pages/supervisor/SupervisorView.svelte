<script lang="ts">
  import { Resource } from '../../data/resource.svelte.ts';
  import { route } from '../../shell/route.svelte.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Segments from '../../ui/Segments.svelte';
  import { createPlanLoader } from '../plans/loaders.ts';
  import LockNotice from './LockNotice.svelte';
  import SupervisorChat from './SupervisorChat.svelte';
  import AuditLog from './AuditLog.svelte';

  /** The parent wraps this component in `{#key id}`, so `id` is constant. */
  let { id }: { id: string } = $props();

  const STREAMS = { all: 'All', actions: 'Actions', engine: 'Engine', bridge: 'Mail and reviews' };
  const stream = $derived((route.query.stream ?? 'all') as keyof typeof STREAMS);
  // svelte-ignore state_referenced_locally
  const view = new Resource(createPlanLoader(id), { refresh: 'live' });
</script>

<Loaded from={view}>
  {#snippet children(plan)}
    <LockNotice {plan} />
    <div class="columns">
      <section aria-label="Record">
        <div class="head inline">
          <h2 class="grow">Record</h2>
          <Segments
            label="Show"
            options={STREAMS}
            value={stream}
            onchange={(stream) => route.set({ stream })}
          />
        </div>
        <AuditLog {plan} {stream} />
      </section>
      <section aria-label="Conversation">
        <div class="head inline"><h2>Conversation</h2></div>
        <SupervisorChat {plan} />
      </section>
    </div>
  {/snippet}
</Loaded>

<style>
  .columns {
    display: grid;
    flex: 1;
    grid-template: minmax(0, 1fr) / 3fr 2fr;
    gap: 1px;
    min-height: 0;
    background: var(--line);
  }

  section {
    display: flex;
    flex-direction: column;
    min-width: 0;
    background: var(--surface);
  }

  .head {
    flex: none;
    height: 46px;
    padding: 0 var(--gutter);
    border-bottom: 1px solid var(--line);
  }

  @media (width < 1000px) {
    .columns {
      flex: none;
      grid-template: 60vh 70vh / 100%;
    }
  }
</style>
