<script lang="ts">
  import type { TaskView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import Facts from '../../ui/Facts.svelte';
  import { formatCost, escapeControls } from '../../ui/format.ts';
  import Prose from '../../ui/Prose.svelte';
  import WorkLink from '../../work/WorkLink.svelte';
  import { getTaskHref } from './display.ts';
  import TaskSegments from './TaskSegments.svelte';

  let { task }: { task: TaskView } = $props();
  const { progress, conflict } = $derived(task);
</script>

<div class="details stack padded">
  {#if conflict}
    <Prose text={conflict.reason} />
    <Prose as="code" text={conflict.files.join('\n')} />
  {/if}
  {#if task.error}<Prose as="code" text={task.error} />{/if}
  <Facts
    facts={{
      'Exit class': task.exit_class,
      Lane: task.lane,
      Step: progress?.current_step,
      Checked: progress && progress.total > 0 && `${progress.checked} of ${progress.total}`,
      Iteration: progress?.iteration,
      Cost: formatCost(task.cost_usd),
      Size: task.size,
      'Review level': task.review_level,
      Packet: task.packet,
      'Packet home': task.packet_home,
      Worktrees: task.worktrees.join(', '),
      ...Object.fromEntries(
        Object.entries(task.merges).map(([repo, commit]) => [`Merged in ${repo}`, commit]),
      ),
      ...Object.fromEntries(
        task.expansions.map(({ repo, state, reason }) => [
          `Segment in ${repo}, ${state}`,
          escapeControls(reason),
        ]),
      ),
    }}
  />
  {#if task.depends_on.length > 0}
    <div class="inline wrap">
      <h3>Depends on</h3>
      {#each task.depends_on as id, index (index)}<a href={getTaskHref(id)}>{escapeControls(id)}</a>{/each}
    </div>
  {/if}
  {#if task.segments.length > 0}
    <div class="inline wrap">
      <h3>Segments</h3>
      <TaskSegments segments={task.segments} />
    </div>
  {/if}
  {#if task.reviews.length > 0}
    <div>
      <h3>Reviews</h3>
      {#each task.reviews as { work_id, step, kind, repo_id, verdict } (work_id)}
        <div>
          <WorkLink id={work_id} />
          Step {step}, {kind}{repo_id ? ` in ${repo_id}` : ''}: {verdict ?? 'under way'}
        </div>
      {/each}
    </div>
  {/if}
</div>

<style>
  .details {
    overflow: auto;
  }
</style>
