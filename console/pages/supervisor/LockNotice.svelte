<script lang="ts">
  import type { PlanView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import { api } from '../../data/api.ts';
  import Button from '../../ui/Button.svelte';
  import { formatDateTime } from '../../ui/format.ts';
  import Notice from '../../ui/Notice.svelte';
  import { toastResult } from '../plans/actions.ts';

  let { plan }: { plan: PlanView } = $props();
  const { state, holder, pid, since_unix_ms: since } = $derived(plan.supervisor.lock);
  const isHeldByOperator = $derived(state === 'held' && holder === 'operator');

  const transferLock = () =>
    toastResult(
      api.call('POST /api/plans/:id/supervisor/lock', {
        id: plan.id,
        body: { holder: isHeldByOperator ? 'supervisor' : 'operator' },
      }),
    );
</script>

<Notice banner tone={isHeldByOperator ? 'parked' : 'accent'}>
  {#if state === 'released'}
    The plan has ended, and its lock is released.
  {:else}
    <strong>The {holder} holds the lock</strong>, in process {pid} since {formatDateTime(since)}.
    {isHeldByOperator ? 'No crash is retried, and the supervisor can only advise.' : ''}
  {/if}
  {#snippet action()}
    {#if state === 'held'}
      <Button needs="operate" onclick={transferLock}>
        {isHeldByOperator ? 'Hand it back' : 'Take the lock'}
      </Button>
    {/if}
  {/snippet}
</Notice>
