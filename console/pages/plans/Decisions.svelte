<script lang="ts">
  import type { PlanView, TaskView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import { formatCount, escapeControls } from '../../ui/format.ts';
  import { isInProgress, getTaskBadge, getTaskHref } from './display.ts';
  import SegmentDialog from './SegmentDialog.svelte';
  import TaskActions from './TaskActions.svelte';

  /** Lists what needs an operator's decision: segment requests, then conflicts, then failures. */
  let { plan, tasks }: { plan: PlanView; tasks: TaskView[] } = $props();

  const MAX_ITEMS = 4;
  const MAX_FILES = 10;

  const requests = $derived(
    tasks
      .filter(isInProgress)
      .flatMap(({ id: task, expansions }) =>
        expansions.filter(({ state }) => state === 'requested').map((request) => ({ task, ...request })),
      ),
  );
  const conflictedOrFailed = $derived([
    ...tasks.filter(({ conflict }) => conflict),
    ...tasks.filter(({ state }) => state === 'failed'),
  ]);
</script>

{#if requests.length + conflictedOrFailed.length > 0}
  <Card title="Needs a decision">
    {#each requests.slice(0, MAX_ITEMS) as { task, repo, reason } (`${task} ${repo}`)}
      {const decide = (approve: boolean) =>
        openDialog(SegmentDialog, { id: plan.id, task, repo, workerReason: reason, approve })}
      <div class="item">
        <div class="inline wrap">
          <a href={getTaskHref(task)}>{escapeControls(task)}</a>
          <span class="grow"><Badge bare tone="parked">Asks for a segment in {repo}</Badge></span>
          <Button needs="operate" onclick={() => decide(false)}>Deny</Button>
          <Button needs="operate" variant="primary" onclick={() => decide(true)}>Approve</Button>
        </div>
        <p class="muted">{escapeControls(reason)}</p>
      </div>
    {/each}
    {#each conflictedOrFailed.slice(0, MAX_ITEMS) as task (task.id)}
      {const { tone, label } = $derived(getTaskBadge(task))}
      {const files = $derived(task.conflict?.files ?? [])}
      <div class="item">
        <div class="inline wrap">
          <a href={getTaskHref(task.id)}>{escapeControls(task.id)}</a>
          <span class="grow"><Badge bare {tone}>{label}</Badge></span>
          <TaskActions {plan} {task} />
        </div>
        <p class="muted">{escapeControls(task.conflict?.reason ?? task.error ?? '')}</p>
        {#if files.length > 0}
          <ul aria-label="Files in conflict">
            {#each files.slice(0, MAX_FILES) as file (file)}<li class="mono">
                {escapeControls(file)}
              </li>{/each}
            {#if files.length > MAX_FILES}<li>
                <a href={getTaskHref(task.id)}>All {formatCount(files.length)} files</a>
              </li>{/if}
          </ul>
          <p class="small muted">Resolve the conflict in that worktree, then retry.</p>
        {/if}
      </div>
    {/each}
    {const hiddenCount = $derived(
      Math.max(0, requests.length - MAX_ITEMS) + Math.max(0, conflictedOrFailed.length - MAX_ITEMS),
    )}
    {#if hiddenCount > 0}<div class="item muted">
        {formatCount(hiddenCount)} more follow as these are settled.
      </div>{/if}
  </Card>
{/if}

<style>
  .item {
    padding: 8px var(--gutter);
    overflow-wrap: anywhere;
  }

  .item + .item {
    border-top: 1px solid var(--line);
  }

  .grow {
    flex-basis: auto;
  }

  p {
    display: -webkit-box;
    overflow: hidden;
    -webkit-box-orient: vertical;
    -webkit-line-clamp: 3;
    line-clamp: 3;
  }

  ul {
    margin: 4px 0 0;
    padding-left: 18px;
  }
</style>
