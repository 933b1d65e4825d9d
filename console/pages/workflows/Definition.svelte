<script lang="ts">
  import { api } from '../../data/api.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import SplitPane from '../../statechart/SplitPane.svelte';
  import Statechart from '../../statechart/Statechart.svelte';
  import TransitionList from '../../statechart/TransitionList.svelte';
  import Badge from '../../ui/Badge.svelte';
  import Card from '../../ui/Card.svelte';
  import Loaded from '../../ui/Loaded.svelte';
  import Page from '../../ui/Page.svelte';
  import { getCountBadges } from './display.ts';
  import RunList from './RunList.svelte';
  import StartWorkflowButton from './StartWorkflowButton.svelte';

  let { name }: { name: string } = $props();
  const definition = new Resource(() => api.call('GET /api/workflows/:id', { id: name }), { refresh: 1000 });
</script>

<Page
  title={name}
  summary={definition.value?.description}
  parent={{ title: 'Workflows', href: href('workflows') }}
>
  {#snippet actions()}
    {#if definition.value}
      <Badge>Version {definition.value.version}</Badge>
      <StartWorkflowButton workflow={definition.value} />
    {/if}
  {/snippet}
  <Loaded from={definition}>
    {#snippet children(workflow)}
      <SplitPane>
        <Statechart
          chart={workflow.chart}
          active={route.query.state ? [route.query.state] : []}
          badges={getCountBadges(workflow)}
        />
        {#snippet side()}
          <RunList {workflow} />
          <Card title="Transitions"><TransitionList transitions={workflow.chart.transitions} /></Card>
        {/snippet}
      </SplitPane>
    {/snippet}
  </Loaded>
</Page>
