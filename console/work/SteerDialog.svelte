<script lang="ts">
  import type { SteerMode } from '../../machines/types.ts';
  import type { Row } from '../../runtime/operations/queries/rows.ts';
  import { api, getErrorMessage } from '../data/api.ts';
  import Dialog from '../ui/Dialog.svelte';
  import Field from '../ui/Field.svelte';
  import { toast } from '../ui/toasts.svelte.ts';
  import { getDisplayName } from './display.ts';

  let { row, onclose }: { row: Row; onclose: () => void } = $props();
  let message = $state('');
  let mode = $state<SteerMode>('interrupt');

  const ENQUEUE_TIMEOUT_MS = 1500;

  /** A full queue blocks the request indefinitely, so the dialog closes after `ENQUEUE_TIMEOUT_MS`. */
  async function onsubmit() {
    const { id } = row;
    const request = api
      .call('POST /api/runtime/tasks/:id/message', { id, body: { message, mode } })
      .then(() => toast(`The message is queued for ${id}.`));
    const hasTimedOut = await Promise.race([
      request,
      new Promise((resolve) => setTimeout(resolve, ENQUEUE_TIMEOUT_MS, true)),
    ]);
    if (!hasTimedOut) return;
    toast(`The message to ${id} is not queued yet. Messages shows its receipt.`, 'parked');
    request.catch((error: unknown) => toast(getErrorMessage(error), 'failed'));
  }
</script>

<Dialog title="Steer {row.id}" submit="Send" {onsubmit} {onclose}>
  <p class="muted">{getDisplayName(row)}</p>
  <Field label="Message"><textarea rows="4" required bind:value={message}></textarea></Field>
  <Field label="Deliver">
    <select bind:value={mode}>
      <option value="interrupt">Now, cutting the current step short</option>
      <option value="next">When the current step ends</option>
    </select>
  </Field>
</Dialog>
