<script lang="ts">
  import { api } from '../data/api.ts';
  import Dialog from '../ui/Dialog.svelte';
  import Field from '../ui/Field.svelte';
  import { formatCost } from '../ui/format.ts';
  import { toast } from '../ui/toasts.svelte.ts';

  /** `retry` is set for a failed item, and adds the amount to the budget of its next attempt. */
  let { id, retry, onclose }: { id: string; retry?: (usd: number) => unknown; onclose: () => void } =
    $props();
  let usd = $state(5);

  async function onsubmit() {
    if (retry) return retry(usd);
    const budgetOwner = await api.call('POST /api/runtime/tasks/:id/top-up', { id, body: { usd } });
    toast(`The budget of ${budgetOwner.id} is now ${formatCost(budgetOwner.budget_usd)}.`);
  }
</script>

<Dialog title="Top up {id}" submit={retry ? 'Top up and retry' : 'Top up'} {onsubmit} {onclose}>
  <Field
    label="US dollars to add"
    hint="Raises the tightest budget that covers it: its own, or an ancestor's."
  >
    <input type="number" min="0.0001" step="any" required bind:value={usd} />
  </Field>
</Dialog>
