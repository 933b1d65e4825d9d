<script lang="ts">
  import { api } from '../../data/api.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { route } from '../../shell/route.svelte.ts';
  import Card from '../../ui/Card.svelte';
  import { humanize } from '../../ui/format.ts';
  import Page from '../../ui/Page.svelte';
  import Search from '../../ui/Search.svelte';
  import Segments from '../../ui/Segments.svelte';
  import ActorList from './ActorList.svelte';
  import TransitionList from '../../statechart/TransitionList.svelte';
  import SplitPane from '../../statechart/SplitPane.svelte';
  import Statechart from '../../statechart/Statechart.svelte';

  const catalog = new Resource(() => api.call('GET /api/machines'));
  const charts = $derived(catalog.value?.machines ?? []);
  const chart = $derived(charts.find(({ machine }) => machine === route.query.machine));
  const views = $derived({
    '': 'Live actors',
    ...Object.fromEntries(charts.map(({ machine }) => [machine, humanize(machine)])),
  });
</script>

<Page title="Inspector" summary="Every work item and connection is an actor with a statechart">
  {#snippet toolbar()}
    <Segments
      label="View"
      options={views}
      value={chart?.machine ?? ''}
      onchange={(machine) => route.set({ machine })}
    />
    {#if !chart}<Search label="Search live actors" />{/if}
  {/snippet}
  {#if chart}
    <SplitPane>
      <Statechart {chart} />
      {#snippet side()}<Card title="Transitions">
          <TransitionList transitions={chart.transitions} />
        </Card>{/snippet}
    </SplitPane>
  {:else}
    <ActorList />
  {/if}
</Page>
