<script lang="ts">
  import { api } from '../data/api.ts';
  import { me } from '../data/me.svelte.ts';
  import { href, route } from '../shell/route.svelte.ts';
  import Dialog from '../ui/Dialog.svelte';
  import Field from '../ui/Field.svelte';
  import AgentField from './AgentField.svelte';
  import BudgetField from './BudgetField.svelte';
  import WorkspaceFields from './WorkspaceFields.svelte';

  let { onclose }: { onclose: () => void } = $props();
  let task = $state(me.example ? 'Have a look around this machine' : '');
  let agent = $state(me.defaultAgent);
  let budget = $state<number | null>(null);
  let location = $state({});

  async function onsubmit() {
    const { work_id } = await api.call('POST /api/runs', {
      body: { task, agent, budget_usd: budget ?? undefined, ...location },
    });
    route.go(href('lineage', work_id));
  }
</script>

<Dialog title="New run" submit="Start" {onsubmit} {onclose}>
  <Field label="Task"><textarea rows="4" required bind:value={task}></textarea></Field>
  <AgentField bind:value={agent} />
  <WorkspaceFields bind:value={location} />
  <BudgetField bind:value={budget} />
</Dialog>
