<script lang="ts">
  import Route from '@lucide/svelte/icons/route';
  import { api } from '../../data/api.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Statechart from '../../statechart/Statechart.svelte';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { pluralize } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Page from '../../ui/Page.svelte';
  import { getCountBadges } from './display.ts';
  import StartWorkflowButton from './StartWorkflowButton.svelte';

  const listing = new Resource(() => api.call('GET /api/workflows'), { refresh: 1000 });
</script>

<Page title="Workflows" summary={listing.value && pluralize(listing.value.workflows.length, 'workflow')}>
  <Loaded from={listing}>
    {#snippet children({ workflows })}
      {#if workflows.length === 0}
        <Empty icon={Route} title="No workflows">
          A workflow is your own XState machine, run durably. List it in <code>defineApp</code>, and start the
          daemon with <code>troupe serve --app app.ts</code>.
        </Empty>
      {:else}
        <div class="cards padded">
          {#each workflows as workflow (workflow.name)}
            {const { name, description, chart, live_runs } = $derived(workflow)}
            <Card title={name}>
              {#snippet actions()}
                <Badge tone={live_runs > 0 ? 'running' : undefined}>{pluralize(live_runs, 'live run')}</Badge>
                <Button href={href('workflows', name)}>Open</Button>
                <StartWorkflowButton {workflow} />
              {/snippet}
              <p class="muted padded grow">{description}</p>
              <a href={href('workflows', name)} tabindex="-1">
                <Statechart {chart} badges={getCountBadges(workflow)} thumbnail />
              </a>
            </Card>
          {/each}
        </div>
      {/if}
    {/snippet}
  </Loaded>
</Page>

<style>
  .cards {
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(min(360px, 100%), 1fr));
    gap: 14px;
  }

  p {
    padding-bottom: 0;
    overflow-wrap: anywhere;
  }

  a {
    display: flex;
    height: 660px;
    padding: 8px;
    text-decoration: none;
  }
</style>
