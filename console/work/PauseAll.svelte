<script lang="ts">
  import Pause from '@lucide/svelte/icons/pause';
  import Play from '@lucide/svelte/icons/play';
  import { api } from '../data/api.ts';
  import { live } from '../data/live.svelte.ts';
  import Button from '../ui/Button.svelte';
  import { confirm } from '../ui/dialogs.svelte.ts';
  import { pluralize } from '../ui/format.ts';
  import { toast } from '../ui/toasts.svelte.ts';
  import { isPaused } from './display.ts';

  /** `isAllPaused`: a global pause is active. It suspends schedules even when no work is live. */
  let { isAllPaused = false, onchange }: { isAllPaused?: boolean; onchange: () => unknown } = $props();

  async function sendGlobalCommand(verb: 'pause' | 'resume') {
    const targets = pluralize((await api.call(`POST /api/runtime/${verb}`)).targets.length, 'agent');
    toast(verb === 'pause' ? `Pausing ${targets}, each when its current step ends.` : `Resumed ${targets}.`);
    await onchange();
  }

  const confirmPause = () =>
    confirm({
      title: 'Pause everything?',
      text: 'Every live agent parks at its next step, and schedules start no runs. New requests are still taken.',
      submit: 'Pause',
      onsubmit: () => sendGlobalCommand('pause'),
    });
</script>

{#if isAllPaused || live.rows.some(isPaused)}
  <Button needs="operate" icon={Play} onclick={() => sendGlobalCommand('resume')}>Resume all</Button>
{/if}
<Button needs="operate" icon={Pause} onclick={confirmPause}>Pause all</Button>
