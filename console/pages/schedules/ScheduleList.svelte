<script lang="ts">
  import CalendarClock from '@lucide/svelte/icons/calendar-clock';
  import Plus from '@lucide/svelte/icons/plus';
  import { Listing } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { pluralize, humanize } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Notice from '../../ui/Notice.svelte';
  import Page from '../../ui/Page.svelte';
  import Time from '../../ui/Time.svelte';
  import Controls from './Controls.svelte';
  import Editor from './Editor.svelte';
  import RunStatus from './RunStatus.svelte';
  import { describeAction, formatTiming, SCHEDULE_TONES } from './display.ts';

  const listing = new Listing('GET /api/schedules', () => ({}), { refresh: 2000 });
  const openEditor = () => openDialog(Editor, { onsaved: (name) => route.go(href('schedules', name)) });
</script>

<Page title="Schedules" summary={listing.value && pluralize(listing.value.total, 'schedule')}>
  {#snippet actions()}
    <Button needs="operate" variant="primary" icon={Plus} onclick={openEditor}>New schedule</Button>
  {/snippet}
  {#if listing.value?.held}
    <Notice tone="parked" banner>
      Everything is paused, so no schedule starts by itself. <code>troupe tasks resume --all</code> releases them.
    </Notice>
  {/if}
  <LoadedTable
    label="Schedules"
    from={listing}
    items={({ schedules }) => schedules}
    columns={[
      ['Name', 'capped'],
      'State',
      ['When', 'wide'],
      ['What', 'fill wide'],
      ['Next', 'wide'],
      ['Last run', 'wide'],
      '',
    ]}
    key={({ name }) => name}
  >
    {#snippet cells(schedule)}
      {const { name, state, definition, next_unix_ms: next, last_run: last } = $derived(schedule)}
      <td class="capped" title={name}><a href={href('schedules', name)}>{name}</a></td>
      <td><Badge bare tone={SCHEDULE_TONES[state]}>{humanize(state)}</Badge></td>
      <td class="capped wide" title={formatTiming(definition)}>{formatTiming(definition)}</td>
      <td class={['fill wide muted', { mono: definition.command }]}>
        {describeAction(definition)}
      </td>
      <td class="wide">
        {#if next[0]}<Time at={next[0]} />{:else}–{/if}
      </td>
      <td class="wide">
        {#if last}<RunStatus run={last} />{:else}–{/if}
      </td>
      <td><div class="inline"><Controls {schedule} onchange={() => listing.reload()} /></div></td>
    {/snippet}
    {#snippet empty()}
      <Empty title="Nothing is scheduled" icon={CalendarClock}>
        A schedule runs an agent, a command or a workflow on a cron pattern, at an interval, or once.
      </Empty>
    {/snippet}
  </LoadedTable>
</Page>
