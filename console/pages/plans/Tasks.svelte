<script lang="ts">
  import type { TaskState } from '../../../runtime/extensions/plans/task-states.ts';
  import type { PlanView, TaskView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import { now } from '../../data/clock.ts';
  import { route } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { formatCost, formatCount, formatDuration, escapeControls } from '../../ui/format.ts';
  import Search from '../../ui/Search.svelte';
  import Table from '../../ui/Table.svelte';
  import { isInProgress, getTaskBadge, TASK_BADGES, getTaskHref } from './display.ts';
  import TaskActions from './TaskActions.svelte';
  import TaskSegments from './TaskSegments.svelte';

  let { plan, tasks }: { plan: PlanView; tasks: TaskView[] } = $props();

  const PAGE_SIZE = 50;

  const stateFilter = $derived(route.query.state ?? '');
  const searchText = $derived((route.query.q ?? '').toLowerCase());
  const matching = $derived(
    tasks.filter(
      ({ id, title, state }) =>
        (!stateFilter || state === stateFilter) && `${id} ${title}`.toLowerCase().includes(searchText),
    ),
  );
  /** Resets to 0 whenever a filter changes. */
  let requestedPageIndex = $derived.by(() => {
    void [stateFilter, searchText];
    return 0;
  });
  const lastPageIndex = $derived(Math.max(0, Math.ceil(matching.length / PAGE_SIZE) - 1));
  const pageIndex = $derived(Math.min(requestedPageIndex, lastPageIndex));

  function formatElapsed(task: TaskView): string {
    const ms =
      isInProgress(task) && task.started_at_unix_ms ? now() - task.started_at_unix_ms : task.elapsed_ms;
    return ms === null ? '' : formatDuration(ms);
  }
</script>

<Card title="Tasks">
  {#snippet actions()}
    <span class="wide"><Search label="Search tasks" /></span>
    <select
      aria-label="State"
      value={stateFilter}
      onchange={(event) => route.set({ state: event.currentTarget.value })}
    >
      <option value="">Every state</option>
      {#each Object.entries(TASK_BADGES) as [state, { label }] (state)}
        <option value={state}>{label} ({formatCount(plan.counts[state as TaskState])})</option>
      {/each}
    </select>
  {/snippet}
  <Table
    label="Tasks"
    columns={[
      ['Task', 'fill'],
      'State',
      ['Segments', 'wide'],
      ['Checked', 'number wide'],
      ['Elapsed', 'number secondary'],
      ['Cost', 'number secondary'],
      ['', 'wide'],
    ]}
    items={matching.slice(pageIndex * PAGE_SIZE, (pageIndex + 1) * PAGE_SIZE)}
    key={({ id }) => id}
  >
    {#snippet cells(task)}
      {const { tone, label } = $derived(getTaskBadge(task))}
      <td class="fill" title={task.title}>
        <a href={getTaskHref(task.id)}>
          {escapeControls(task.id)} <span class="muted">{escapeControls(task.title)}</span>
        </a>
      </td>
      <td>
        <Badge bare {tone}>{label}</Badge>
        {#if task.attempt > 1}<Badge>Attempt {task.attempt}</Badge>{/if}
      </td>
      <td class="wide"><span class="inline"><TaskSegments segments={task.segments} /></span></td>
      <td class="number wide muted">
        {task.progress?.total ? `${task.progress.checked} of ${task.progress.total}` : ''}
      </td>
      <td class="number secondary muted">{formatElapsed(task)}</td>
      <td class="number secondary muted">{task.work_id ? formatCost(task.cost_usd) : ''}</td>
      <td class="number wide"><TaskActions {plan} {task} compact /></td>
    {/snippet}
    {#snippet empty()}<Empty title="No task matches">Change the search or the state.</Empty>{/snippet}
  </Table>
  {#if lastPageIndex > 0}
    <div class="inline padded">
      <span class="grow muted">Page {formatCount(pageIndex + 1)} of {formatCount(lastPageIndex + 1)}</span>
      <Button disabled={pageIndex === 0} onclick={() => (requestedPageIndex = pageIndex - 1)}>
        Previous
      </Button>
      <Button disabled={pageIndex === lastPageIndex} onclick={() => (requestedPageIndex = pageIndex + 1)}>
        Next
      </Button>
    </div>
  {/if}
</Card>
