<script lang="ts">
  import type { ChannelView } from '../../../runtime/extensions/channels/views.ts';
  import { api } from '../../data/api.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import Field from '../../ui/Field.svelte';
  import { toast } from '../../ui/toasts.svelte.ts';

  let { channel, onclose }: { channel: ChannelView; onclose: () => void } = $props();
  let recipient = $derived(channel.allow[0] ?? '');
  let message = $state('');

  async function send() {
    const body = { recipient, message };
    toast((await api.call('POST /api/channels/:id/send', { id: channel.name, body })).detail);
  }
</script>

<Dialog title="Send on {channel.name}" submit="Send" onsubmit={send} {onclose}>
  <Field label="To">
    <select bind:value={recipient}>
      {#each new Set(channel.allow) as allowed (allowed)}<option>{allowed}</option>{/each}
    </select>
  </Field>
  <Field label="Message"><textarea rows="4" bind:value={message} required></textarea></Field>
</Dialog>
