<script lang="ts">
  import { api, type Reply } from '../../data/api.ts';
  import { now } from '../../data/clock.ts';
  import { isLive } from '../../data/forest.ts';
  import { Listing, Resource } from '../../data/resource.svelte.ts';
  import SplitPane from '../../statechart/SplitPane.svelte';
  import Statechart from '../../statechart/Statechart.svelte';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import { escapeControls, formatClockTime } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Notice from '../../ui/Notice.svelte';
  import Prose from '../../ui/Prose.svelte';
  import OpenQuestions from '../../work/OpenQuestions.svelte';
  import Children from './Children.svelte';
  import { getTimerBadges, inferTakenTransitions, type StoredTransition } from './display.ts';
  import History from './History.svelte';
  import Pending from './Pending.svelte';

  interface Props {
    run: Reply<'GET /api/runs/:id'>;
    workflowName: string;
    /** Refetches `run`. */
    onchange: () => unknown;
  }

  let { run, workflowName, onchange }: Props = $props();
  const { id, snapshot } = $derived(run);

  const definition = new Resource(() => api.call('GET /api/workflows/:id', { id: workflowName }));
  const history = new Listing(
    'GET /api/runs/:id/transitions',
    () => ({ id, query: { before: Number.MAX_SAFE_INTEGER, limit: 50 } }),
    { refresh: () => run },
  );

  /** The transition that the chart shows instead of the current snapshot. */
  let selected = $state.raw<StoredTransition>();
  const transitions = $derived(history.value?.transitions ?? []);
  const shown = $derived(selected ?? (history.previous ? undefined : transitions[0]));
  const previousStates = $derived((shown && transitions.find(({ seq }) => seq < shown.seq)?.states) ?? []);
  const values = $derived({ Output: run.output, Context: snapshot?.context, Input: run.input ?? undefined });
</script>

{#if run.error}<Notice tone="failed" banner>{escapeControls(run.error)}</Notice>{/if}
{#if isLive(run) && run.waits_for}<Notice tone="parked" banner>It waits for {run.waits_for}.</Notice>{/if}
{#if selected}
  <Notice banner>
    The chart shows the states after the transition at {formatClockTime(selected.at_unix_ms)}.
    {#snippet action()}<Button onclick={() => (selected = undefined)}>Latest</Button>{/snippet}
  </Notice>
{/if}

<SplitPane sideFirst>
  <div class="chart">
    <Loaded from={definition}>
      {#snippet children({ chart })}
        <Statechart
          {chart}
          active={(selected ?? snapshot)?.states}
          previous={previousStates}
          taken={shown && inferTakenTransitions(chart, previousStates, shown)}
          badges={getTimerBadges(chart, selected ? [] : (snapshot?.timers ?? []), now())}
        />
      {/snippet}
    </Loaded>
  </div>
  {#snippet side()}
    <OpenQuestions under={id} />
    {#if snapshot && isLive(run)}<Pending
        {id}
        {snapshot}
        workflow={definition.value}
        onsent={onchange}
      />{/if}
    <History {history} chart={definition.value?.chart} bind:selected />
    <Children {id} />
    {#each Object.entries(values).filter(([, value]) => value !== undefined) as [title, value] (title)}
      <Card {title}><div class="padded"><Prose text={JSON.stringify(value, null, 2)} as="code" /></div></Card>
    {/each}
  {/snippet}
</SplitPane>

<style>
  .chart {
    display: flex;
    flex-direction: column;
    min-height: 0;
  }
</style>
