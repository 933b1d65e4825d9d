<script lang="ts">
  import Card from '../../ui/Card.svelte';
  import { formatCount, formatPercent } from '../../ui/format.ts';
  import Table from '../../ui/Table.svelte';
  import { type AnalyticsReply, getRunsHref } from './selection.ts';

  let { tools }: { tools: AnalyticsReply['tools'] } = $props();
</script>

<Card title="Tools">
  <Table
    label="Figures by tool"
    columns={[
      ['Tool', 'fill'],
      ['Calls', 'number'],
      ['Errors', 'number'],
      ['Error rate', 'number'],
    ]}
    items={tools}
    key={({ tool }) => tool}
  >
    {#snippet cells({ tool, calls, errors })}
      <td class="fill mono">{tool}</td>
      <td class="number">
        <a href={getRunsHref('called_tool', undefined, { tool })}>{formatCount(calls)}</a>
      </td>
      <td class="number muted">
        {#if errors > 0}<a href={getRunsHref('tool_error', undefined, { tool })}>
            {formatCount(errors)}
          </a>{:else}0{/if}
      </td>
      <td class="number">{formatPercent((100 * errors) / calls)}</td>
    {/snippet}
  </Table>
</Card>
