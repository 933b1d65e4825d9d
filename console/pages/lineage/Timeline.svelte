<script lang="ts">
  import { now } from '../../data/clock.ts';
  import { isLive } from '../../data/forest.ts';
  import { formatClockTime, formatDuration } from '../../ui/format.ts';
  import { getElapsedMs, getStateBadge } from '../../work/display.ts';
  import type { ItemLine } from './outline.ts';
  import { getJobSpan, getAxisTicks } from './time-scale.ts';

  /** One bar of the waterfall chart. The line of an expanded root also renders the time axis. */
  let { line }: { line: ItemLine } = $props();

  /** A label beyond this fraction of the width would be clipped. */
  const MAX_LABEL_POSITION = 0.86;

  const { row, depth, isExpanded } = $derived(line);
  const { start, length } = $derived(getJobSpan(line.node, now()));
  const offset = $derived(row.started_at_unix_ms - start);
  const isAxis = $derived(depth === 0 && isExpanded);
  const ticks = $derived(depth > 0 || isExpanded ? getAxisTicks(length) : []);
</script>

<div
  class={['timeline', { axis: isAxis, dense: ticks.length > 3 }]}
  title="Started at {formatClockTime(row.started_at_unix_ms)}{depth > 0
    ? `, ${formatDuration(offset)} into its job`
    : ''}"
  aria-hidden="true"
>
  {#each ticks as { position, label }, index (index)}
    <span class="tick muted" style:left="{position * 100}%">
      {isAxis && position < MAX_LABEL_POSITION ? label : ''}
    </span>
  {/each}
  <i
    class={{ ended: !isLive(row) }}
    style:left="{Math.min(99, (offset / length) * 100)}%"
    style:width="{isLive(row) ? 100 : (getElapsedMs(row, now) / length) * 100}%"
    style:--tone="var(--{getStateBadge(row).tone})"
  ></i>
</div>

<style>
  .timeline {
    position: relative;
    height: 100%;
    overflow: hidden;
  }

  .tick {
    position: absolute;
    inset-block: 0;
    padding: 4px 0 0 3px;
    border-left: 1px solid var(--line);
    font-size: 10px;
    line-height: 12px;
  }

  @container tree (width < 980px) {
    .dense .tick:not(:nth-child(1), :nth-child(3)) {
      font-size: 0;
    }
  }

  i {
    position: absolute;
    top: 12px;
    min-width: 3px;
    height: 8px;
    border-radius: 2px;
    background: oklch(from var(--tone) 0.72 calc(c * 1.05) h);
  }

  .axis i {
    top: 19px;
  }

  .ended {
    opacity: 0.55;
  }
</style>
