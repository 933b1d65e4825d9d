<script lang="ts">
  import type { Snippet } from 'svelte';
  import { attachAutoScroll } from '../../ui/auto-scroll.ts';

  let { children }: { children: Snippet } = $props();
</script>

<!-- svelte-ignore a11y_no_noninteractive_tabindex -->
<div class="log" role="log" aria-label="Conversation" tabindex="0" {@attach attachAutoScroll}>
  <div class="stack">{@render children()}</div>
</div>

<style>
  .log {
    flex: 1;
    min-height: 0;
    overflow-y: auto;
  }

  .stack {
    max-width: 820px;
    margin: 0 auto;
    padding: 16px;
  }
</style>
