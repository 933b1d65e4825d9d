<script lang="ts">
  import type { TaskState } from '../../../runtime/extensions/plans/task-states.ts';
  import { TASK_BADGES } from './display.ts';

  /** A stacked bar of task counts by state. It uses only color, so show the counts beside it. */
  let { total, counts }: { total: number; counts: Partial<Record<TaskState, number>> } = $props();
</script>

<div aria-hidden="true">
  {#each Object.entries(TASK_BADGES) as [state, { tone }] (state)}
    {#if state !== 'pending' && state !== 'blocked'}
      <i
        style:width="{(100 * (counts[state as TaskState] ?? 0)) / Math.max(1, total)}%"
        style:background="var(--{tone})"
      ></i>
    {/if}
  {/each}
</div>

<style>
  div {
    display: flex;
    flex: none;
    min-width: 90px;
    height: 5px;
    overflow: hidden;
    border-radius: 3px;
    background: var(--line-strong);
  }
</style>
