<script lang="ts">
  import { theme } from '../shell/theme.svelte.ts';
  import type { Plot, PlotOptions } from './plot.ts';

  /** A time series chart. `plot.ts` is imported lazily, when the first chart mounts. */
  let { label, height = 160, ...options }: PlotOptions & { label: string; height?: number } = $props();
  let element: HTMLElement | undefined = $state();
  let width = $state(0);
  let plot = $state.raw<Plot>();

  $effect(() => {
    let isUnmounted = false;
    void import('./plot.ts').then(({ Plot }) => {
      if (element && !isUnmounted) plot = new Plot(element);
    });
    return () => {
      isUnmounted = true;
      plot?.destroy();
    };
  });

  $effect(() => plot?.draw({ ...options }, { width, height }, theme.isDark));
</script>

<div
  bind:this={element}
  bind:clientWidth={width}
  role="img"
  aria-label={label}
  style:min-height="{height + 28}px"
></div>

<style>
  div {
    margin: 8px 8px 4px;
    contain: inline-size;
  }

  div :global(.uplot) {
    font-family: inherit;
  }

  div :global(.u-legend) {
    color: var(--muted);
    font-size: var(--small);
  }

  div:not(:hover) :global(:is(.u-value, .u-series:first-child)) {
    display: none;
  }

  div :global(.u-inline.u-live th::after) {
    content: none;
  }

  div :global(.u-legend th) {
    font-weight: 500;
  }

  div :global(.u-legend .u-marker) {
    width: 8px;
    height: 8px;
    border-radius: 2px;
  }
</style>
