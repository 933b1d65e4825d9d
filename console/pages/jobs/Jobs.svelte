<script lang="ts">
  import Zap from '@lucide/svelte/icons/zap';
  import type { Job } from '../../../runtime/operations/queries/jobs.ts';
  import { now } from '../../data/clock.ts';
  import { live } from '../../data/live.svelte.ts';
  import { Listing } from '../../data/resource.svelte.ts';
  import { route } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { formatCost, formatDuration, pluralize, escapeControls } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Page from '../../ui/Page.svelte';
  import Segments from '../../ui/Segments.svelte';
  import Time from '../../ui/Time.svelte';
  import KillDialog from '../../work/KillDialog.svelte';
  import { STATE_BADGES } from '../../work/display.ts';
  import { retryJob } from '../../work/retry.ts';
  import WorkLink from '../../work/WorkLink.svelte';

  const period = $derived(route.query.period ?? 'recent');
  const jobs = new Listing('GET /api/jobs', () => ({ query: { limit: 50, history: period === 'all' } }), {
    refresh: 'live',
  });

  function formatOutcome({ result, error = '' }: Job): string {
    if (!result) return error;
    if ('content' in result) return result.content.map(({ text }) => text).join(' ');
    return 'reply' in result ? result.reply : result.response;
  }
</script>

<Page title="Jobs" summary={jobs.value && pluralize(jobs.value.total, 'job')}>
  {#snippet actions()}
    <Segments
      label="Period"
      options={{ recent: 'Last hour', all: 'All' }}
      value={period}
      onchange={(period) => route.set({ period })}
    />
  {/snippet}
  <LoadedTable
    label="Jobs"
    from={jobs}
    items={({ jobs }) => jobs}
    columns={[
      ['Job', 'capped'],
      'Status',
      ['Result', 'fill wide'],
      ['Cost', 'number wide'],
      ['Elapsed', 'number wide'],
      ['Submitted', 'number wide'],
      '',
    ]}
    key={({ job_id }) => job_id}
  >
    {#snippet cells(job)}
      {const { work_id: id, label: name, status } = $derived(job)}
      <td class="capped"><WorkLink {id} {name} /></td>
      <td>
        <Badge bare {...STATE_BADGES[status]} />
        {#if job.attempt > 1}<Badge>Attempt {job.attempt}</Badge>{/if}
      </td>
      <td class="fill wide muted">{escapeControls(formatOutcome(job).slice(0, 300))}</td>
      <td class="number wide muted">{formatCost(job.cost_usd)}</td>
      <td class="number wide muted">
        {formatDuration(status === 'running' ? now() - job.submitted_at_unix_ms : job.elapsed_ms)}
      </td>
      <td class="number wide muted"><Time at={job.submitted_at_unix_ms} /></td>
      <td class="number">
        {#if status === 'failed' && job.kind !== 'mcp_tool_call'}
          <Button needs="operate" onclick={() => retryJob(id, job.exit_class)}>Retry</Button>
        {/if}
        {#if live.forest.get(id)?.liveCount}
          <Button needs="act" onclick={() => openDialog(KillDialog, { target: { id, name } })}>Kill</Button>
        {/if}
      </td>
    {/snippet}
    {#snippet empty()}
      <Empty icon={Zap} title={period === 'all' ? 'No jobs yet' : 'No jobs in the last hour'}>
        A job is work that came in from outside, such as a <code>POST /webhook</code> or a turn in a session.
      </Empty>
    {/snippet}
  </LoadedTable>
</Page>
