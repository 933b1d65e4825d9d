<script lang="ts">
  import type { TokenView } from '../../../runtime/extensions/tokens/views.ts';
  import { api } from '../../data/api.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import { pluralize } from '../../ui/format.ts';
  import { toast } from '../../ui/toasts.svelte.ts';

  let { token, ondone, onclose }: { token: TokenView; ondone: () => unknown; onclose: () => void } = $props();
  const isRevoked = $derived(token.revoked_at_unix_ms !== undefined);
  const liveItemsText = $derived(pluralize(token.live ?? 0, 'live item'));
  let shouldKill = $state(false);

  async function onsubmit() {
    const query = { kill: shouldKill || isRevoked };
    const { name, live } = await api.call('POST /api/tokens/:id/revoke', { id: token.name, query });
    await ondone();
    if (live) toast(`${name} is revoked, and still has ${pluralize(live, 'live item')}.`, 'parked');
    else toast(`${name} is revoked.`);
  }
</script>

<Dialog
  title={isRevoked ? `Kill the work of ${token.name}?` : `Revoke ${token.name}?`}
  submit={isRevoked ? 'Kill' : 'Revoke'}
  danger
  {onsubmit}
  {onclose}
>
  {#if isRevoked}
    <p>This ends {liveItemsText}.</p>
  {:else}
    <p>This closes its connections and console sign-ins, and cannot be undone.</p>
    {#if token.live}
      <label class="inline">
        <input type="checkbox" bind:checked={shouldKill} />Also kill its {liveItemsText}
      </label>
    {/if}
  {/if}
</Dialog>
