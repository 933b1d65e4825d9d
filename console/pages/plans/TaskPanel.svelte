<script lang="ts">
  import Send from '@lucide/svelte/icons/send';
  import X from '@lucide/svelte/icons/x';
  import type { PlanView, TaskView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import { route } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import { escapeControls } from '../../ui/format.ts';
  import Segments from '../../ui/Segments.svelte';
  import Conversation from '../../work/conversation/Conversation.svelte';
  import MailDialog from '../messages/MailDialog.svelte';
  import { isInProgress, getTaskBadge, getTaskHref } from './display.ts';
  import TaskActions from './TaskActions.svelte';
  import TaskDetails from './TaskDetails.svelte';

  let { plan, task }: { plan: PlanView; task: TaskView } = $props();
  const { tone, label } = $derived(getTaskBadge(task));

  const TABS = { worker: 'Worker', history: 'History', details: 'Details' };
  const workIdsByTab = $derived<Partial<Record<string, string | null>>>({
    worker: task.worker_id,
    history: task.work_id,
  });
  const tab = $derived(route.query.tab ?? (task.worker_id ? 'worker' : 'details'));
  const logWorkId = $derived(workIdsByTab[tab]);

  function closeOnEscape({ key }: KeyboardEvent) {
    if (key === 'Escape' && !document.querySelector('dialog[open]')) route.go(getTaskHref(''));
  }
</script>

<svelte:window onkeydown={closeOnEscape} />

<aside aria-label="Task {task.id}">
  <div class="head stack padded">
    <div class="inline">
      <h2 class="grow truncate">
        {escapeControls(task.id)} <span class="muted">{escapeControls(task.title)}</span>
      </h2>
      <Badge {tone}>{label}</Badge>
      <Button variant="ghost" icon={X} label="Close" href={getTaskHref('')} />
    </div>
    <div class="inline wrap">
      <Segments label="Show" options={TABS} value={tab} onchange={(tab) => route.set({ tab })} />
      <span class="grow"></span>
      {#if isInProgress(task) && task.kind === 'agent'}
        <Button
          needs="operate"
          icon={Send}
          onclick={() => openDialog(MailDialog, { plans: [plan], to: task.id })}
        >
          Message
        </Button>
      {/if}
      <TaskActions {plan} {task} compact />
    </div>
  </div>
  {#if logWorkId}
    <Conversation id={logWorkId} />
  {:else if tab in workIdsByTab}
    <p class="muted padded">It has not started.</p>
  {:else}
    <TaskDetails {task} />
  {/if}
</aside>

<style>
  aside {
    display: flex;
    flex: 2;
    flex-direction: column;
    min-width: 0;
    border-left: 1px solid var(--line);
  }

  .head {
    gap: 8px;
    padding-block: 10px;
    border-bottom: 1px solid var(--line);
  }

  h2 span {
    font-weight: normal;
  }
</style>
