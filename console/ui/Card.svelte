<script lang="ts">
  import type { Snippet } from 'svelte';

  let { title, actions, children }: { title: string; actions?: Snippet; children: Snippet } = $props();
</script>

<section aria-label={title}>
  <div class="head inline">
    <h2 class="grow truncate">{title}</h2>
    {@render actions?.()}
  </div>
  {@render children()}
</section>

<style>
  section {
    --gutter: 14px;
    display: flex;
    flex: none;
    flex-direction: column;
    min-width: 0;
    overflow: hidden;
    border: 1px solid var(--line);
    border-radius: 8px;
  }

  section > :global(:last-child tbody > :last-child > td) {
    border-bottom: 0;
  }

  .head {
    min-height: 40px;
    padding: 4px var(--gutter);
    border-bottom: 1px solid var(--line);
  }
</style>
