<script lang="ts">
  import CircleDollarSign from '@lucide/svelte/icons/circle-dollar-sign';
  import MessageCircleQuestionMark from '@lucide/svelte/icons/message-circle-question-mark';
  import OctagonX from '@lucide/svelte/icons/octagon-x';
  import Pause from '@lucide/svelte/icons/pause';
  import Play from '@lucide/svelte/icons/play';
  import RotateCw from '@lucide/svelte/icons/rotate-cw';
  import Send from '@lucide/svelte/icons/send';
  import ShieldCheck from '@lucide/svelte/icons/shield-check';
  import type { Component } from 'svelte';
  import type { Row } from '../../runtime/operations/queries/rows.ts';
  import { api } from '../data/api.ts';
  import { isLive } from '../data/forest.ts';
  import { live } from '../data/live.svelte.ts';
  import type { ConsolePermission } from '../data/me.svelte.ts';
  import Button from '../ui/Button.svelte';
  import { openDialog } from '../ui/dialogs.svelte.ts';
  import AnswerDialog from './AnswerDialog.svelte';
  import ApproveDialog from './ApproveDialog.svelte';
  import KillDialog from './KillDialog.svelte';
  import { isAwaitingApproval, isOpenQuestion, isPaused } from './display.ts';
  import { retryJob } from './retry.ts';
  import SteerDialog from './SteerDialog.svelte';
  import TopUpDialog from './TopUpDialog.svelte';

  /** The action buttons for the current state of `row`. `compact` shows only icons. */
  let { row, compact = false }: { row: Row; compact?: boolean } = $props();

  interface ActionButton {
    isAvailable: boolean;
    text: string;
    icon: Component;
    needs?: ConsolePermission;
    /** The work waits for this action, so the button keeps its text when `compact`. */
    isPrimary?: boolean;
    onclick: () => unknown;
  }

  const { id } = $derived(row);
  const isPausable = $derived(
    isLive(row) &&
      row.state !== 'kill_requested' &&
      (row.agent !== undefined || row.kind === 'batch' || row.workflow !== undefined),
  );
  const isKillable = $derived(isLive(row) || (live.forest.get(id)?.liveCount ?? 0) > 0);

  const actions = $derived<ActionButton[]>([
    {
      isAvailable: isAwaitingApproval(row),
      text: 'Review',
      icon: ShieldCheck,
      needs: 'operate',
      isPrimary: true,
      onclick: () => openDialog(ApproveDialog, { id }),
    },
    {
      isAvailable: isOpenQuestion(row),
      text: 'Answer',
      icon: MessageCircleQuestionMark,
      isPrimary: true,
      onclick: () => openDialog(AnswerDialog, { id }),
    },
    {
      isAvailable: row.steerable,
      text: 'Steer',
      icon: Send,
      onclick: () => openDialog(SteerDialog, { row }),
    },
    {
      isAvailable: isPausable,
      text: isPaused(row) ? 'Resume' : 'Pause',
      icon: isPaused(row) ? Play : Pause,
      needs: 'operate',
      onclick: () => api.call(`POST /api/runtime/tasks/:id/${isPaused(row) ? 'resume' : 'pause'}`, { id }),
    },
    {
      isAvailable: row.parked_on === 'budget' || (!compact && isKillable && row.budget_usd !== undefined),
      text: 'Top up',
      icon: CircleDollarSign,
      needs: 'operate',
      onclick: () => openDialog(TopUpDialog, { id }),
    },
    {
      isAvailable:
        row.state === 'failed' && (row.agent ?? row.workflow) !== undefined && row.parent === undefined,
      text: 'Retry',
      icon: RotateCw,
      needs: 'operate',
      onclick: () => retryJob(id, row.exit_class),
    },
    {
      isAvailable: isKillable,
      text: 'Kill',
      icon: OctagonX,
      onclick: () => openDialog(KillDialog, { target: row }),
    },
  ]);
</script>

{#each actions.filter(({ isAvailable }) => isAvailable) as { text, icon, needs = 'act', isPrimary, onclick } (text)}
  {#if compact && !isPrimary}
    <Button variant="ghost" label="{text} {id}" {icon} {needs} {onclick} />
  {:else}
    <Button variant={isPrimary ? 'primary' : 'plain'} {icon} {needs} {onclick}>{text}</Button>
  {/if}
{/each}
