<script lang="ts">
  import OctagonX from '@lucide/svelte/icons/octagon-x';
  import { api } from '../../data/api.ts';
  import { live } from '../../data/live.svelte.ts';
  import { me } from '../../data/me.svelte.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import { formatCost, formatCount, pluralize } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Notice from '../../ui/Notice.svelte';
  import Page from '../../ui/Page.svelte';
  import Segments from '../../ui/Segments.svelte';
  import Stat from '../../ui/Stat.svelte';
  import KillDialog from '../../work/KillDialog.svelte';
  import { needsOperator } from '../../work/display.ts';
  import PauseAll from '../../work/PauseAll.svelte';
  import AwaitingOperator from './AwaitingOperator.svelte';
  import ParkReasons from './ParkReasons.svelte';
  import Trends from './Trends.svelte';

  const PERIODS = { '24': '24 hours', '168': '7 days', '720': '30 days' };

  const period = $derived(route.query.hours ?? '24');
  const canReadTotals = me.role !== 'client';
  const totals = new Resource(
    async () =>
      canReadTotals ? api.call('GET /api/overview', { query: { hours: Number(period) } }) : undefined,
    { refresh: 2000 },
  );

  const running = $derived(live.rows.filter(({ state }) => state === 'running'));
  const agentCount = $derived(running.filter(({ agent }) => agent).length);
  const processCount = $derived(running.filter(({ kind }) => kind === 'process').length);
  const queuedCount = $derived(live.rows.filter(({ state }) => state === 'queued').length);
  const parked = $derived(live.rows.filter(({ state }) => state === 'parked'));
  const waiting = $derived(parked.filter(needsOperator));
  const isIdle = $derived(live.rows.length === 0);
</script>

<Page title="Overview">
  {#snippet actions()}
    <PauseAll isAllPaused={totals.value?.paused} onchange={() => totals.reload()} />
    <Button needs="act" icon={OctagonX} disabled={isIdle} onclick={() => openDialog(KillDialog, {})}>
      Kill all
    </Button>
  {/snippet}

  <div class="stack padded">
    {#if totals.value?.fault}<Notice tone="failed">{totals.value.fault}</Notice>{/if}
    {#if totals.value?.paused}
      <Notice tone="parked">Everything is paused, and schedules start no runs.</Notice>
    {/if}
    <div class="stats">
      <Stat
        label="Running"
        value={formatCount(running.length)}
        note="{pluralize(agentCount, 'agent')}, {pluralize(processCount, 'process', 'processes')}"
        href={href('lineage', undefined, { show: 'live' })}
      />
      <Stat
        label="Parked"
        value={formatCount(parked.length)}
        note="and {formatCount(queuedCount)} queued"
        href={href('lineage', undefined, { show: 'parked' })}
      />
      <Stat
        label="Needs a person"
        value={formatCount(waiting.length)}
        tone={waiting.length > 0 ? 'parked' : undefined}
        note="to approve or answer"
      />
      {#if canReadTotals}
        <Stat
          label="Spent today (UTC)"
          value={formatCost(totals.value?.usd_today)}
          note="of {formatCost(totals.value?.daily_budget_usd)}"
        />
      {/if}
    </div>

    <div class="pair">
      <AwaitingOperator rows={waiting} />
      <ParkReasons rows={parked} />
    </div>

    {#if canReadTotals}
      <div class="inline">
        <h2 class="grow">Over time</h2>
        <Segments
          label="Period"
          options={PERIODS}
          value={period}
          onchange={(hours) => route.set({ hours })}
        />
      </div>
      <Loaded from={totals}>
        {#snippet children({ hours })}<div class="pair"><Trends {hours} /></div>{/snippet}
      </Loaded>
    {/if}
  </div>
</Page>

<style>
  .pair {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(min(400px, 100%), 1fr));
    gap: 14px;
  }
</style>
