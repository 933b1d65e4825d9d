<script lang="ts">
  import ListTree from '@lucide/svelte/icons/list-tree';
  import { untrack } from 'svelte';
  import type { Row } from '../../../runtime/operations/queries/rows.ts';
  import { now } from '../../data/clock.ts';
  import { isLive } from '../../data/forest.ts';
  import { live } from '../../data/live.svelte.ts';
  import { me } from '../../data/me.svelte.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { formatCount } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Page from '../../ui/Page.svelte';
  import Search from '../../ui/Search.svelte';
  import Segments from '../../ui/Segments.svelte';
  import StartButton from '../../work/StartButton.svelte';
  import { TreeState } from './tree-state.svelte.ts';
  import { sortRoots, getRoot } from './outline.ts';
  import ItemPanel from './ItemPanel.svelte';
  import SearchResults from './SearchResults.svelte';
  import Tree from './Tree.svelte';

  const FILTERS: Partial<Record<string, (row: Row) => boolean>> = {
    live: isLive,
    parked: ({ parked_on }) => parked_on !== undefined && (route.query.on ?? parked_on) === parked_on,
  };

  const treeState = new TreeState();
  // A new snapshot has no ended work, so the page shows its loading state until the roots are refetched.
  const history = new Resource(() => {
    void live.epoch;
    return treeState.loadRoots();
  });

  const { q = '', show = 'all', view = 'tree' } = $derived(route.query);
  const roots = $derived(sortRoots(live.forest.roots.all, now()));
  const lines = $derived(treeState.getLines(roots, { filter: FILTERS[show] }));
  const selected = $derived(live.forest.get(route.id ?? ''));
  const job = $derived(route.id ? selected && getRoot(selected) : roots[0]);
  const isSearch = $derived(q.trim() !== '' || show === 'failed');

  /** The tree is keyed by work id, so a run id or batch id in the URL is replaced with it. */
  async function select(address: string) {
    const id = await treeState.reveal(address);
    if (id !== address && route.page === 'lineage' && route.id === address) route.set({}, id);
  }

  $effect(() => {
    const { id } = route;
    // If `id` is not found, `ItemPanel` shows the error.
    if (id && live.epoch) untrack(() => select(id)).catch(() => {});
  });

  function closeOnEscape({ key, target }: KeyboardEvent) {
    const isInDialogOrInput = target instanceof Element && target.closest('dialog, input');
    if (key === 'Escape' && route.id && !isInDialogOrInput) route.go(href('lineage', undefined, route.query));
  }
</script>

<svelte:window onkeydown={closeOnEscape} />

<Page title="Lineage" summary="{formatCount(live.forest.liveNodes.size)} live">
  {#snippet actions()}<StartButton />{/snippet}
  <div class="split">
    <div class={['work', { covered: route.id }]}>
      <div class="toolbar inline wrap">
        <Search label="Search all work" />
        <Segments
          label="Show"
          options={{ all: 'All', live: 'Live', parked: 'Parked', failed: 'Failed' }}
          value={show}
          onchange={(show) => route.set({ show, on: undefined, view: undefined })}
        />
        <span class="grow wide"></span>
        <Segments
          label="View"
          options={{ tree: 'Tree', graph: 'Graph' }}
          value={view}
          onchange={(view) => route.set({ view, q: undefined, show: undefined })}
        />
      </div>
      {#if isSearch}
        <SearchResults {q} state={show === 'failed' ? show : show === 'all' ? 'all' : 'live'} />
      {:else if view === 'graph' && job}
        {#await import('./Graph.svelte') then { default: Graph }}
          {#key job}<Graph root={job} {treeState} />{/key}
        {:catch}
          <Empty title="The graph could not be loaded">Reload the page.</Empty>
        {/await}
      {:else if lines.length > 0}
        <Tree {lines} {treeState} hasHistory={history.value === true} />
        {#if live.forest.hasEvictedJobs && show === 'all'}
          <p class="older small muted">Older jobs have left this view. Search still finds them.</p>
        {:else if treeState.olderCursor && show === 'all'}
          <div class="older">
            <Button variant="ghost" onclick={() => treeState.loadRoots(treeState.olderCursor)}>
              Load older jobs
            </Button>
          </div>
        {/if}
      {:else}
        <Loaded from={history}>
          <Empty icon={ListTree} title={show === 'all' ? 'Nothing has run yet' : `Nothing is ${show}`}>
            Each job appears here as a tree of agents, tool calls and processes, which you can steer and kill.
            {#snippet action()}<StartButton text={me.example ? 'Run the example' : 'Start a run'} />{/snippet}
          </Empty>
        </Loaded>
      {/if}
    </div>
    {#if route.id}<ItemPanel address={route.id} />{/if}
  </div>
</Page>

<style>
  .split,
  .work {
    display: flex;
    flex: 1;
    min-width: 0;
    min-height: 0;
  }

  .work {
    flex-direction: column;
  }

  .toolbar {
    padding: 8px var(--gutter);
    border-bottom: 1px solid var(--line);
  }

  .older {
    padding: 2px;
    border-top: 1px solid var(--line);
    text-align: center;
  }

  @media (width < 1000px) {
    .covered {
      display: none;
    }
  }
</style>
