<script lang="ts">
  import { api, getErrorMessage } from '../../data/api.ts';
  import Button from '../../ui/Button.svelte';
  import { toast } from '../../ui/toasts.svelte.ts';

  let { id, isActive, onsent }: { id: string; isActive: boolean; onsent: () => void } = $props();
  let text = $state('');

  async function send(interrupt: boolean) {
    const message = text;
    if (message.trim() === '') return;
    text = '';
    try {
      await api.call('POST /api/sessions/:id/message', {
        id,
        query: { mode: 'async' },
        body: { message, interrupt },
      });
      if (isActive && !interrupt) toast('It is read when the running turn ends.', 'queued');
      onsent();
    } catch (error) {
      text = message + text;
      toast(getErrorMessage(error), 'failed');
    }
  }

  function onkeydown(event: KeyboardEvent) {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    void send(false);
  }
</script>

<div class="composer">
  <textarea
    rows="2"
    aria-label="Message"
    placeholder="Write a message"
    bind:value={text}
    {onkeydown}
    {@attach (element) => element.focus()}></textarea>
  <div class="inline">
    <span class="grow small muted truncate">Enter sends. Shift+Enter starts a new line.</span>
    {#if isActive}<Button onclick={() => send(true)}>Interrupt and send</Button>{/if}
    <Button variant="primary" onclick={() => send(false)}>Send</Button>
  </div>
</div>

<style>
  .composer {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 8px;
    width: min(100%, 820px);
    margin: 0 auto;
    padding: 8px 16px 16px;
  }
</style>
