<script lang="ts">
  import { formatCompact, formatCost, formatCount, formatDuration, pluralize } from '../../ui/format.ts';
  import Notice from '../../ui/Notice.svelte';
  import Stat from '../../ui/Stat.svelte';
  import { formatTotalCost, type ReportMetrics, getRunsHref, formatSuccessRate } from './selection.ts';

  let { totals }: { totals: ReportMetrics } = $props();
</script>

<section class="stats" aria-label="Totals">
  <Stat
    label="Runs"
    value={formatCount(totals.runs)}
    note="{formatCount(totals.cancelled)} cancelled"
    href={getRunsHref('ended')}
  />
  <Stat
    label="Success"
    value={formatSuccessRate(totals)}
    note="{formatCount(totals.failed)} failed"
    href={getRunsHref(totals.failed > 0 ? 'failed' : 'succeeded')}
  />
  <Stat
    label="Cost"
    value={formatTotalCost(totals)}
    note={pluralize(totals.model_calls, 'model call')}
    href={getRunsHref('called_model', 'cost')}
  />
  <Stat
    label="Tokens"
    value={formatCompact(totals.tokens)}
    note="{formatCompact(totals.output_tokens)} output"
    href={getRunsHref('called_model', 'tokens')}
  />
  <Stat
    label="Median latency"
    value={formatDuration(totals.p50_ms)}
    note={totals.p95_ms === null ? 'No run has succeeded' : `p95 ${formatDuration(totals.p95_ms)}`}
    href={getRunsHref('succeeded', 'latency')}
  />
  <Stat
    label="Tool errors"
    value={formatCount(totals.tool_errors)}
    note="of {pluralize(totals.tool_calls, 'call')}"
    href={getRunsHref('tool_error')}
  />
</section>

{#if totals.estimated_calls + totals.unpriced_calls > 0}
  <Notice>
    {#if totals.estimated_calls > 0}
      <p>
        ≈ The provider reported no usage for
        <a href={getRunsHref('estimated', 'cost')}>{pluralize(totals.estimated_calls, 'call')}</a>, so
        {totals.estimated_usd > 0 ? `${formatCost(totals.estimated_usd)} of the cost is` : 'some tokens are'} estimated.
      </p>
    {/if}
    {#if totals.unpriced_calls > 0}
      <p>
        + The cost leaves out <a href={getRunsHref('unpriced', 'tokens')}>
          {pluralize(totals.unpriced_calls, 'call')}
        </a>
        with no known price. Set a model's price in the config to count its later calls.
      </p>
    {/if}
  </Notice>
{/if}
