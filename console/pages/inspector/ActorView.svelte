<script lang="ts">
  import { api } from '../../data/api.ts';
  import { live } from '../../data/live.svelte.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import { humanize } from '../../ui/format.ts';
  import Page from '../../ui/Page.svelte';
  import { getDisplayName } from '../../work/display.ts';
  import StreamConnection from './StreamConnection.svelte';
  import TransitionList from '../../statechart/TransitionList.svelte';
  import SplitPane from '../../statechart/SplitPane.svelte';
  import Statechart from '../../statechart/Statechart.svelte';
  import { isWithin, getStateTone } from '../../statechart/states.ts';
  import StepList from './StepList.svelte';
  import { type AnyInspection, StepHistory } from './step-history.svelte.ts';
  import JsonValues from '../../statechart/JsonValues.svelte';

  let { id, initial }: { id: string; initial: AnyInspection } = $props();
  // svelte-ignore state_referenced_locally
  const history = new StepHistory(id, initial);
  // svelte-ignore state_referenced_locally
  const serviceActors = initial.item
    ? undefined
    : new Resource(() => api.call('GET /api/actors'), { refresh: 1000 });

  const { item, chart } = $derived(history.inspection);
  const { step, previousStep } = $derived(history);
  const { states, context } = $derived(step ?? history.inspection);
  const isLive = $derived(
    item
      ? ['queued', 'running', 'parked'].includes(getStateTone(states[0]))
      : !chart.states.some(({ id, type }) => type === 'final' && states.includes(id)),
  );
  // A config reload can replace a service actor under the same name, so the list decides whether it is gone.
  const isRemoved = $derived(serviceActors?.value?.actors.every(({ name }) => name !== id) ?? false);
  // An actor lost in a daemon crash sends no `stopped` snapshot, so also check the live tree.
  const hasStopped = $derived(item ? history.hasStopped || !live.forest.get(item.id)?.liveCount : isRemoved);
  // Sorted by priority: transitions of the innermost state come first.
  const outgoingTransitions = $derived(
    chart.transitions
      .filter(({ source }) => (source === '' ? isLive : states.some((state) => isWithin(state, source))))
      .sort((a, b) => b.source.length - a.source.length),
  );
</script>

{#if item ? !history.hasStopped : !isRemoved}<StreamConnection stream={history} />{/if}

<Page
  title={history.id}
  summary={item ? getDisplayName(item) : humanize(chart.machine)}
  parent={{ title: 'Inspector', href: href('inspector') }}
>
  {#snippet actions()}
    <span class="muted wide">
      {history.selectedNumber !== undefined
        ? `At step ${step?.number}`
        : hasStopped
          ? 'Its actor has stopped'
          : 'Live'}
    </span>
    <span role="status" aria-label="State">
      <Badge tone={getStateTone(states[0])}>{states.join(', ')}</Badge>
    </span>
    {#if item}<span class="wide"><Button href={href('lineage', item.id)}>Show in lineage</Button></span>{/if}
  {/snippet}
  <SplitPane>
    <Statechart {chart} active={states} previous={previousStep?.states} taken={step?.transitions} />
    {#snippet side()}
      <StepList {history} />
      {#if Object.keys(context).length > 0}<Card title="Context"><JsonValues values={context} /></Card>{/if}
      {#if step?.transitions.length}<Card title="Event"><JsonValues values={step.event} /></Card>{/if}
      <Card title="Outgoing transitions"><TransitionList transitions={outgoingTransitions} /></Card>
    {/snippet}
  </SplitPane>
</Page>
