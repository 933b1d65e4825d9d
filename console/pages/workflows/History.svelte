<script lang="ts">
  import type { Chart } from '../../../inspect/chart.ts';
  import type { Loadable } from '../../data/resource.svelte.ts';
  import Card from '../../ui/Card.svelte';
  import { formatClockTime } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Prose from '../../ui/Prose.svelte';
  import { formatEvent, type StoredTransition } from './display.ts';

  interface Props {
    history: Loadable<{ transitions: StoredTransition[] }>;
    chart: Chart | undefined;
    selected: StoredTransition | undefined;
  }

  let { history, chart, selected = $bindable() }: Props = $props();
</script>

<Card title="History">
  <Loaded from={history}>
    {#snippet children({ transitions })}
      <ol>
        {#each transitions as transition (transition.seq)}
          {const { seq, at_unix_ms, event, states, data } = $derived(transition)}
          {const isSelected = $derived(seq === selected?.seq)}
          <li>
            <button
              class="inline wrap"
              aria-pressed={isSelected}
              onclick={() => (selected = isSelected ? undefined : transition)}
            >
              <span class="muted small">{formatClockTime(at_unix_ms)}</span>
              <span class="mono truncate">{formatEvent(chart, event)}</span>
              <span class="states">{states.join(', ')}</span>
            </button>
            {#if isSelected && data}<div class="data"><Prose text={data} as="code" /></div>{/if}
          </li>
        {/each}
      </ol>
    {/snippet}
  </Loaded>
</Card>

<style>
  ol {
    max-height: 300px;
    margin: 0;
    padding: 4px 0;
    overflow: auto;
    list-style: none;
  }

  button,
  .data {
    width: 100%;
    padding: 4px var(--gutter);
  }

  button {
    row-gap: 0;
    border: 0;
    background: none;
  }

  button:hover {
    background: var(--hover);
  }

  button[aria-pressed='true'] {
    background: var(--selected);
    box-shadow: inset 2px 0 var(--accent);
  }

  .states {
    margin-left: auto;
    color: var(--accent);
    text-align: right;
    overflow-wrap: anywhere;
  }
</style>
