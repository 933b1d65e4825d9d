<script lang="ts">
  import { api } from '../../data/api.ts';
  import { now } from '../../data/clock.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Card from '../../ui/Card.svelte';
  import Empty from '../../ui/Empty.svelte';
  import Facts from '../../ui/Facts.svelte';
  import { formatCost, formatCount, formatDuration, pluralize } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Notice from '../../ui/Notice.svelte';
  import Page from '../../ui/Page.svelte';
  import Stat from '../../ui/Stat.svelte';
  import Table from '../../ui/Table.svelte';
  import PauseAll from '../../work/PauseAll.svelte';
  import { HEALTH_BADGES } from '../health/display.ts';

  const KIND_LABELS = { model: 'Model', channel: 'Channel', mcp: 'MCP server', nats: 'NATS' };
  const status = new Resource(() => api.call('GET /api/status'), { refresh: 2000 });

  const formatBytes = (bytes: number) =>
    bytes < 2 ** 30 ? `${(bytes / 2 ** 20).toFixed(1)} MiB` : `${(bytes / 2 ** 30).toFixed(1)} GiB`;
</script>

<Page title="Status">
  {#snippet actions()}
    <PauseAll isAllPaused={status.value?.paused} onchange={() => status.reload()} />
  {/snippet}
  <Loaded from={status}>
    {#snippet children({ problems, work, dependencies, ...daemon })}
      <div class="stack padded">
        {#if daemon.paused}<Notice tone="parked">
            Everything is paused, and schedules start no runs.
          </Notice>{/if}
        {#each problems as { problem, fix }, index (index)}
          <Notice tone="failed"><strong>{problem}</strong><br />{fix}</Notice>
        {/each}
        <div class="stats">
          <Stat
            label="Health"
            value={problems.length === 0 ? 'OK' : pluralize(problems.length, 'problem')}
            tone={problems.length === 0 ? 'succeeded' : 'failed'}
            note="up for {formatDuration(now() - daemon.started_at_unix_ms)}"
          />
          <Stat
            label="Live work"
            value={formatCount(work.live)}
            note="{formatCount(work.parked)} parked, {formatCount(work.queued)} queued"
            href={href('lineage')}
          />
          <Stat
            label="Spent today"
            value={formatCost(daemon.usd_today)}
            note="of {formatCost(daemon.daily_budget_usd)}"
          />
          <Stat label="Memory" value={formatBytes(daemon.memory_bytes)} note="of the daemon alone" />
          <Stat
            label="Database"
            value={formatBytes(daemon.database_bytes)}
            note="{formatBytes(daemon.disk_free_bytes)} free"
          />
        </div>

        <Card title="Depends on">
          <Table
            label="Dependencies"
            columns={['Name', 'Kind', 'State', ['Last error', 'fill wide']]}
            items={dependencies}
            key={({ kind, name }) => `${kind} ${name}`}
          >
            {#snippet cells({ kind, name, state, error })}
              <td class="mono">{name}</td>
              <td class="muted">{KIND_LABELS[kind]}</td>
              <td><Badge bare {...HEALTH_BADGES[state]} /></td>
              <td class="fill wide muted" title={error}>{error}</td>
            {/snippet}
            {#snippet empty()}
              <Empty title="Nothing outside this machine">
                Providers, channels, MCP servers and NATS show here once they are set up.
              </Empty>
            {/snippet}
          </Table>
        </Card>

        <Card title="Daemon">
          {#snippet actions()}
            <a href="/metrics" target="_blank">Metrics</a>
            <a href="/api/openapi.json" target="_blank">OpenAPI</a>
          {/snippet}
          <div class="padded">
            <Facts
              facts={{
                Version: `Troupe ${daemon.version} on Node ${daemon.node_version}`,
                Process: daemon.pid,
                'Default agent': daemon.default_agent,
                Config: daemon.config_file,
                'Data folder': daemon.data_dir,
                Workspace: daemon.workspace,
              }}
            />
          </div>
        </Card>
      </div>
    {/snippet}
  </Loaded>
</Page>
