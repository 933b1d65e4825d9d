<script lang="ts">
  import { Resource } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Page from '../../ui/Page.svelte';
  import OpenQuestions from '../../work/OpenQuestions.svelte';
  import Decisions from './Decisions.svelte';
  import Dependencies from './Dependencies.svelte';
  import Lanes from './Lanes.svelte';
  import { getPlanName } from './display.ts';
  import PlanActions from './PlanActions.svelte';
  import { createPlanAndTasksLoader } from './loaders.ts';
  import Summary from './Summary.svelte';
  import TaskPanel from './TaskPanel.svelte';
  import Tasks from './Tasks.svelte';

  /** The parent wraps this component in `{#key id}`, so `id` is constant. */
  let { id }: { id: string } = $props();

  // svelte-ignore state_referenced_locally
  const planAndTasks = new Resource(createPlanAndTasksLoader(id), { refresh: 'live' });
  const view = $derived(planAndTasks.value?.[0]);
</script>

<Page
  parent={{ title: 'Plans', href: href('plans') }}
  title={view ? getPlanName(view) : id}
  summary={view?.id}
>
  {#snippet actions()}{#if view}<PlanActions plan={view} />{/if}{/snippet}
  <Loaded from={planAndTasks}>
    {#snippet children([plan, tasks])}
      {const selected = $derived(tasks.find(({ id }) => id === route.query.task))}
      <div class="split">
        <div class={['overview stack padded', selected && 'wide']}>
          <Summary {plan} total={tasks.length} />
          <Decisions {plan} {tasks} />
          <OpenQuestions under={id} />
          <Lanes lanes={plan.lanes} />
          <Dependencies {tasks} selected={selected?.id} />
          <Tasks {plan} {tasks} />
        </div>
        {#if selected}{#key selected.id}<TaskPanel {plan} task={selected} />{/key}{/if}
      </div>
    {/snippet}
  </Loaded>
</Page>

<style>
  .split {
    display: flex;
    flex: 1;
    min-height: 0;
  }

  .overview {
    position: relative;
    flex: 3;
    overflow: auto;
    container-type: inline-size;
  }

  @container (width < 860px) {
    .overview :global(.secondary) {
      display: none;
    }
  }
</style>
