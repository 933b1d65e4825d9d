<script lang="ts">
  import type { Detail } from '../../../runtime/operations/queries/tasks.ts';
  import { now } from '../../data/clock.ts';
  import { isLive } from '../../data/forest.ts';
  import Facts from '../../ui/Facts.svelte';
  import {
    formatCost,
    formatCount,
    formatDateTime,
    formatPercent,
    formatRelativeTime,
  } from '../../ui/format.ts';
  import Prose from '../../ui/Prose.svelte';

  let { item }: { item: Detail } = $props();
  const isAgent = $derived(item.agent !== undefined);
  const hasValue = $derived((isAgent || item.workflow !== undefined) && item.output !== undefined);
  const texts = $derived({
    Task: item.task,
    Output: hasValue ? JSON.stringify(item.output, null, 2) : (item.output as string | undefined),
    Result: hasValue ? undefined : item.result,
    Error: item.error,
  });
</script>

<!-- svelte-ignore a11y_no_noninteractive_tabindex -->
<div class="stack" role="group" aria-label="Details" tabindex="0">
  <Facts
    facts={{
      Workflow: item.workflow && `${item.workflow}, version ${item.workflow_version}`,
      Key: item.key,
      'Next timer': item.wake_at_unix_ms && formatRelativeTime(item.wake_at_unix_ms, now()),
      Agent: item.agent,
      Model: item.model,
      Mode: item.mode,
      Node: item.node,
      Directory: item.workspace,
      Branch: (isLive(item) || item.worktree?.commit) && item.worktree?.branch,
      'Not committed': item.worktree?.error,
      'Prompt version': item.prompt_version,
      Started: formatDateTime(item.started_at_unix_ms),
      'Last activity': isLive(item) && formatRelativeTime(item.active_at_unix_ms, now()),
      'Next retry': item.retry_at_unix_ms && formatRelativeTime(item.retry_at_unix_ms, now()),
      'Exit class': item.exit_class,
      'Unjoined batches': item.unjoined_batches,
      Attempt: item.attempt,
      Steps: item.steps,
      'Tool calls': item.tool_calls,
      Context: item.context_pct && formatPercent(item.context_pct),
      Tokens: item.tokens > 0 && formatCount(item.tokens),
      'Own cost': item.own_cost_usd !== undefined && formatCost(item.own_cost_usd),
      Budget: item.budget_usd !== undefined && formatCost(item.budget_usd),
      PID: item.pid,
      Stderr: item.stderr_path,
      'Run id': item.run_id,
      'Batch id': item.batch_id,
      'Delivery id': item.delivery_id,
    }}
  />
  {#each Object.entries(texts) as [title, text] (title)}
    {#if text}
      <div class="text stack">
        <h3>{title}</h3>
        <Prose
          {text}
          as={isAgent && title !== 'Output' ? (title === 'Result' ? 'markdown' : 'plain') : 'code'}
        />
      </div>
    {/if}
  {/each}
</div>

<style>
  [role='group'] {
    padding: 16px;
    overflow-y: auto;
  }

  .text {
    gap: 4px;
  }
</style>
