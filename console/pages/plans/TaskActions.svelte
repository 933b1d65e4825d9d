<script lang="ts">
  import OctagonX from '@lucide/svelte/icons/octagon-x';
  import RotateCw from '@lucide/svelte/icons/rotate-cw';
  import SkipForward from '@lucide/svelte/icons/skip-forward';
  import type { PlanView, TaskView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import KillDialog from '../../work/KillDialog.svelte';
  import { retryTask, skipTask } from './actions.ts';
  import { isInProgress } from './display.ts';

  /** The action buttons for the current state of `task`. `compact` shows only icons. */
  let { plan, task, compact = false }: { plan: PlanView; task: TaskView; compact?: boolean } = $props();
  const { id, state } = $derived(task);

  const actions = $derived([
    {
      isAvailable: state === 'failed' || state === 'cancelled' || task.conflict !== null,
      text: 'Retry',
      icon: RotateCw,
      onclick: () => retryTask(plan.id, task),
    },
    {
      isAvailable: state !== 'succeeded' && state !== 'skipped' && plan.state !== 'cancelled',
      text: 'Skip',
      icon: SkipForward,
      onclick: () => skipTask(plan.id, task),
    },
    {
      isAvailable: isInProgress(task),
      text: 'Kill',
      icon: OctagonX,
      onclick: () =>
        openDialog(KillDialog, { target: { id: task.work_id ?? '', name: `${id}: ${task.title}` } }),
    },
  ]);
</script>

{#each actions.filter(({ isAvailable }) => isAvailable) as { text, icon, onclick } (text)}
  {#if compact}
    <Button needs="operate" variant="ghost" label="{text} {id}" {icon} {onclick} />
  {:else}
    <Button needs="operate" {icon} {onclick}>{text}</Button>
  {/if}
{/each}
