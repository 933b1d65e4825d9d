<script lang="ts">
  import { api } from '../../data/api.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import { pluralize } from '../../ui/format.ts';
  import BudgetField from '../../work/BudgetField.svelte';
  import PromptDiff from './PromptDiff.svelte';

  let {
    agent,
    active,
    version,
    caseCount,
    onclose,
  }: { agent: string; active: string; version: string; caseCount: number; onclose: () => void } = $props();
  let budget = $state<number | null>(null);

  async function onsubmit() {
    const body = { baseline: active, candidate: version, budget_usd: budget ?? undefined };
    const { work_id } = await api.call('POST /api/evolution/agents/:id/comparisons', { id: agent, body });
    route.go(href('evolution', agent, { comparison: work_id }));
  }
</script>

<Dialog title="Compare {version} with {active}" submit="Compare" {onsubmit} {onclose}>
  <p>
    Replays {pluralize(caseCount, 'case')} with each prompt. The model calls are real. Tool results come from the
    recordings.
  </p>
  <PromptDiff {agent} from={active} to={version} />
  <BudgetField bind:value={budget} />
</Dialog>
