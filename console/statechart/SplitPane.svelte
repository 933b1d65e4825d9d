<script lang="ts">
  import type { Snippet } from 'svelte';

  /** With `sideFirst`, a narrow screen shows `side` above `children`. */
  let {
    children,
    side,
    sideFirst = false,
  }: { children: Snippet; side: Snippet; sideFirst?: boolean } = $props();
</script>

<div class="split">
  {@render children()}
  <!-- svelte-ignore a11y_no_noninteractive_tabindex -->
  <aside class={['stack', { first: sideFirst }]} aria-label="Details" tabindex="0">{@render side()}</aside>
</div>

<style>
  .split {
    display: grid;
    flex: 1;
    grid-template: minmax(0, 1fr) / minmax(0, 1fr) 370px;
    min-height: 0;
  }

  aside {
    padding: 14px;
    overflow: auto;
    border-left: 1px solid var(--line);
  }

  @media (width < 1100px) {
    .split {
      flex: none;
      grid-template: none / minmax(0, 1fr);
    }

    aside {
      border: 0;
    }

    .first {
      order: -1;
    }
  }
</style>
