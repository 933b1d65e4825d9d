<script lang="ts">
  import { api } from '../../data/api.ts';
  import { route } from '../../shell/route.svelte.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import Field from '../../ui/Field.svelte';
  import BudgetField from '../../work/BudgetField.svelte';
  import { getWorkflowRunUrl } from '../../work/workflow-url.ts';
  import type { Workflow } from './display.ts';
  import PayloadForm from './PayloadForm.svelte';

  let { workflow, onclose }: { workflow: Workflow; onclose: () => void } = $props();
  let form: PayloadForm;
  let key = $state('');
  let budget = $state<number | null>(null);

  async function onsubmit() {
    const { work_id } = await api.call('POST /api/runs', {
      body: {
        workflow: workflow.name,
        input: form.readValue(),
        key: key || undefined,
        budget_usd: budget ?? undefined,
      },
    });
    route.go(getWorkflowRunUrl(work_id));
  }
</script>

<Dialog title="Start {workflow.name}" submit="Start" {onsubmit} {onclose}>
  <PayloadForm bind:this={form} schema={workflow.input_schema} label="Input" />
  <Field label="Key" hint="Optional. If a live run has this key, it is opened and none is started.">
    <input bind:value={key} />
  </Field>
  <BudgetField bind:value={budget} />
</Dialog>
