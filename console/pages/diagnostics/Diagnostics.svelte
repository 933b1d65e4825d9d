<script lang="ts">
  import Stethoscope from '@lucide/svelte/icons/stethoscope';
  import { Listing } from '../../data/resource.svelte.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { escapeControls } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Page from '../../ui/Page.svelte';
  import Time from '../../ui/Time.svelte';
  import { describeEvent } from '../../work/conversation/notes.ts';
  import WorkLink from '../../work/WorkLink.svelte';
  import EventDialog from './EventDialog.svelte';

  const listing = new Listing('GET /api/diagnostics', () => ({ query: { limit: 50 } }), { refresh: 'live' });
</script>

<Page title="Diagnostics" summary="Crashes, retries, timeouts, and failed merges and bridge requests">
  <LoadedTable
    label="Diagnostics"
    from={listing}
    items={({ events }) => events}
    columns={[
      'What',
      'Item',
      ['Task', 'wide'],
      ['Why', 'fill wide'],
      ['Exit class', 'wide'],
      ['When', 'number wide'],
      '',
    ]}
    key={({ seq }) => seq}
  >
    {#snippet cells(event)}
      {const { title, tone, text = '' } = $derived(describeEvent(event))}
      <td><Badge bare {tone}>{title}</Badge></td>
      <td><WorkLink id={event.workId} /></td>
      <td class="wide">
        {#if event.batchId && event.taskId}<a href={href('plans', event.batchId, { task: event.taskId })}>
            {escapeControls(event.taskId)}
          </a>{/if}
      </td>
      <td class="fill wide">{escapeControls(text.slice(0, 300))}</td>
      <td class="wide mono muted">{'exitClass' in event.payload ? event.payload.exitClass : ''}</td>
      <td class="number wide muted"><Time at={event.ts} /></td>
      <td class="number">
        <Button variant="ghost" onclick={() => openDialog(EventDialog, { event })}>Details</Button>
      </td>
    {/snippet}
    {#snippet empty()}
      <Empty icon={Stethoscope} title="Nothing has gone wrong">
        A crash, retry, timeout, failed merge or failed bridge request appears here with its cause.
      </Empty>
    {/snippet}
  </LoadedTable>
</Page>
