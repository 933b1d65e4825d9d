<script lang="ts">
  import type { Snippet } from 'svelte';
  import type { HealthReport } from '../../../runtime/operations/queries/health.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import { formatCount, formatDuration, formatPercent } from '../../ui/format.ts';
  import Table from '../../ui/Table.svelte';
  import Time from '../../ui/Time.svelte';
  import { HEALTH_BADGES } from './display.ts';

  interface Props {
    /** The heading of the first column, such as `'Model'`. */
    kind: string;
    rows: { name: string; note: string; health: HealthReport }[];
    onprobe: (name: string) => unknown;
    empty: Snippet;
  }

  let { kind, rows, onprobe, empty }: Props = $props();
</script>

<Table
  label="{kind} health"
  columns={[
    kind,
    'State',
    ['Calls', 'number wide'],
    ['Errors', 'number wide'],
    ['Median', 'number wide'],
    ['95th', 'number wide'],
    ['Last error', 'fill wide'],
    '',
  ]}
  items={rows}
  key={({ name }) => name}
  {empty}
>
  {#snippet cells({ name, note, health })}
    <td>{name} <span class="muted wide">{note}</span></td>
    <td><Badge bare {...HEALTH_BADGES[health.state]} /></td>
    <td class="number wide">{formatCount(health.calls)}</td>
    <td class="number wide">{formatPercent(health.error_rate && health.error_rate * 100)}</td>
    <td class="number wide">{formatDuration(health.median_ms)}</td>
    <td class="number wide">{formatDuration(health.p95_ms)}</td>
    <td class="fill wide muted" title={health.last_error?.message}>
      {#if health.last_error}<Time at={health.last_error.at_unix_ms} />: {health.last_error
          .message}{:else}–{/if}
    </td>
    <td class="number"><Button needs="operate" onclick={() => onprobe(name)}>Probe</Button></td>
  {/snippet}
</Table>
