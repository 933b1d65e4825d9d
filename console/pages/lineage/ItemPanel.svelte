<script lang="ts">
  import ListChecks from '@lucide/svelte/icons/list-checks';
  import Route from '@lucide/svelte/icons/route';
  import Workflow from '@lucide/svelte/icons/workflow';
  import X from '@lucide/svelte/icons/x';
  import { api } from '../../data/api.ts';
  import { now } from '../../data/clock.ts';
  import { isLive } from '../../data/forest.ts';
  import { live } from '../../data/live.svelte.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import { formatCost, formatDuration } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Segments from '../../ui/Segments.svelte';
  import Actions from '../../work/Actions.svelte';
  import Changes from '../../work/changes/Changes.svelte';
  import Conversation from '../../work/conversation/Conversation.svelte';
  import { getElapsedMs, describeKind, getDisplayName, PARK_REASON_LABELS } from '../../work/display.ts';
  import State from '../../work/State.svelte';
  import { getWorkflowRunUrl } from '../../work/workflow-url.ts';
  import ItemDetails from './ItemDetails.svelte';

  let { address }: { address: string } = $props();

  const detail = new Resource(() => api.call('GET /api/runtime/tasks/:id', { id: address }));
  const id = $derived(detail.value?.id ?? address);
  const liveRow = $derived(live.get(id));
  const row = $derived(liveRow ?? detail.value);
  const tab = $derived(route.query.tab ?? (row?.kind === 'process' ? 'details' : 'log'));
  const closeHref = $derived(href('lineage', undefined, route.query));

  // The response can be megabytes, so it is refetched only on the details tab, and if it may have changed.
  $effect(() => {
    if (tab !== 'details') return;
    const timer = setInterval(() => {
      const { value } = detail;
      const hasChanged = value && liveRow && liveRow.state !== value.state;
      if (live.connected && (hasChanged || value?.output !== undefined)) void detail.reload();
    }, 500);
    return () => clearInterval(timer);
  });
</script>

<aside aria-label="Selected item">
  <div class="head stack">
    <div class="inline">
      <span class="grow small muted truncate">
        {row ? `${describeKind(row).label} ${id}` : address}
        {#if row?.parent}in <a href={href('lineage', row.parent, route.query)}>{row.parent}</a>{/if}
      </span>
      {#if row && (row.variant === 'plan' || row.task_id)}
        <Button variant="ghost" icon={ListChecks} href={href('plans', row.root, { task: row.task_id })}>
          Plan
        </Button>
      {/if}
      {#if row?.workflow}
        <Button variant="ghost" icon={Route} href={getWorkflowRunUrl(id)}>Chart</Button>
      {:else if row && isLive(row)}
        <Button variant="ghost" icon={Workflow} href={href('inspector', id)}>Inspect</Button>
      {/if}
      <Button variant="ghost" icon={X} label="Close" href={closeHref} />
    </div>
    {#if row}
      <h2>{getDisplayName(row)}</h2>
      <div class="inline wrap small muted">
        <State {row} />
        {#if row.parked_on}<span>until {PARK_REASON_LABELS[row.parked_on].until} ·</span>{/if}
        {#if row.waits_for}<span>waits for {row.waits_for} ·</span>{/if}
        <span>
          {formatDuration(getElapsedMs(row, now))}{row.tokens > 0 ? ` · ${formatCost(row.cost_usd)}` : ''}
        </span>
      </div>
      <div class="controls inline wrap">
        <Segments
          label="Section"
          options={{ log: row.agent ? 'Conversation' : 'Events', changes: 'Changes', details: 'Details' }}
          value={tab}
          onchange={(tab) => route.set({ tab })}
        />
        <div class="actions inline wrap"><Actions {row} /></div>
      </div>
    {/if}
  </div>
  {#if row && tab === 'log'}
    <Conversation {id} />
  {:else if row && tab === 'changes'}
    <Changes {id} isLive={isLive(row)} />
  {:else}
    <Loaded from={detail}>
      {#snippet children(fetched)}
        {const { task, output, result, error } = $derived(fetched)}
        <ItemDetails item={{ ...(row ?? fetched), task, output, result, error }} />
      {/snippet}
    </Loaded>
  {/if}
</aside>

<style>
  aside {
    display: flex;
    flex: none;
    flex-direction: column;
    width: clamp(400px, 40%, 640px);
    border-left: 1px solid var(--line);
    background: var(--surface);
  }

  .head {
    gap: 4px;
    padding: 4px 16px 12px;
    border-bottom: 1px solid var(--line);
  }

  .head > :first-child {
    gap: 0;
    margin-right: -8px;
  }

  .head span a {
    text-decoration: underline;
  }

  h2 {
    font-size: 15px;
    overflow-wrap: anywhere;
  }

  .controls {
    justify-content: space-between;
    margin-top: 8px;
  }

  .actions {
    gap: 6px;
  }

  @media (width < 1000px) {
    aside {
      flex: 1;
      width: 0;
      border: 0;
    }
  }
</style>
