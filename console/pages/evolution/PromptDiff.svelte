<script lang="ts">
  import { Resource } from '../../data/resource.svelte.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Diff from '../config/Diff.svelte';
  import { fetchPrompt } from './prompts.ts';

  let props: { agent: string; from: string; to: string } = $props();
  // Derived, so a parent update with the same values does not refetch.
  const { agent, from, to } = $derived(props);
  const texts = new Resource(() => Promise.all([fetchPrompt(agent, from), fetchPrompt(agent, to)]));
</script>

<div>
  <Loaded from={texts}>
    {#snippet children([before, after])}<Diff
        {before}
        {after}
        label="Changes from {from} to {to}"
      />{/snippet}
  </Loaded>
</div>

<style>
  div {
    flex: none;
    max-height: 300px;
    overflow: hidden;
  }
</style>
