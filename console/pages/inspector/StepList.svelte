<script lang="ts">
  import ChevronLeft from '@lucide/svelte/icons/chevron-left';
  import ChevronRight from '@lucide/svelte/icons/chevron-right';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import { formatClockTime } from '../../ui/format.ts';
  import { formatTrigger, getTakenTransitions, getStateTone } from '../../statechart/states.ts';
  import type { StepHistory } from './step-history.svelte.ts';

  let { history }: { history: StepHistory } = $props();
  const { chart, steps, behind } = $derived(history.inspection);

  function moveOnArrow({ key, target, altKey, metaKey }: KeyboardEvent) {
    if (altKey || metaKey || (target instanceof Element && target.closest('input, textarea, select'))) return;
    if (key === 'ArrowLeft') history.move(-1);
    if (key === 'ArrowRight') history.move(1);
  }

  const scrollToRow = (row: HTMLElement) => {
    const list = row.closest('ol');
    list?.scrollTo({ top: row.offsetTop - list.clientHeight / 2 });
  };
</script>

<svelte:window onkeydown={moveOnArrow} />

{#snippet gap()}<li class="gap muted small">
    The daemon was busy. Transitions may be missing here.
  </li>{/snippet}

<Card title="Transitions">
  {#snippet actions()}
    {#if history.selectedNumber !== undefined}<Button onclick={() => (history.selectedNumber = undefined)}>
        Latest
      </Button>{/if}
    <Button
      icon={ChevronLeft}
      label="Step back"
      disabled={history.index <= 0}
      onclick={() => history.move(-1)}
    />
    <Button
      icon={ChevronRight}
      label="Step forward"
      disabled={history.selectedNumber === undefined}
      onclick={() => history.move(1)}
    />
  {/snippet}
  <ol>
    {#if behind}{@render gap()}{/if}
    {#each steps.toReversed() as step (step.number)}
      {const isCurrent = $derived(step.number === history.step?.number)}
      <li {@attach isCurrent && scrollToRow}>
        <button
          class="inline"
          aria-current={isCurrent}
          onclick={() => (history.selectedNumber = step.number)}
        >
          <span class="muted small">{formatClockTime(step.at_unix_ms)}</span>
          <span class="mono grow truncate">
            {getTakenTransitions(chart, step).map(formatTrigger).join(', ') || 'created'}
          </span>
          <span style:color="var(--{getStateTone(step.states[0])})">
            {step.states.map((state) => state.split('.').at(-1)).join(', ')}
          </span>
        </button>
      </li>
      {#if step.after_gap}{@render gap()}{/if}
    {/each}
  </ol>
</Card>

<style>
  ol {
    position: relative;
    height: 224px;
    margin: 0;
    padding: 0;
    overflow: auto;
    list-style: none;
  }

  button,
  .gap {
    width: 100%;
    padding: 4px var(--gutter);
    border: 0;
    background: none;
    text-align: left;
  }

  button:hover {
    background: var(--hover);
  }

  button[aria-current='true'] {
    background: var(--selected);
    box-shadow: inset 2px 0 var(--accent);
  }
</style>
