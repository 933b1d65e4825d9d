<script lang="ts">
  import type { PlanAgent } from '../../../runtime/extensions/plans/views/schemas.ts';
  import { now } from '../../data/clock.ts';
  import { live } from '../../data/live.svelte.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import {
    formatCost,
    formatDuration,
    formatPercent,
    pluralize,
    escapeControls,
    humanize,
  } from '../../ui/format.ts';
  import { isSilent } from '../../work/display.ts';
  import State from '../../work/State.svelte';

  /** A lane's worker or reviewer, or its shell or verify command. */
  let { agent }: { agent: PlanAgent } = $props();
  const row = $derived(live.get(agent.work_id));
  const activeAt = $derived(live.forest.get(agent.work_id)?.activeAt ?? 0);
  const isCommand = $derived(agent.role === 'shell' || agent.role === 'verify');
  const metrics = $derived([
    formatDuration(agent.historical ? agent.elapsed_ms : now() - agent.started_at_unix_ms),
    ...(isCommand
      ? []
      : [
          pluralize(agent.tool_calls, 'call'),
          agent.context_pct !== null && `${formatPercent(agent.context_pct)} context`,
          formatCost(agent.cost_usd),
        ]),
  ]);
</script>

<div class="small">
  <div class="inline">
    <a class="grow truncate" href={href('lineage', agent.work_id)}>{escapeControls(agent.agent_id)}</a>
    {#if agent.resumed}<Badge>Resumed</Badge>{/if}
    {#if row && isSilent(row, activeAt, now())}
      <Badge bare tone="parked">Quiet for {formatDuration(now() - activeAt)}</Badge>
    {/if}
    {#if agent.status === 'crashed'}
      <Badge bare tone="failed">Crashed</Badge>
    {:else if row}
      <State {row} bare />
    {:else}
      <Badge bare>{humanize(agent.status)}</Badge>
    {/if}
  </div>
  <p class="muted">{metrics.filter(Boolean).join(' · ')}</p>
  <p class="muted mono truncate">{escapeControls(agent.last_tool ?? '')}</p>
</div>
