<script lang="ts">
  import Send from '@lucide/svelte/icons/send';
  import type { DeliveryView } from '../../../runtime/operations/queries/deliveries.ts';
  import { Listing } from '../../data/resource.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { escapeControls, humanize } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Time from '../../ui/Time.svelte';
  import type { StateBadge } from '../../ui/tones.ts';
  import KillDialog from '../../work/KillDialog.svelte';
  import WorkLink from '../../work/WorkLink.svelte';
  import MessageDialog from './MessageDialog.svelte';

  /** If `id` is set, lists only the mail of that plan. */
  let { id }: { id: string | undefined } = $props();

  const RECEIPT_BADGES: Record<DeliveryView['state'], StateBadge> = {
    parked: { tone: 'parked', label: 'Parked' },
    queued: { tone: 'queued', label: 'Pending' },
    delivered: { tone: 'succeeded', label: 'Delivered' },
    undelivered: { tone: 'failed', label: 'Undelivered' },
    killed: { tone: 'cancelled', label: 'Killed' },
    rate_limited: { tone: 'failed', label: 'Rate limited' },
  };

  const paging = { query: { limit: 50 } };
  // svelte-ignore state_referenced_locally
  const deliveries = id
    ? new Listing('GET /api/plans/:id/mail', () => ({ id, ...paging }), { refresh: 'live' })
    : new Listing('GET /api/deliveries', () => paging, { refresh: 'live' });
</script>

{#snippet participant(address: string, name: string | undefined)}
  {#if /^w\d+$/.test(address)}<WorkLink id={address} {name} />{:else}{address}{/if}
{/snippet}

<LoadedTable
  label="Messages"
  from={deliveries}
  items={({ deliveries }) => deliveries}
  columns={[
    'Receipt',
    ['From', 'wide'],
    'To',
    ['Message', 'fill'],
    ['Kind', 'wide'],
    ['Sent', 'number wide'],
    '',
  ]}
  key={({ delivery_id }) => delivery_id}
>
  {#snippet cells({
    state,
    from,
    from_name,
    to,
    to_name,
    preview,
    reason,
    kind,
    mode,
    work_id: id,
    sent_at_unix_ms,
  })}
    <td><Badge bare {...RECEIPT_BADGES[state]} /></td>
    <td class="wide">{@render participant(from, from_name)}</td>
    <td>{@render participant(to, to_name)}</td>
    <td class="fill">
      <button
        class="truncate"
        type="button"
        onclick={() => openDialog(MessageDialog, { kind, preview, reason })}
      >
        {escapeControls(preview.slice(0, 300))}
      </button>
      {#if reason}<div class="small muted truncate" title={reason}>{reason}</div>{/if}
    </td>
    <td class="wide muted">
      {#if kind === 'escalation'}<Badge tone="parked">Escalation</Badge>{:else}{humanize(kind)}{kind ===
        'steer'
          ? `, ${mode}`
          : ''}{/if}
    </td>
    <td class="number wide muted"><Time at={sent_at_unix_ms} /></td>
    <td class="number">
      {#if id}
        <Button
          needs="act"
          onclick={() => openDialog(KillDialog, { target: { id, name: `The message to ${to}` } })}
        >
          Kill
        </Button>
      {/if}
    </td>
  {/snippet}
  {#snippet empty()}
    <Empty icon={Send} title="No messages yet">
      Steer an agent from the lineage, and its receipt goes from pending to delivered here. So do a plan's
      replies, escalations and broadcasts.
    </Empty>
  {/snippet}
</LoadedTable>

<style>
  button {
    display: block;
    width: 100%;
    padding: 0;
    border: 0;
    background: none;
    text-align: left;
    cursor: pointer;
  }
</style>
