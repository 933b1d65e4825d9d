<script lang="ts">
  import { api } from '../../data/api.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import { toast } from '../../ui/toasts.svelte.ts';
  import PayloadForm from './PayloadForm.svelte';

  interface Props {
    id: string;
    type: string;
    schema: Record<string, unknown> | null;
    onsent: () => unknown;
    onclose: () => void;
  }

  let { id, type, schema, onsent, onclose }: Props = $props();
  let form: PayloadForm;

  async function onsubmit() {
    const fields = form.readValue() ?? {};
    if (typeof fields !== 'object' || Array.isArray(fields)) throw new Error('Fields must be a JSON object.');
    const { outcome, error } = await api.call('POST /api/runs/:id/events', { id, body: { ...fields, type } });
    if (error !== undefined) toast(`${type} failed ${id}. ${error}`, 'failed');
    else if (outcome === 'processed') toast(`${id} processed ${type}.`);
    else toast(`${id} ignored ${type}: no transition was enabled.`, 'parked');
    onsent();
  }
</script>

<Dialog title="Send {type} to {id}" submit="Send" {onsubmit} {onclose}>
  <PayloadForm bind:this={form} {schema} label="Fields" />
</Dialog>
