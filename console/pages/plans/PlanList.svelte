<script lang="ts">
  import Plus from '@lucide/svelte/icons/plus';
  import ListChecks from '@lucide/svelte/icons/list-checks';
  import { api } from '../../data/api.ts';
  import { now } from '../../data/clock.ts';
  import { Listing } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { formatCost, formatCount, formatDuration } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Page from '../../ui/Page.svelte';
  import Table from '../../ui/Table.svelte';
  import Time from '../../ui/Time.svelte';
  import { getElapsedMs } from '../../work/display.ts';
  import State from '../../work/State.svelte';
  import WorkLink from '../../work/WorkLink.svelte';
  import ProgressBar from './ProgressBar.svelte';
  import { getPlanName } from './display.ts';
  import StartPlan from './StartPlan.svelte';

  const plans = new Listing('GET /api/plans', () => ({ query: { limit: 50 } }), { refresh: 'live' });

  async function runExample() {
    const { work_id } = await api.call('POST /api/plans', { body: { example: true } });
    route.go(href('plans', work_id));
  }
</script>

<Page title="Plans" summary="Tasks with dependencies, run in lanes and merged with git">
  {#snippet actions()}
    <Button needs="operate" onclick={runExample}>Run the example</Button>
    <Button needs="operate" variant="primary" icon={Plus} onclick={() => openDialog(StartPlan, {})}>
      New plan
    </Button>
  {/snippet}
  <Loaded from={plans}>
    {#snippet children({ plans })}
      <Table
        label="Plans"
        columns={[
          ['Plan', 'fill'],
          'State',
          ['Progress', 'wide'],
          ['Succeeded', 'number'],
          ['Elapsed', 'number wide'],
          ['Cost', 'number wide'],
          ['Started', 'number wide'],
        ]}
        items={plans}
        key={({ id }) => id}
      >
        {#snippet cells(row)}
          {const { total = 0, succeeded = 0, failed = 0, cancelled = 0 } = $derived({ ...row.members })}
          <td class="fill"><WorkLink id={row.id} name={getPlanName(row)} url={href('plans', row.id)} /></td>
          <td><State {row} bare /></td>
          <td class="wide"><ProgressBar {total} counts={{ succeeded, failed, cancelled }} /></td>
          <td class="number muted">{formatCount(succeeded)} of {formatCount(total)}</td>
          <td class="number wide muted">{formatDuration(getElapsedMs(row, now))}</td>
          <td class="number wide muted">{formatCost(row.cost_usd)}</td>
          <td class="number wide muted"><Time at={row.started_at_unix_ms} /></td>
        {/snippet}
        {#snippet empty()}
          <Empty icon={ListChecks} title="No plan has run yet">
            Start a <code>plan.toml</code> or a folder of task packets. The example needs no model, and runs in
            two scratch repositories.
          </Empty>
        {/snippet}
      </Table>
    {/snippet}
  </Loaded>
</Page>
