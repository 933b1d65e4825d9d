<script lang="ts">
  import Server from '@lucide/svelte/icons/server';
  import { Listing } from '../../data/resource.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { pluralize } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Notice from '../../ui/Notice.svelte';
  import Page from '../../ui/Page.svelte';
  import NodeCard from './NodeCard.svelte';

  const listing = new Listing('GET /api/nodes', () => ({ query: { limit: 50 } }), { refresh: 1000 });
  const summary = $derived.by(() => {
    const { nats, total = 0 } = listing.value ?? {};
    return nats ? `${pluralize(total, 'node')} in the fleet “${nats.fleet}” on ${nats.url}` : undefined;
  });
</script>

<Page title="Nodes" {summary}>
  <Loaded from={listing}>
    {#snippet children({ nats, nodes, waiting })}
      {#if nats && !nats.connected}
        <Notice tone="failed" banner>
          NATS cannot be reached. Remote work waits, and each node stops its work when its lease ends.
        </Notice>
      {/if}
      {#each waiting as { runs, reason, labels } (JSON.stringify(labels))}
        <Notice tone="queued" banner>{pluralize(runs, 'run waits', 'runs wait')} for {reason}.</Notice>
      {/each}

      {#if !nats}
        <Empty title="All work runs on this machine" icon={Server}>
          To spread it over others, start the daemon with <code>troupe serve --nats URL</code>.
        </Empty>
      {:else if nodes.length === 0}
        <Empty title="No node has joined" icon={Server}>
          Run <code>troupe node --nats {nats.url}</code> on each machine that is to take work.
        </Empty>
      {:else}
        <div class="nodes padded">
          {#each nodes as node (node.name)}<NodeCard {node} onchange={() => listing.reload()} />{/each}
        </div>
      {/if}
    {/snippet}
  </Loaded>
</Page>

<style>
  .nodes {
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(min(100%, 440px), 1fr));
    gap: 16px;
  }
</style>
