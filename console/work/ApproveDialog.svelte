<script lang="ts">
  import { api } from '../data/api.ts';
  import { parseWorkNumber } from '../data/forest.ts';
  import { Resource } from '../data/resource.svelte.ts';
  import Dialog from '../ui/Dialog.svelte';
  import Loaded from '../ui/Loaded.svelte';
  import ApprovalForm from './ApprovalForm.svelte';

  let { id, onclose }: { id: string; onclose: () => void } = $props();
  const pendingApproval = new Resource(
    () => api.call('GET /api/approvals', { query: { after: parseWorkNumber(id) - 1, limit: 1 } }),
    { refresh: 'live' },
  );
</script>

<Dialog title="Approve {id}?" {onclose}>
  <Loaded from={pendingApproval}>
    {#snippet children({ approvals: [approval] })}
      {#if approval?.id === id}
        <ApprovalForm {approval} ondecided={onclose} />
      {:else}
        <p>It no longer waits: it was answered or withdrawn.</p>
      {/if}
    {/snippet}
  </Loaded>
</Dialog>
