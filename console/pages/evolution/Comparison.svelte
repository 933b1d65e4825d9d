<script lang="ts">
  import { api } from '../../data/api.ts';
  import { live } from '../../data/live.svelte.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Card from '../../ui/Card.svelte';
  import { formatCost, formatDuration, pluralize, escapeControls } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Notice from '../../ui/Notice.svelte';
  import Page from '../../ui/Page.svelte';
  import Stat from '../../ui/Stat.svelte';
  import Table from '../../ui/Table.svelte';
  import Actions from '../../work/Actions.svelte';
  import ResultCell from './ResultCell.svelte';
  import PromptDiff from './PromptDiff.svelte';
  import SwitchButton from './SwitchButton.svelte';
  import { CONCLUSION_BADGES } from './display.ts';

  let { id, agent }: { id: string; agent: string } = $props();

  const comparison = new Resource(() => api.call('GET /api/evolution/comparisons/:id', { id }), {
    refresh: 'live',
  });
  const { conclusion, candidate } = $derived({ ...comparison.value });
  const dashboard = new Resource(() => {
    void conclusion;
    return api.call('GET /api/evolution/agents/:id', { id: agent });
  });
  const row = $derived(live.get(id));
</script>

<Page
  title="Comparison {id}"
  parent={{ title: 'Evolution', href: href('evolution', agent) }}
  summary={comparison.value && `${agent} on ${comparison.value.model}`}
>
  {#snippet actions()}
    {#if conclusion === 'running'}
      {#if row}<Actions {row} />{/if}
    {:else if candidate && dashboard.value && candidate.version !== dashboard.value.active}
      <SwitchButton
        {agent}
        view={dashboard.value}
        version={candidate.version}
        onchange={() => dashboard.reload()}
      />
    {/if}
  {/snippet}
  <Loaded from={comparison}>
    {#snippet children({ baseline, candidate, conclusion, cases, total, decided, fixed, broken })}
      {const scopeNote = $derived(`Over the ${pluralize(decided, 'case')} that both decided`)}
      <div class="stack padded">
        <Notice tone={CONCLUSION_BADGES[conclusion].tone}>
          <strong>{CONCLUSION_BADGES[conclusion].label}.</strong>
          {candidate.version} fixes {pluralize(fixed, 'case')} and breaks {broken}{decided < total
            ? `, with ${total - decided} undecided`
            : ''}.
          {#if candidate.version === dashboard.value?.active}It is in use.{/if}
        </Notice>
        <div class="stats">
          <Stat
            label="Passes"
            value="{baseline.passed} → {candidate.passed}"
            note="Of {pluralize(total, 'case')}, baseline → candidate"
          />
          <Stat
            label="Cost"
            value="{formatCost(baseline.cost_usd)} → {formatCost(candidate.cost_usd)}"
            note={scopeNote}
          />
          <Stat
            label="Time"
            value="{formatDuration(baseline.elapsed_ms)} → {formatDuration(candidate.elapsed_ms)}"
            note={scopeNote}
          />
        </div>
        <Card title="Case by case">
          <Table
            label="Results"
            columns={['Case', `Baseline ${baseline.version}`, `Candidate ${candidate.version}`]}
            items={cases}
            key={({ case_id }) => case_id}
          >
            {#snippet cells(pair)}
              <td class="name"><p>{escapeControls(pair.name)}</p></td>
              <ResultCell cell={pair.baseline} />
              <ResultCell cell={pair.candidate} />
            {/snippet}
          </Table>
        </Card>
        <Card title="What changed in the prompt">
          <PromptDiff {agent} from={baseline.version} to={candidate.version} />
        </Card>
      </div>
    {/snippet}
  </Loaded>
</Page>

<style>
  .stack :global(th) {
    white-space: normal;
  }

  .name {
    vertical-align: top;
  }

  .name p {
    min-width: 72px;
    padding-block: 4px;
    white-space: normal;
    overflow-wrap: anywhere;
  }
</style>
