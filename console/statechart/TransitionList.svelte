<script lang="ts">
  import type { ChartTransition } from '../../inspect/chart.ts';
  import { formatTrigger, getStateTone } from './states.ts';

  /** Lists transition definitions, grouped by source state. */
  let { transitions }: { transitions: ChartTransition[] } = $props();
</script>

<div class="rules small">
  {#each transitions as transition, index (transition.id)}
    {const { source, targets, actions } = $derived(transition)}
    {#if source !== transitions[index - 1]?.source}<h3>From {source || 'any live state'}</h3>{/if}
    <p>
      <span class="mono">{formatTrigger(transition)}</span>
      {#if targets.length > 0}<span style:color="var(--{getStateTone(targets[0])})">
          → {targets.join(', ')}
        </span>{/if}
      {#if actions.length > 0}<span class="muted">/ {actions.join(', ')}</span>{/if}
    </p>
  {/each}
</div>

<style>
  .rules {
    padding: 2px var(--gutter) 10px;
  }

  h3 {
    margin: 8px 0 2px;
  }

  p {
    padding: 1px 0 1px 12px;
    text-indent: -12px;
  }
</style>
