<script lang="ts">
  import { api } from '../../data/api.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import Field from '../../ui/Field.svelte';
  import BudgetField from '../../work/BudgetField.svelte';

  let { agent, onchange, onclose }: { agent: string; onchange: () => unknown; onclose: () => void } =
    $props();
  let guidance = $state('');
  let model = $state('');
  let budget = $state<number | null>(null);

  async function onsubmit() {
    const body = { guidance, model: model.trim() || undefined, budget_usd: budget ?? undefined };
    await api.call('POST /api/evolution/agents/:id/drafts', { id: agent, body });
    await onchange();
  }
</script>

<Dialog title="Draft a prompt" submit="Draft" {onsubmit} {onclose}>
  <p>A model reads the prompt in use and the cases that fail, and writes a new version. It has no tools.</p>
  <Field label="Guidance" hint="Needed only if no case fails.">
    <textarea rows="3" bind:value={guidance}></textarea>
  </Field>
  <Field label="Model" hint="If empty, the agent's own.">
    <input placeholder="provider/model" bind:value={model} />
  </Field>
  <BudgetField bind:value={budget} />
</Dialog>
