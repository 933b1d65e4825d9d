<script lang="ts">
  import { api } from '../../data/api.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import Field from '../../ui/Field.svelte';

  interface Props {
    agent: string;
    /** The version that `prompt` was copied from. */
    from: string;
    prompt: string;
    onchange: () => unknown;
    onclose: () => void;
  }

  let { agent, from, prompt, onchange, onclose }: Props = $props();
  const onsubmit = () =>
    api.call('POST /api/evolution/agents/:id/versions', { id: agent, body: { prompt } }).then(onchange);
</script>

<Dialog title="Write a version from {from}" submit="Add version" {onsubmit} {onclose}>
  <Field label="Prompt" hint="It is not used until you promote it.">
    <textarea class="mono" rows="16" bind:value={prompt}></textarea>
  </Field>
</Dialog>
