<script lang="ts">
  import ShieldUser from '@lucide/svelte/icons/shield-user';
  import { Listing } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import Empty from '../../ui/Empty.svelte';
  import Loaded from '../../ui/Loaded.svelte';
  import Page from '../../ui/Page.svelte';
  import PlanPicker from '../plans/PlanPicker.svelte';
  import SupervisorView from './SupervisorView.svelte';

  const listing = new Listing('GET /api/plans', () => ({ query: { limit: 50 } }), { refresh: 'live' });
  const plans = $derived(listing.value?.plans ?? []);

  // Writes the newest plan's id to the URL, so a plan started later does not replace the displayed one.
  $effect(() => {
    if (!route.id && plans[0]) route.set({}, plans[0].id);
  });
</script>

<Page title="Supervisor">
  {#snippet actions()}
    {#if route.id}
      <PlanPicker {plans} />
      <Button href={href('plans', route.id)}>Open plan</Button>
    {/if}
  {/snippet}
  {#if route.id}
    {#key route.id}<SupervisorView id={route.id} />{/key}
  {:else}
    <Loaded from={listing}>
      <Empty icon={ShieldUser} title="No plan to supervise">
        Each plan has a supervisor, which restarts what crashes and escalates what it cannot put right.
        {#snippet action()}<Button href={href('plans')}>Go to Plans</Button>{/snippet}
      </Empty>
    </Loaded>
  {/if}
</Page>
