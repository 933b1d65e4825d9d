<script lang="ts">
  import type { WorkNode } from '../../data/forest.ts';
  import { live } from '../../data/live.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import { formatCount } from '../../ui/format.ts';
  import { STATE_BADGES } from '../../work/display.ts';
  import { countMembers } from './outline.ts';

  let { node }: { node: WorkNode } = $props();
  const counts = $derived.by(() => {
    void live.version;
    return countMembers(node);
  });
</script>

{#each counts as [state, memberCount] (state)}
  {const { tone, label } = $derived(STATE_BADGES[state])}
  <Badge {tone} title={label}>
    {formatCount(memberCount)} <span class="label">{label.toLowerCase()}</span>
  </Badge>
{/each}

<style>
  /* In a narrow container only the icons identify the states, so that all counts fit. */
  @container (width < 1500px) {
    .label {
      position: absolute;
      clip-path: inset(50%);
    }
  }
</style>
