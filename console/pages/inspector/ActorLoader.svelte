<script lang="ts">
  import { api, getErrorMessage } from '../../data/api.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import Empty from '../../ui/Empty.svelte';
  import Page from '../../ui/Page.svelte';
  import ActorView from './ActorView.svelte';

  /** `id` is the address of a work item or, with `isService`, the name of a service actor. */
  let { id, isService = false }: { id: string; isService?: boolean } = $props();
  const parent = { title: 'Inspector', href: href('inspector') };
</script>

{#await isService ? api.call( 'GET /api/actors/:id/machine', { id } ) : api.call( 'GET /api/runtime/tasks/:id/machine', { id } )}
  <Page title={id} {parent}><p class="padded muted" role="status">Loading…</p></Page>
{:then initial}
  <ActorView {id} {initial} />
{:catch error}
  <Page title={id} {parent}>
    <Empty title="There is no actor to inspect">
      {getErrorMessage(error)}
      {#snippet action()}
        <Button href={href('inspector')}>Pick a live actor</Button>
        {#if !isService}<Button href={href('lineage', id)}>Show in lineage</Button>{/if}
      {/snippet}
    </Empty>
  </Page>
{/await}
