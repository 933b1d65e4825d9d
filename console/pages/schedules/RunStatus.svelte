<script lang="ts">
  import type { ScheduleRunView } from '../../../runtime/extensions/schedules/views.ts';
  import Badge from '../../ui/Badge.svelte';
  import { humanize } from '../../ui/format.ts';
  import { SCHEDULE_TONES } from './display.ts';

  let { run }: { run: ScheduleRunView } = $props();
</script>

<span class="inline">
  <Badge bare tone={SCHEDULE_TONES[run.status]}>{humanize(run.status)}</Badge>
  {#if run.delivery?.error}
    {const isFinal = $derived(run.delivery.state === 'failed')}
    <Badge tone={isFinal ? 'failed' : 'parked'} title={run.delivery.error}>
      {isFinal ? 'Not delivered' : 'Not delivered yet'}
    </Badge>
  {/if}
</span>
