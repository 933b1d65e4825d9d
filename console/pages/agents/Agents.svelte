<script lang="ts">
  import Bot from '@lucide/svelte/icons/bot';
  import { now } from '../../data/clock.ts';
  import { Listing } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { formatCost, formatDuration, formatPercent, escapeControls, humanize } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Page from '../../ui/Page.svelte';
  import Search from '../../ui/Search.svelte';
  import Segments from '../../ui/Segments.svelte';
  import Actions from '../../work/Actions.svelte';
  import { getElapsedMs } from '../../work/display.ts';
  import State from '../../work/State.svelte';
  import WorkLink from '../../work/WorkLink.svelte';

  const STATE_FILTERS = { all: 'All', live: 'Live', ended: 'Ended', failed: 'Failed' };

  const state = $derived((route.query.state ?? 'all') as keyof typeof STATE_FILTERS);
  const q = $derived(route.query.q ?? '');
  const agents = new Listing('GET /api/agents', () => ({ query: { q, state, limit: 50 } }), {
    refresh: 'live',
  });
</script>

<Page title="Agents">
  {#snippet toolbar()}
    <Search label="Search agents" />
    <Segments label="Show" options={STATE_FILTERS} value={state} onchange={(state) => route.set({ state })} />
  {/snippet}
  <LoadedTable
    label="Agents"
    from={agents}
    items={({ agents }) => agents}
    columns={[
      ['Run', 'fill'],
      ['Agent', 'wide'],
      ['Role', 'wide'],
      ['Lane', 'number wide'],
      ['Task or segment', 'wide'],
      'State',
      ['PID', 'number wide'],
      ['Elapsed', 'number wide'],
      ['Context', 'number wide'],
      ['Own cost', 'number wide'],
      ['', 'wide'],
    ]}
    key={({ id }) => id}
  >
    {#snippet cells(row)}
      <td class="fill" title={row.run_id}><WorkLink id={row.id} name={row.agent_id ?? row.name} /></td>
      <td class="wide" title={row.model}>{row.agent}</td>
      <td class="wide muted">{humanize(row.role ?? '')}</td>
      <td class="number wide muted">{row.lane ?? '–'}</td>
      <td class="wide muted">
        {#if row.task_id}
          <a href={href('plans', row.root, { task: row.task_id })}>
            {escapeControls(row.segment_id ?? row.task_id)}
          </a>
          {#if row.repo_id && !row.segment_id}in {row.repo_id}{/if}
        {:else}–{/if}
      </td>
      <td>
        {#if row.status === 'crashed'}<Badge bare tone="failed">Crashed</Badge>{:else}<State
            {row}
            bare
          />{/if}
        {#if row.resumed}<Badge title="It went on from its own transcript">
            Resumed, attempt {row.attempt}
          </Badge>{/if}
        {#if row.historical}<Badge>Historical</Badge>{/if}
      </td>
      <td class="number wide muted">{row.pid ?? '–'}</td>
      <td class="number wide muted">{formatDuration(getElapsedMs(row, now))}</td>
      <td class="number wide muted">{formatPercent(row.context_pct)}</td>
      <td class="number wide muted">{formatCost(row.own_cost_usd ?? (row.cost_usd === null ? null : 0))}</td>
      <td class="number wide"><Actions {row} compact /></td>
    {/snippet}
    {#snippet empty()}
      <Empty icon={Bot} title={q || state !== 'all' ? 'No agent matches' : 'No agent has run yet'}>
        Every agent that a job or a run starts is listed here.
      </Empty>
    {/snippet}
  </LoadedTable>
</Page>
