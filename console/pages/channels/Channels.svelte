<script lang="ts">
  import RadioTower from '@lucide/svelte/icons/radio-tower';
  import SendIcon from '@lucide/svelte/icons/send';
  import { api } from '../../data/api.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { formatCount, humanize } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Notice from '../../ui/Notice.svelte';
  import Page from '../../ui/Page.svelte';
  import { HEALTH_BADGES } from '../health/display.ts';
  import Outbox from './Outbox.svelte';
  import SendDialog from './SendDialog.svelte';

  const listing = new Resource(() => api.call('GET /api/channels'), { refresh: 2000 });
  const id = $derived(route.id ?? listing.value?.channels[0]?.name);
  const selectedChannel = $derived(listing.value?.channels.find(({ name }) => name === id));
</script>

<Page title="Channels">
  <LoadedTable
    label="Channels"
    from={listing}
    items={({ channels }) => channels}
    columns={[
      'Channel',
      'State',
      ['Service', 'wide'],
      ['Allowed', 'fill'],
      ['Notices', 'wide'],
      ['Queued', 'number wide'],
      '',
    ]}
    key={({ name }) => name}
  >
    {#snippet cells(channel)}
      <td>
        <a href={href('channels', channel.name)} aria-current={channel.name === id}>{channel.name}</a>
      </td>
      <td><Badge bare {...HEALTH_BADGES[channel.health.state]} /></td>
      <td class="wide">
        {humanize(channel.kind)} <span class="muted">{channel.two_way ? 'in and out' : 'out'}</span>
      </td>
      <td class="fill">{channel.allow.join(', ')}</td>
      <td class="wide">{channel.notify.join(', ') || '–'}</td>
      <td class="number wide">{formatCount(channel.queued)}</td>
      <td>
        <Button needs="operate" icon={SendIcon} onclick={() => openDialog(SendDialog, { channel })}>
          Send
        </Button>
      </td>
    {/snippet}
    {#snippet empty()}
      <Empty title="No channel is set up" icon={RadioTower}>
        Add <code>[channels.NAME]</code> to the config to talk to agents on Telegram or Signal, or to get notices
        on Slack, Discord or a webhook.
      </Empty>
    {/snippet}
  </LoadedTable>
  {#if id}
    <div class="stack padded">
      {#if selectedChannel && selectedChannel.health.state !== 'up' && selectedChannel.health.last_error}
        <Notice tone="failed">{selectedChannel.health.last_error.message}</Notice>
      {/if}
      {#if selectedChannel?.strangers.length}
        <Notice>
          Ignored, as they are not in <code>channels.{id}.allow</code>:
          {selectedChannel.strangers.map(({ sender }) => sender).join(', ')}
        </Notice>
      {/if}
      <Card title="Outbox of {id}"><Outbox {id} /></Card>
    </div>
  {/if}
</Page>

<style>
  [aria-current='true'] {
    font-weight: 600;
  }
</style>
