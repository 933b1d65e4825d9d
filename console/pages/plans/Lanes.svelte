<script lang="ts">
  import type { LaneView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import { pluralize } from '../../ui/format.ts';
  import Lane from './Lane.svelte';

  let { lanes }: { lanes: LaneView[] } = $props();
  const busyLanes = $derived(lanes.filter(({ status }) => status !== 'idle'));
  /** With up to 4 lanes, idle lanes are shown too, which keeps positions stable. */
  const visibleLanes = $derived(lanes.length <= 4 && busyLanes.length > 0 ? lanes : busyLanes);
</script>

<div class="lanes">
  {#each visibleLanes as lane (lane.lane)}<Lane {lane} />{/each}
  {#if visibleLanes.length < lanes.length}
    <p class="muted">{pluralize(lanes.length - visibleLanes.length, 'lane is', 'lanes are')} idle.</p>
  {/if}
</div>

<style>
  .lanes {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(min(100%, 215px), 1fr));
    gap: 10px;
  }

  p {
    grid-column: 1 / -1;
  }
</style>
