<script lang="ts">
  import { untrack } from 'svelte';
  import type { KillReport } from '../../runtime/operations/commands/kill.ts';
  import { api } from '../data/api.ts';
  import { live } from '../data/live.svelte.ts';
  import { Resource } from '../data/resource.svelte.ts';
  import Badge from '../ui/Badge.svelte';
  import Dialog from '../ui/Dialog.svelte';
  import Field from '../ui/Field.svelte';
  import { formatCount, pluralize, humanize } from '../ui/format.ts';
  import Notice from '../ui/Notice.svelte';
  import { getDisplayName } from './display.ts';

  /** Without `target`, the dialog kills all work. */
  let { target, onclose }: { target?: { id: string; name: string }; onclose: () => void } = $props();

  const MAX_LISTED_TARGETS = 8;

  let cascade = $state(true);
  let report = $state.raw<KillReport>();

  const reach = new Resource(
    async () => {
      if (target) return api.call('GET /api/runtime/tasks/:id/reach', { id: target.id, query: { cascade } });
      const rows = untrack(() => live.rows).filter(({ kind }) => kind !== 'batch');
      return { items: rows.length, processes: rows.filter(({ kind }) => kind === 'process').length };
    },
    { refresh: 'live' },
  );
  const survivors = $derived(report?.targets.filter(({ outcome }) => outcome !== 'killed') ?? []);
  const listedTargets = $derived(survivors.length > 0 ? survivors : (report?.targets ?? []));

  async function onsubmit() {
    report = await (target
      ? api.call('POST /api/runtime/tasks/:id/kill', { id: target.id, query: { cascade } })
      : api.call('POST /api/runtime/kill'));
    return false;
  }
</script>

<Dialog
  title="Kill {target?.id ?? 'all work'}"
  submit={report ? undefined : 'Kill'}
  danger
  {onsubmit}
  {onclose}
>
  {#if target}<p class="muted">{getDisplayName(target)}</p>{/if}
  {#if !report}
    <p role="status">
      {#if reach.error}
        {reach.error}
      {:else if reach.value}
        This ends <strong>{pluralize(reach.value.items, 'item')}</strong>, with
        <strong>{pluralize(reach.value.processes, 'process', 'processes')}</strong>. It cannot be undone.
      {:else}
        Counting what it would end…
      {/if}
    </p>
    {#if target}
      <Field label="Also end everything that it started">
        <input type="checkbox" bind:checked={cascade} />
      </Field>
    {/if}
  {:else}
    {#if survivors.length === 0}
      <Notice tone="succeeded">Verified gone: {pluralize(report.targets.length, 'item')}.</Notice>
    {:else}
      <Notice tone="failed">
        Signalled, but not yet gone: {formatCount(survivors.length)} of {pluralize(
          report.targets.length,
          'item',
        )}. They stay in the lineage until they end.
      </Notice>
    {/if}
    <div>
      {#each listedTargets.slice(0, MAX_LISTED_TARGETS) as item (item.id)}
        <p class="target inline">
          <span class="muted">{item.id}</span>
          <span class="grow truncate">{getDisplayName(item)}</span>
          <Badge bare tone={item.outcome === 'killed' ? 'cancelled' : 'stopping'}>
            {humanize(item.outcome)}
          </Badge>
        </p>
      {/each}
      {#if listedTargets.length > MAX_LISTED_TARGETS}<p class="muted">
          and {formatCount(listedTargets.length - MAX_LISTED_TARGETS)} more
        </p>{/if}
    </div>
  {/if}
</Dialog>

<style>
  .target {
    height: 26px;
  }
</style>
