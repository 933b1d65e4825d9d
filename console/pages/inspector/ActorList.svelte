<script lang="ts">
  import Workflow from '@lucide/svelte/icons/workflow';
  import type { Row } from '../../../runtime/operations/queries/rows.ts';
  import { api } from '../../data/api.ts';
  import { live } from '../../data/live.svelte.ts';
  import { me } from '../../data/me.svelte.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { formatCount, humanize } from '../../ui/format.ts';
  import Table from '../../ui/Table.svelte';
  import { describeKind, getDisplayName } from '../../work/display.ts';
  import { getStateTone } from '../../statechart/states.ts';

  const MAX_ROWS = 50;

  const getStatePath = ({ state, step, parked_on }: Row) =>
    state === 'kill_requested' ? 'cancelling' : [state, step ?? parked_on].filter(Boolean).join('.');

  const serviceActors = new Resource(
    async () => (me.can('operate') ? (await api.call('GET /api/actors')).actors : []),
    { refresh: 1000 },
  );

  const searchText = $derived(route.query.q?.trim().toLowerCase() ?? '');
  const matchesSearch = (...fields: (string | undefined)[]) =>
    fields.join(' ').toLowerCase().includes(searchText);
  const services = $derived(
    (serviceActors.value ?? []).filter(({ name, machine, states }) =>
      matchesSearch(name, machine, ...states),
    ),
  );
  const rows = $derived(
    searchText
      ? live.rows.filter((row) => matchesSearch(row.id, row.name, getStatePath(row), row.run_id))
      : live.rows,
  );
  const omittedCount = $derived(
    Math.max(0, rows.length - MAX_ROWS) + Math.max(0, services.length - MAX_ROWS),
  );
  const actors = $derived([
    ...rows.slice(0, MAX_ROWS).map((row) => ({
      id: row.id,
      url: href('inspector', row.id),
      name: getDisplayName(row),
      kind: describeKind(row).label,
      state: getStatePath(row),
    })),
    ...services.slice(0, MAX_ROWS).map(({ name, machine, states }) => ({
      id: name,
      url: href('inspector', undefined, { actor: name }),
      name: name.slice(name.indexOf('/') + 1),
      kind: humanize(machine),
      state: states.join(', '),
    })),
  ]);
</script>

<Table
  label="Live actors"
  columns={['Actor', ['Name', 'fill'], ['Kind', 'wide'], 'State']}
  items={actors}
  key={({ id }) => id}
>
  {#snippet cells({ id, url, name, kind, state })}
    <td><a href={url}>{id}</a></td>
    <td class="fill">{name}</td>
    <td class="wide muted">{kind}</td>
    <td><Badge bare tone={getStateTone(state)}>{state}</Badge></td>
  {/snippet}
  {#snippet empty()}
    <Empty icon={Workflow} title={searchText ? 'No live actor matches' : 'No actor is live'}>
      Start some work to watch its statechart move, or choose a machine above to read its definition.
    </Empty>
  {/snippet}
</Table>
{#if omittedCount > 0}<p class="padded muted">
    Search to reach the other {formatCount(omittedCount)}.
  </p>{/if}
