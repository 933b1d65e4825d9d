<script lang="ts">
  import type { Chart, ChartLabel } from '../../inspect/chart.ts';
  import {
    layOutChart,
    type ChartLayout,
    HEADER_HEIGHT,
    LABEL_CHAR_WIDTH,
    LINE_HEIGHT,
    PADDING,
  } from './layout.ts';
  import { isWithin, getStateTone } from './states.ts';

  interface Props {
    chart: Chart;
    /** The active leaf states of the current step and of the previous step. */
    active?: string[];
    previous?: string[];
    /** The ids of the transitions from `previous` to `active`. */
    taken?: number[];
    /** A short text for the corner of a state, such as a count, by state id. */
    badges?: ReadonlyMap<string, string>;
    /** Scales down to the size of its container instead of scrolling. */
    thumbnail?: boolean;
  }

  let { chart, active = [], previous = [], taken = [], badges, thumbnail = false }: Props = $props();

  const MARGIN = 16;
  /** A badge extends past the right edge of its state. */
  const BADGE_MARGIN = 32;
  // A refetched chart is a new object, so only a change of content causes a layout.
  const serializedChart = $derived(JSON.stringify(chart));
  const rootLayout = $derived(layOutChart(JSON.parse(serializedChart)));
  const width = $derived(rootLayout.width + 2 * MARGIN + (badges ? BADGE_MARGIN : 0));
  const height = $derived(rootLayout.height + 2 * MARGIN);
  const minScale = $derived(thumbnail ? 0 : 0.75);
  const isTaken = ({ transitions }: ChartLabel) => transitions.some((id) => taken.includes(id));
</script>

{#snippet lines(labels: ChartLabel[], x: number, top: number)}
  {#each labels as label, index (label.text)}
    <text class={['label', isTaken(label) && 'taken']} {x} y={top + (index + 0.5) * LINE_HEIGHT}>
      {label.text}
    </text>
  {/each}
{/snippet}

{#snippet badge(text: string, right: number)}
  {const width = $derived(text.length * LABEL_CHAR_WIDTH + 12)}
  <g class="corner" transform="translate({right - 14} -9) scale({thumbnail ? 1.3 : 1})">
    <rect {width} height="18" rx="9" />
    <text x={width / 2} y="9">{text}</text>
  </g>
{/snippet}

{#snippet level({ boxes, arrows }: ChartLayout, isParallel: boolean)}
  {#each arrows as { path, labels } (path)}
    <path class={['arrow', labels.some(isTaken) && 'taken']} d={path} />
  {/each}
  {#each arrows as { path, labels, labelBox } (path)}
    <rect class="label-box" {...labelBox} rx="4" />
    {@render lines(labels, labelBox.x + labelBox.width / 2, labelBox.y + 2)}
  {/each}
  {#each boxes as { state, captions, childLayout, x, y, width, height } (state.id)}
    {const isActive = $derived(active.some((leaf) => isWithin(leaf, state.id)))}
    {const badgeText = $derived(badges?.get(state.id))}
    <g
      class={[
        'state',
        childLayout ? 'outer' : 'leaf',
        isParallel && 'region',
        isActive && 'active',
        previous.includes(state.id) && 'previous',
      ]}
      style:--tone="var(--{getStateTone(state.id)})"
      transform="translate({x} {y})"
      data-state={state.id}
    >
      <rect {width} {height} rx={childLayout ? 12 : 8} />
      {#if state.type === 'final'}
        <path class="final" d="M8,{height - 4}H{width - 8}" />
      {/if}
      <text class="name" x={childLayout ? PADDING : width / 2} y={HEADER_HEIGHT / 2}>
        {state.initial ? '▸ ' : ''}{state.name}
      </text>
      {@render lines(captions, width / 2, HEADER_HEIGHT - 6)}
      {#if childLayout}
        <g
          class="inside"
          transform="translate({(width - childLayout.width) / 2} {height - childLayout.height - PADDING})"
        >
          {@render level(childLayout, state.type === 'parallel')}
        </g>
      {/if}
      {#if badgeText}{@render badge(badgeText, width)}{/if}
    </g>
  {/each}
{/snippet}

<!-- svelte-ignore a11y_no_noninteractive_tabindex -->
<div class="scroller" role="group" aria-label="Statechart" tabindex={thumbnail ? undefined : 0}>
  <svg
    viewBox="{-MARGIN} {-MARGIN} {width} {height}"
    style:min-width="{width * minScale}px"
    style:max-width="{width * (thumbnail ? 1 : 1.25)}px"
    style:min-height="{height * minScale}px"
    role="img"
    aria-label="The {chart.machine} machine{active.length > 0 ? `, in ${active.join(', ')}` : ''}"
  >
    {#each ['plain', 'taken'] as kind (kind)}
      <marker
        id="head-{kind}"
        class={kind}
        markerWidth="8"
        markerHeight="8"
        refX="7"
        refY="4"
        orient="auto"
        markerUnits="userSpaceOnUse"
      >
        <path d="M0,0L8,4L0,8z" />
      </marker>
    {/each}
    {@render level(rootLayout, false)}
  </svg>
</div>

<style>
  .scroller {
    --ground: var(--surface);
    --ink: color-mix(in srgb, var(--muted) 65%, var(--surface));
    flex: 1 1 auto;
    min-width: 0;
    min-height: 0;
    overflow: auto;
  }

  svg {
    display: block;
    width: 100%;
    height: 100%;
    margin: auto;
  }

  text {
    dominant-baseline: central;
    text-anchor: middle;
  }

  marker {
    fill: var(--ink);
  }

  .arrow {
    fill: none;
    stroke: var(--ink);
    stroke-width: 1.2;
    marker-end: url(#head-plain);
  }

  .arrow.taken {
    stroke: var(--accent);
    stroke-width: 2.2;
    marker-end: url(#head-taken);
  }

  .label-box {
    fill: var(--ground);
  }

  .label {
    fill: var(--muted);
    font: 11px var(--mono);
  }

  .label.taken,
  marker.taken {
    fill: var(--accent);
    font-weight: 700;
  }

  .state > rect {
    fill: var(--ground);
    stroke: color-mix(in srgb, var(--tone) 45%, var(--surface));
    transition: fill 150ms;
  }

  .region > rect {
    stroke-dasharray: 2 3;
  }

  .final {
    stroke: color-mix(in srgb, var(--tone) 45%, var(--surface));
    stroke-linecap: round;
    stroke-width: 2;
  }

  .corner rect {
    fill: var(--text);
    stroke: var(--surface);
    stroke-width: 2;
  }

  .corner text {
    fill: var(--surface);
    font: 700 11px var(--mono);
  }

  .name {
    fill: var(--text);
    font-weight: 550;
  }

  .outer {
    --ground: color-mix(in srgb, var(--tone) 4%, var(--surface));
  }

  .outer > .name {
    fill: var(--tone);
    font-weight: 650;
    text-anchor: start;
  }

  .leaf {
    --ground: var(--raised);
  }

  .active > rect,
  .previous > rect {
    stroke: var(--tone);
    stroke-width: 2;
  }

  .previous:not(.active) > rect {
    stroke-dasharray: 5 3;
  }

  .leaf.active {
    --ground: var(--tone);
  }

  .leaf.active > text {
    fill: var(--surface);
  }
</style>
