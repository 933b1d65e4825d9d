<script lang="ts">
  import type { TaskView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import Badge from '../../ui/Badge.svelte';
  import { escapeControls } from '../../ui/format.ts';
  import { type GraphTask, layOutTasks, NODE_SIZE } from './graph.ts';
  import { getTaskBadge, getTaskHref } from './display.ts';

  interface Props {
    tasks: readonly TaskView[];
    selected: string | undefined;
    /** The task to keep in view. */
    focus: string | undefined;
  }

  let { tasks, selected, focus }: Props = $props();
  let scroller: HTMLElement | undefined = $state();

  /** Serialized, so a task's state change does not recompute the layout. */
  const structure = $derived(JSON.stringify(tasks.map(({ id, depends_on }) => ({ id, depends_on }))));
  const layout = $derived(layOutTasks(JSON.parse(structure) as GraphTask[]));
  const center = $derived(focus === undefined ? undefined : layout.getCenter(focus));

  $effect(() => {
    if (center) scroller?.scrollTo(center.x - scroller.clientWidth / 2, center.y - scroller.clientHeight / 2);
  });
</script>

<div class="scroller padded" bind:this={scroller}>
  <div class="graph" style:width="{layout.width}px" style:height="{layout.height}px">
    <svg aria-hidden="true">
      <marker id="arrow" refX="6" refY="3" markerWidth="6" markerHeight="6" markerUnits="userSpaceOnUse">
        <path d="M0,0 L6,3 L0,6 z" />
      </marker>
      {#each layout.edges as { from, to, path }, index (index)}
        <path class={['edge', { highlighted: from === selected || to === selected }]} d={path} />
      {/each}
    </svg>
    {#each tasks as task (task.id)}
      {const { tone, label } = $derived(getTaskBadge(task))}
      {const { x, y } = $derived(layout.getCenter(task.id))}
      <a
        href={getTaskHref(task.id)}
        title="{task.id}: {task.title}"
        aria-current={task.id === selected}
        style:translate="{x - NODE_SIZE.width / 2}px {y - NODE_SIZE.height / 2}px"
        style:width="{NODE_SIZE.width}px"
        style:height="{NODE_SIZE.height}px"
        style:border-left-color="var(--{tone})"
      >
        <span class="inline">
          <strong class="grow truncate">{escapeControls(task.id)}</strong>
          <Badge bare {tone}>{label}</Badge>
        </span>
        <span class="muted truncate">{escapeControls(task.title)}</span>
      </a>
    {/each}
  </div>
</div>

<style>
  .scroller {
    max-height: 440px;
    overflow: auto;
    background: var(--sunken);
  }

  .graph {
    position: relative;
    margin: auto;
  }

  svg {
    position: absolute;
    width: 100%;
    height: 100%;
    overflow: visible;
    fill: var(--muted);
  }

  .edge {
    fill: none;
    stroke: color-mix(in srgb, var(--muted) 65%, transparent);
    marker-end: url(#arrow);
  }

  .highlighted {
    stroke: var(--accent);
    stroke-width: 2;
  }

  a {
    position: absolute;
    display: grid;
    grid-template-columns: 100%;
    align-content: center;
    padding: 0 8px;
    border: 1px solid var(--line-strong);
    border-left-width: 3px;
    border-radius: var(--radius);
    background: var(--raised);
    color: inherit;
    font-size: var(--small);
    text-decoration: none;
  }

  a:hover,
  a[aria-current='true'] {
    border-color: var(--accent);
    background: var(--selected);
  }
</style>
