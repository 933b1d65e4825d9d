<script lang="ts">
  import Megaphone from '@lucide/svelte/icons/megaphone';
  import OctagonX from '@lucide/svelte/icons/octagon-x';
  import Pause from '@lucide/svelte/icons/pause';
  import Play from '@lucide/svelte/icons/play';
  import type { PlanView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import { api } from '../../data/api.ts';
  import { isLive } from '../../data/forest.ts';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import KillDialog from '../../work/KillDialog.svelte';
  import MailDialog from '../messages/MailDialog.svelte';
  import { toastResult } from './actions.ts';

  let { plan }: { plan: PlanView } = $props();
  const { id, counts } = $derived(plan);
  const canResume = $derived(
    isLive(plan) ? plan.parked_on === 'paused' : counts.cancelled + counts.pending > 0,
  );
  const sendCommand = (verb: 'pause' | 'resume') =>
    toastResult(api.call(`POST /api/plans/:id/${verb}`, { id }));
</script>

{#if isLive(plan)}
  <span class="wide">
    <Button needs="operate" icon={Megaphone} onclick={() => openDialog(MailDialog, { plans: [plan] })}>
      Broadcast
    </Button>
  </span>
{/if}
{#if canResume}
  <Button needs="operate" icon={Play} onclick={() => sendCommand('resume')}>Resume</Button>
{:else if isLive(plan)}
  <Button needs="operate" icon={Pause} onclick={() => sendCommand('pause')}>Pause</Button>
{/if}
{#if isLive(plan)}
  <Button needs="operate" icon={OctagonX} onclick={() => openDialog(KillDialog, { target: plan })}>
    Kill
  </Button>
{/if}
