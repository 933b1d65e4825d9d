<script lang="ts">
  import MessagesSquare from '@lucide/svelte/icons/messages-square';
  import Plus from '@lucide/svelte/icons/plus';
  import { Listing } from '../../data/resource.svelte.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { formatCount, escapeControls, humanize } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Page from '../../ui/Page.svelte';
  import Time from '../../ui/Time.svelte';
  import NewSession from './NewSession.svelte';

  const sessions = new Listing('GET /api/sessions', () => ({ query: { limit: 50 } }), { refresh: 'live' });
</script>

<Page title="Sessions">
  {#snippet actions()}
    <Button variant="primary" icon={Plus} needs="act" onclick={() => openDialog(NewSession, {})}>
      New session
    </Button>
  {/snippet}
  <LoadedTable
    label="Sessions"
    from={sessions}
    items={(items) => items}
    columns={[
      ['Last message', 'fill'],
      'Status',
      ['Agent', 'wide'],
      ['From', 'wide'],
      ['Messages', 'number wide'],
      ['Updated', 'number'],
    ]}
    key={({ session_id }) => session_id}
  >
    {#snippet cells(session)}
      <td class="fill">
        <a href={href('sessions', session.session_id)}>
          {escapeControls(session.last_message_preview || 'Nothing said yet')}
        </a>
      </td>
      <td>
        <Badge bare tone={session.status === 'active' ? 'running' : 'queued'}>
          {humanize(session.status)}
        </Badge>
      </td>
      <td class="wide">{session.agent}</td>
      <td class="wide muted">{session.sender} · {session.channel}</td>
      <td class="number wide muted">{formatCount(session.message_count)}</td>
      <td class="number muted"><Time at={session.updated_at} /></td>
    {/snippet}
    {#snippet empty()}
      <Empty icon={MessagesSquare} title="No sessions yet">
        A session is a conversation that an agent remembers from turn to turn.
      </Empty>
    {/snippet}
  </LoadedTable>
</Page>

<style>
  a {
    color: var(--text);
    font-weight: 500;
  }
</style>
