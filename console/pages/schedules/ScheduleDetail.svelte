<script lang="ts">
  import Pencil from '@lucide/svelte/icons/pencil';
  import Trash from '@lucide/svelte/icons/trash';
  import { api } from '../../data/api.ts';
  import { Listing, Resource } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import { confirm, openDialog } from '../../ui/dialogs.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import Facts from '../../ui/Facts.svelte';
  import { formatCost, formatDateTime, formatDuration, humanize } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Page from '../../ui/Page.svelte';
  import Time from '../../ui/Time.svelte';
  import Controls from './Controls.svelte';
  import Editor from './Editor.svelte';
  import RunStatus from './RunStatus.svelte';
  import {
    describeAction,
    CAUSE_LABELS,
    ON_MISSED_LABELS,
    ON_OVERLAP_LABELS,
    formatTiming,
  } from './display.ts';

  let { id }: { id: string } = $props();
  const schedule = new Resource(() => api.call('GET /api/schedules/:id', { id }), { refresh: 1000 });
  const history = new Listing('GET /api/schedules/:id/runs', () => ({ id, query: { limit: 25 } }), {
    refresh: 1000,
  });
  const reload = () => Promise.all([schedule.reload(), history.reload()]);

  const openEditor = () =>
    openDialog(Editor, {
      definition: schedule.value?.definition,
      version: schedule.value?.version,
      onsaved: reload,
    });
  const confirmDelete = (version: string | undefined) =>
    confirm({
      title: `Delete ${id}?`,
      text: 'This deletes the schedule and its history. Runs that have started go on.',
      submit: 'Delete',
      async onsubmit() {
        await api.call('DELETE /api/schedules/:id', { id, query: { version } });
        route.go(href('schedules'));
      },
    });
</script>

<Page
  title={id}
  summary={schedule.value && humanize(schedule.value.state)}
  parent={{ title: 'Schedules', href: href('schedules') }}
>
  {#snippet actions()}
    {#if schedule.value}
      <Controls schedule={schedule.value} onchange={reload} />
      <Button needs="operate" icon={Pencil} label="Edit" onclick={openEditor} />
      <Button
        needs="operate"
        icon={Trash}
        label="Delete"
        onclick={() => confirmDelete(schedule.value?.version)}
      />
    {/if}
  {/snippet}
  <Loaded from={schedule}>
    {#snippet children({ definition, next_unix_ms: next, last_run: last })}
      {const { deliver, budget_usd: budget, timeout_seconds: timeout } = $derived(definition)}
      <div class="stack padded">
        <Card title={definition.workflow ? 'Workflow' : definition.command ? 'Command' : 'Message'}>
          <div class="stack padded">
            <pre>{describeAction(definition)}</pre>
            <Facts
              facts={{
                When: formatTiming(definition),
                'Next, your time': next[0] !== undefined && formatDateTime(next[0]),
                Then: next.slice(1, 3).map(formatDateTime).join(' · '),
                Agent: definition.agent,
                Budget: budget !== undefined && formatCost(budget),
                Timeout: timeout !== undefined && formatDuration(timeout * 1000),
                'If times are missed': ON_MISSED_LABELS[definition.on_missed],
                'If runs overlap': ON_OVERLAP_LABELS[definition.on_overlap],
                'Result goes to': deliver && `${deliver.channel}: ${deliver.recipient}`,
                'Last delivery error': last?.delivery?.error,
              }}
            />
          </div>
        </Card>
        <Card title="History">
          <LoadedTable
            label="Runs"
            from={history}
            items={({ runs }) => runs}
            columns={[
              'Status',
              ['Due', 'wide'],
              ['Cause', 'wide'],
              'Job',
              ['Result', 'fill'],
              ['Took', 'number wide'],
            ]}
            key={(run) => run.id}
          >
            {#snippet cells(run)}
              {const { started_at_unix_ms: started, ended_at_unix_ms: ended } = $derived(run)}
              <td><RunStatus {run} /></td>
              <td class="wide"><Time at={run.due_at_unix_ms} /></td>
              <td class="wide">{CAUSE_LABELS[run.cause]}</td>
              <td>
                {#if run.work_id}<a href={href('lineage', run.work_id)}>{run.work_id}</a>{:else}–{/if}
              </td>
              <td class="fill muted" title={run.detail}>{run.detail}</td>
              <td class="number wide">{started && ended ? formatDuration(ended - started) : '–'}</td>
            {/snippet}
            {#snippet empty()}<Empty title="It has not run yet">Run now tries it at once.</Empty>{/snippet}
          </LoadedTable>
        </Card>
      </div>
    {/snippet}
  </Loaded>
</Page>
