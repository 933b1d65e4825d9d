<script lang="ts">
  import type { TaskView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import Card from '../../ui/Card.svelte';
  import { formatCount, escapeControls } from '../../ui/format.ts';
  import Graph from './Graph.svelte';
  import { findNearbyTasks } from './graph.ts';
  import { isInProgress, getTaskBadge, getTaskHref } from './display.ts';

  let { tasks, selected }: { tasks: TaskView[]; selected: string | undefined } = $props();

  /** A larger plan is shown as a minimap, with a graph of only the tasks near `focus`. */
  const MAX_FULL_GRAPH_TASKS = 40;
  const MAX_NEARBY_TASKS = 18;

  const isFullGraph = $derived(tasks.length <= MAX_FULL_GRAPH_TASKS);
  const focus = $derived(
    selected ?? (tasks.find(({ state }) => state === 'failed') ?? tasks.find(isInProgress) ?? tasks[0])?.id,
  );
  const drawnTasks = $derived(
    isFullGraph || !focus ? tasks : findNearbyTasks(tasks, focus, MAX_NEARBY_TASKS),
  );
  const drawnIds = $derived(new Set(drawnTasks.map(({ id }) => id)));
</script>

{#if tasks.length > 0}
  <Card title="Dependencies">
    {#snippet actions()}
      {#if !isFullGraph}
        <span class="small muted truncate">
          {formatCount(drawnTasks.length)} of {formatCount(tasks.length)} tasks, around {escapeControls(
            focus ?? '',
          )}
        </span>
      {/if}
    {/snippet}
    {#if !isFullGraph}
      <!-- Keyboard users get the same links in the task table. -->
      <div class="map padded" aria-hidden="true">
        {#each tasks as task (task.id)}
          {const { tone, label } = $derived(getTaskBadge(task))}
          <a
            href={getTaskHref(task.id)}
            tabindex="-1"
            title="{task.id}: {label}"
            class={[task.state, { nearby: drawnIds.has(task.id) }]}
            style:color="var(--{tone})"
          ></a>
        {/each}
      </div>
    {/if}
    <Graph tasks={drawnTasks} {selected} {focus} />
  </Card>
{/if}

<style>
  .map {
    display: flex;
    flex-wrap: wrap;
    gap: 3px;
    max-height: 240px;
    overflow: auto;
    border-bottom: 1px solid var(--line);
  }

  a {
    width: 10px;
    height: 10px;
    border-radius: 2px;
    background: currentColor;
  }

  .pending {
    background: var(--line-strong);
  }

  .blocked {
    background: color-mix(in srgb, var(--failed) 25%, transparent);
  }

  .nearby,
  a:hover {
    outline: 1.5px solid var(--text);
  }
</style>
