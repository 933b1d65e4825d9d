<script lang="ts">
  import type { ComparisonSummary } from '../../../runtime/extensions/evolution/results.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Card from '../../ui/Card.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { formatCost, formatDuration } from '../../ui/format.ts';
  import Table from '../../ui/Table.svelte';
  import Time from '../../ui/Time.svelte';
  import { CONCLUSION_BADGES } from './display.ts';

  let { comparisons }: { comparisons: ComparisonSummary[] } = $props();
</script>

<Card title="Comparisons">
  <Table
    label="Comparisons"
    columns={[
      ['Baseline → candidate', 'fill'],
      'Result',
      ['Passes', 'number wide'],
      ['Cost', 'number wide'],
      ['Time', 'number wide'],
      ['Started', 'number wide'],
    ]}
    items={comparisons}
    key={({ id }) => id}
  >
    {#snippet cells({ id, agent, baseline, candidate, conclusion, total, started_at_unix_ms })}
      <td class="fill">
        <a class="mono" href={href('evolution', agent, { comparison: id })}>
          {baseline.version} → {candidate.version}
        </a>
      </td>
      <td><Badge bare {...CONCLUSION_BADGES[conclusion]} /></td>
      <td class="number wide">{baseline.passed} → {candidate.passed} of {total}</td>
      <td class="number wide muted">{formatCost(baseline.cost_usd)} → {formatCost(candidate.cost_usd)}</td>
      <td class="number wide muted">
        {formatDuration(baseline.elapsed_ms)} → {formatDuration(candidate.elapsed_ms)}
      </td>
      <td class="number wide muted"><Time at={started_at_unix_ms} /></td>
    {/snippet}
    {#snippet empty()}
      <Empty title="No comparisons yet">Write or draft a version, then compare it with the one in use.</Empty>
    {/snippet}
  </Table>
</Card>
