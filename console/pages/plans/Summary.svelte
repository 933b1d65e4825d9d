<script lang="ts">
  import type { TaskState } from '../../../runtime/extensions/plans/task-states.ts';
  import type { PlanView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import { now } from '../../data/clock.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Facts from '../../ui/Facts.svelte';
  import { formatCompact, formatCost, formatCount, formatDuration, pluralize } from '../../ui/format.ts';
  import { getElapsedMs } from '../../work/display.ts';
  import State from '../../work/State.svelte';
  import ProgressBar from './ProgressBar.svelte';
  import { TASK_BADGES } from './display.ts';

  let { plan, total }: { plan: PlanView; total: number } = $props();
  const { id, counts, budget_usd: budget } = $derived(plan);
  const presentStates = $derived(
    (Object.keys(TASK_BADGES) as TaskState[]).filter((state) => counts[state] > 0),
  );
</script>

<section class="stack" aria-label="Summary">
  <div class="inline wrap">
    <State row={plan} />
    {#if plan.attempt > 1}<Badge>Attempt {plan.attempt}</Badge>{/if}
    <span class="muted grow figures">
      {pluralize(total, 'task')} · {formatDuration(getElapsedMs(plan, now))} · {formatCompact(plan.tokens)} tokens
      ·
      {formatCost(plan.cost_usd)}{budget === undefined ? '' : ` of ${formatCost(budget)}`}
    </span>
    <span class="links inline">
      <a href={href('supervisor', id)}>Supervisor</a>
      <a href={href('messages', id)}>Messages</a>
      <a href={href('lineage', id)}>Lineage</a>
    </span>
  </div>
  <ProgressBar {total} {counts} />
  <div class="inline wrap">
    {#each presentStates as state (state)}
      {const { tone, label } = $derived(TASK_BADGES[state])}
      <Badge bare {tone}>{formatCount(counts[state])} {label.toLowerCase()}</Badge>
    {/each}
    {#if plan.example}<Badge>The example is scripted: it uses no language model</Badge>{/if}
  </div>
  <details>
    <summary class="muted">{plan.repos.length > 0 ? 'Repositories and files' : 'Files'}</summary>
    <Facts
      facts={{
        Source: plan.source,
        ...Object.fromEntries(
          plan.repos.map((repo) => [`Repository ${repo.id}`, `${repo.path}, on ${repo.branch}`]),
        ),
        'Packet home': plan.packet_home,
        Verify: plan.verify,
        Folder: plan.folder,
        Artifacts: plan.artifacts,
        Batch: plan.batch_id,
        Outcome: plan.summary,
      }}
    />
  </details>
</section>

<style>
  section {
    gap: 9px;
  }

  .figures {
    flex-basis: auto;
  }

  .links {
    gap: 16px;
  }

  summary {
    cursor: pointer;
  }

  [open] summary {
    margin-bottom: 8px;
  }
</style>
