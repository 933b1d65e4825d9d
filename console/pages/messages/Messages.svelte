<script lang="ts">
  import Megaphone from '@lucide/svelte/icons/megaphone';
  import { isLive } from '../../data/forest.ts';
  import { me } from '../../data/me.svelte.ts';
  import { Listing } from '../../data/resource.svelte.ts';
  import { route } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import Page from '../../ui/Page.svelte';
  import PlanPicker from '../plans/PlanPicker.svelte';
  import MailDialog from './MailDialog.svelte';
  import Receipts from './Receipts.svelte';

  const listing = me.can('oversee')
    ? new Listing('GET /api/plans', () => ({ query: { limit: 50 } }), { refresh: 'live' })
    : undefined;
  const recentPlans = $derived(listing?.value?.plans ?? []);
  const plans = $derived(recentPlans.filter((plan) => isLive(plan) && (!route.id || plan.id === route.id)));
</script>

<Page title="Messages" summary="Steering, replies, escalations and broadcasts, with receipts">
  {#snippet actions()}
    {#if recentPlans.length > 0}<PlanPicker plans={recentPlans} noneLabel="All work" />{/if}
    {#if plans.length > 0}
      <Button needs="operate" icon={Megaphone} onclick={() => openDialog(MailDialog, { plans })}>
        Broadcast
      </Button>
    {/if}
  {/snippet}
  {#key route.id}<Receipts id={route.id} />{/key}
</Page>
