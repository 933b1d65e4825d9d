<script lang="ts">
  import type { Row } from '../../../runtime/operations/queries/rows.ts';
  import { api } from '../../data/api.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import Field from '../../ui/Field.svelte';
  import { pluralize } from '../../ui/format.ts';
  import { toast } from '../../ui/toasts.svelte.ts';
  import { getPlanName } from '../plans/display.ts';

  /** Sends a message to the plan's agent `to`. Without `to`, broadcasts to all its workers. */
  let { plans, to, onclose }: { plans: Row[]; to?: string; onclose: () => void } = $props();
  let id = $derived(plans[0]?.id ?? '');
  let message = $state('');
  let shouldInterrupt = $state(false);

  async function onsubmit() {
    const { deliveries } = await api.call('POST /api/plans/:id/mail', {
      id,
      body: { to, message, mode: shouldInterrupt ? 'interrupt' : 'next' },
    });
    toast(`The message is on its way to ${to ?? pluralize(deliveries.length, 'worker')}.`);
  }
</script>

<Dialog title={to ? `Message to ${to}` : 'Broadcast to every worker'} submit="Send" {onsubmit} {onclose}>
  {#if plans.length > 1}
    <Field label="Plan">
      <select bind:value={id}>
        {#each plans as plan (plan.id)}<option value={plan.id}>{plan.id} {getPlanName(plan)}</option>{/each}
      </select>
    </Field>
  {:else if plans[0]}
    <p class="muted">{getPlanName(plans[0])}</p>
  {/if}
  <Field label="Message"><textarea rows="4" required bind:value={message}></textarea></Field>
  <Field label="Cut the current step short"><input type="checkbox" bind:checked={shouldInterrupt} /></Field>
</Dialog>
