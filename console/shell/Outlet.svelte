<script lang="ts">
  import { untrack } from 'svelte';
  import { getErrorMessage } from '../data/api.ts';
  import { live } from '../data/live.svelte.ts';
  import Button from '../ui/Button.svelte';
  import Empty from '../ui/Empty.svelte';
  import Page from '../ui/Page.svelte';
  import { pages } from './pages.ts';
  import { route } from './route.svelte.ts';

  const page = $derived(pages.find(({ name }) => name === route.page));
</script>

{#if page}
  <!-- `load()` is untracked: otherwise an effect that sets the route would remount the page. -->
  {#key page}
    {#await untrack(() => page.load()) then { default: Component }}
      {#if live.epoch > 0}<Component />{/if}
    {:catch error}
      <Page title={page.title}>
        <Empty title="This page could not be loaded">
          {getErrorMessage(error)}
          {#snippet action()}<Button onclick={() => location.reload()}>Reload</Button>{/snippet}
        </Empty>
      </Page>
    {/await}
  {/key}
{:else}
  <Page title="Not found">
    <Empty title="There is no page at this address">Choose one from the navigation.</Empty>
  </Page>
{/if}
