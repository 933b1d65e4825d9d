<script lang="ts">
  import type { ReplayResult } from '../../../runtime/extensions/evolution/results.ts';
  import { live } from '../../data/live.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import { formatCost, formatDuration, escapeControls } from '../../ui/format.ts';
  import State from '../../work/State.svelte';
  import WorkLink from '../../work/WorkLink.svelte';
  import { VERDICT_BADGES } from './display.ts';

  let { cell }: { cell: ReplayResult } = $props();
  const row = $derived(live.get(cell.run));
</script>

<td>
  <div class="inline wrap">
    {#if cell.verdict}
      <Badge bare {...VERDICT_BADGES[cell.verdict]} />
      <span class="muted">{formatCost(cell.cost_usd)} · {formatDuration(cell.elapsed_ms ?? 0)}</span>
    {:else if row}
      <State {row} bare />
    {/if}
    <WorkLink id={cell.run} />
  </div>
  {#if cell.reason}<p class="small">{escapeControls(cell.reason)}</p>{/if}
  {#if cell.answer}<p class="answer small muted">{escapeControls(cell.answer)}</p>{/if}
</td>

<style>
  td {
    width: 38%;
    vertical-align: top;
  }

  div {
    min-height: 28px;
    row-gap: 0;
  }

  p {
    margin-bottom: 4px;
    white-space: normal;
    overflow-wrap: anywhere;
  }

  .answer {
    display: -webkit-box;
    overflow: hidden;
    -webkit-box-orient: vertical;
    -webkit-line-clamp: 3;
    line-clamp: 3;
  }
</style>
