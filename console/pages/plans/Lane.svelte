<script lang="ts">
  import type { LaneView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import Badge from '../../ui/Badge.svelte';
  import Card from '../../ui/Card.svelte';
  import { formatCost, pluralize, escapeControls } from '../../ui/format.ts';
  import ProgressBar from './ProgressBar.svelte';
  import { LANE_BADGES, getTaskHref } from './display.ts';
  import LaneAgent from './LaneAgent.svelte';

  let { lane }: { lane: LaneView } = $props();
  const { tone, label } = $derived(LANE_BADGES[lane.status]);
  const { task_id: task, progress } = $derived(lane);
  const locationLabels = $derived([
    lane.repo_id && `Repo ${lane.repo_id}`,
    lane.segment_id && `Segment ${lane.segment_id}`,
    lane.packet_home && `Packet home ${lane.packet_home}`,
  ]);
</script>

<Card title="Lane {lane.lane}">
  {#snippet actions()}<Badge bare {tone}>{label}</Badge>{/snippet}
  <div class="lane stack padded">
    {#if task}
      <div>
        <div class="inline">
          <a class="grow truncate" href={getTaskHref(task)}><strong>{escapeControls(task)}</strong></a>
          <span class="small muted" title="Of the task, over all its iterations">
            {formatCost(lane.cost_usd)}
          </span>
        </div>
        <p class="small muted">{escapeControls(locationLabels.filter(Boolean).join(' · '))}</p>
      </div>
      {#if progress}
        <div class="progress stack small">
          <p class="truncate">{escapeControls(progress.current_step ?? '')}</p>
          {#if progress.total > 0}<ProgressBar
              total={progress.total}
              counts={{ running: progress.checked }}
            />{/if}
          <p class="muted">
            {#if progress.total > 0}{progress.checked} of {progress.total} checked ·{/if}
            Iteration {progress.iteration}{progress.reviews > 0
              ? ` · ${pluralize(progress.reviews, 'review')}`
              : ''}
          </p>
        </div>
      {/if}
      {#if lane.worker}<LaneAgent agent={lane.worker} />{/if}
      {#if lane.reviewer}<LaneAgent agent={lane.reviewer} />{/if}
    {:else}
      <p class="muted">Free for the next task that is ready.</p>
    {/if}
  </div>
</Card>

<style>
  .lane {
    gap: 8px;
    padding-block: 10px;
    overflow-wrap: anywhere;
  }

  .progress {
    gap: 4px;
  }
</style>
