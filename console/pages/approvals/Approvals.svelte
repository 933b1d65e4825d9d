<script lang="ts">
  import ShieldCheck from '@lucide/svelte/icons/shield-check';
  import { Listing } from '../../data/resource.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { formatCount } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Page from '../../ui/Page.svelte';
  import ApprovalList from './ApprovalList.svelte';

  const listing = new Listing('GET /api/approvals', () => ({ query: { limit: 20 } }), { refresh: 'live' });
</script>

<Page title="Approvals" summary={listing.value && `${formatCount(listing.value.total)} waiting`}>
  <Loaded from={listing}>
    {#snippet children({ approvals })}
      <ApprovalList {approvals} ondecided={() => listing.reload()}>
        {#snippet empty()}
          <Empty icon={ShieldCheck} title="Nothing waits for approval">
            A command waits here, unless its agent has <code>approval = "auto"</code>.
          </Empty>
        {/snippet}
      </ApprovalList>
    {/snippet}
  </Loaded>
</Page>
