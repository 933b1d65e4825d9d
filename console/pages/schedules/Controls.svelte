<script lang="ts">
  import Pause from '@lucide/svelte/icons/pause';
  import Play from '@lucide/svelte/icons/play';
  import Zap from '@lucide/svelte/icons/zap';
  import type { ScheduleView } from '../../../runtime/extensions/schedules/views.ts';
  import { api } from '../../data/api.ts';
  import Button from '../../ui/Button.svelte';
  import { humanize } from '../../ui/format.ts';
  import { toast } from '../../ui/toasts.svelte.ts';
  import { SCHEDULE_TONES } from './display.ts';

  let { schedule, onchange }: { schedule: ScheduleView; onchange: () => unknown } = $props();
  const isPaused = $derived(schedule.state === 'paused');

  async function runNow() {
    const { status, work_id, detail } = await api.call('POST /api/schedules/:id/run', { id: schedule.name });
    toast(
      status === 'running' ? `Started as ${work_id}.` : `${humanize(status)}. ${detail}`,
      SCHEDULE_TONES[status],
    );
    await onchange();
  }

  async function togglePause() {
    await api.call(`POST /api/schedules/:id/${isPaused ? 'resume' : 'pause'}`, { id: schedule.name });
    await onchange();
  }
</script>

<Button needs="operate" icon={Zap} onclick={runNow}>Run now</Button>
{#if schedule.state === 'active' || isPaused}
  <Button
    needs="operate"
    icon={isPaused ? Play : Pause}
    label={isPaused ? 'Resume' : 'Pause'}
    onclick={togglePause}
  />
{/if}
