<script lang="ts">
  import RefreshCw from '@lucide/svelte/icons/refresh-cw';
  import type { McpServerView } from '../../../runtime/extensions/mcp/views.ts';
  import { api } from '../../data/api.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import { confirm } from '../../ui/dialogs.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { humanize } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Notice from '../../ui/Notice.svelte';
  import Time from '../../ui/Time.svelte';
  import { toast } from '../../ui/toasts.svelte.ts';

  const TONES = { connecting: 'queued', connected: 'succeeded', down: 'failed' } as const;
  const listing = new Resource(() => api.call('GET /api/mcp/servers'), { refresh: 2000 });

  async function reconnect(id: string) {
    const { state } = await api.call('POST /api/mcp/servers/:id/reconnect', { id });
    await listing.reload();
    toast(`${id} is ${state}.`, TONES[state]);
  }

  function confirmReconnect({ name, state, transport }: McpServerView) {
    if (state !== 'connected') return reconnect(name);
    const affected = transport === 'stdio' ? 'processes' : 'session';
    const text = `This ends its ${affected}, and fails any call that is in flight.`;
    confirm({ title: `Reconnect ${name}?`, text, submit: 'Reconnect', onsubmit: () => reconnect(name) });
  }
</script>

<Card title="MCP servers">
  <LoadedTable
    label="MCP servers"
    from={listing}
    items={({ servers }) => servers}
    columns={['Name', 'State', ['Server', 'fill wide'], ['Tools', 'number'], ['Since', 'wide'], '']}
    key={({ name }) => name}
  >
    {#snippet cells(server)}
      <td class="mono">{server.name}</td>
      <td><Badge bare tone={TONES[server.state]}>{humanize(server.state)}</Badge></td>
      <td class="fill wide">
        {server.software}
        <span class="muted">{server.target}{server.pid ? `, pid ${server.pid}` : ''}</span>
      </td>
      <td class="number">{server.tools}</td>
      <td class="wide"><Time at={server.since_unix_ms} /></td>
      <td>
        <Button
          variant="ghost"
          needs="operate"
          icon={RefreshCw}
          label="Reconnect {server.name}"
          onclick={() => confirmReconnect(server)}
        />
      </td>
    {/snippet}
    {#snippet empty()}
      <Empty title="No MCP servers">
        Add <code>[mcp.NAME]</code> with a <code>command</code> or a <code>url</code> to the config, and agents
        get its tools.
      </Empty>
    {/snippet}
  </LoadedTable>
  {#each listing.value?.servers ?? [] as { name, error, stderr, omitted_tools } (name)}
    {#if error}
      <Notice tone="failed" banner><strong>{name}</strong>: {error}</Notice>
    {/if}
    {#if stderr}
      <Notice tone="parked" banner><strong>{name}</strong> is starting, and has printed: {stderr}</Notice>
    {/if}
    {#each omitted_tools as tool, index (index)}
      <Notice tone="parked" banner><strong>{name}</strong>: {tool.name} is omitted. {tool.reason}</Notice>
    {/each}
  {/each}
</Card>
