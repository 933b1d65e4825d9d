<script lang="ts">
  import { Listing } from '../../data/resource.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { humanize } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Time from '../../ui/Time.svelte';

  const TONES = { queued: 'queued', sent: 'succeeded', failed: 'failed' } as const;

  let { id }: { id: string } = $props();
  const outbox = new Listing('GET /api/channels/:id/messages', () => ({ id, query: { limit: 25 } }), {
    refresh: 1000,
  });
</script>

<LoadedTable
  label="Messages"
  from={outbox}
  items={({ messages }) => messages}
  columns={['State', ['To', 'wide'], ['Kind', 'wide'], ['Text', 'fill'], 'When']}
  key={(message) => message.id}
>
  {#snippet cells({ state, recipient, kind, text, error, due_at_unix_ms })}
    <td><Badge bare tone={TONES[state]}>{humanize(state)}</Badge></td>
    <td class="wide">{recipient}</td>
    <td class="wide">{humanize(kind)}</td>
    <td class="fill" title={text}>
      {text}
      {#if error}<div class="small truncate" style:color="var(--failed)" title={error}>{error}</div>{/if}
    </td>
    <td><Time at={due_at_unix_ms} /></td>
  {/snippet}
  {#snippet empty()}
    <Empty title="Nothing has been sent">Replies, notices and scheduled results appear here.</Empty>
  {/snippet}
</LoadedTable>
