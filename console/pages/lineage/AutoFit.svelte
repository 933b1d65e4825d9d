<script lang="ts">
  import { useSvelteFlow } from '@xyflow/svelte';
  import { untrack } from 'svelte';

  /** Refits the viewport, at a readable zoom, whenever `layoutKey` changes, until the user zooms or pans. */
  let { layoutKey, hasUserMoved }: { layoutKey: string; hasUserMoved: boolean } = $props();
  const { fitView } = useSvelteFlow();

  $effect(() => {
    if (layoutKey && !hasUserMoved)
      untrack(() => void fitView({ minZoom: 0.5, maxZoom: 1, padding: '32px' }));
  });
</script>
