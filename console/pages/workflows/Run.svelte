<script lang="ts">
  import { api } from '../../data/api.ts';
  import { live } from '../../data/live.svelte.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import Empty from '../../ui/Empty.svelte';
  import Loaded from '../../ui/Loaded.svelte';
  import Page from '../../ui/Page.svelte';
  import Actions from '../../work/Actions.svelte';
  import { getDisplayName } from '../../work/display.ts';
  import State from '../../work/State.svelte';
  import RunView from './RunView.svelte';

  /** `address` is a `w` number or a run id. */
  let { address }: { address: string } = $props();

  let workId: string | undefined;
  const detail = new Resource(
    async () => {
      const run = await api.call('GET /api/runs/:id', { id: address });
      workId = run.id;
      return run;
    },
    { refresh: () => live.get(workId ?? address) ?? live.epoch },
  );
  const id = $derived(detail.value?.id ?? address);
  const row = $derived(live.get(id) ?? detail.value);
  const workflowName = $derived(detail.value?.workflow);
</script>

<Page
  title={id}
  summary={row && getDisplayName(row)}
  parent={{ title: workflowName ?? 'Workflows', href: href('workflows', workflowName) }}
>
  {#snippet actions()}
    {#if row}
      <span role="status" aria-label="State"><State {row} /></span>
      <span class="wide"><Button href={href('lineage', id)}>Show in lineage</Button></span>
      <span class="inline wide"><Actions {row} /></span>
      <span class="inline narrow"><Actions {row} compact /></span>
    {/if}
  {/snippet}
  <Loaded from={detail}>
    {#snippet children(run)}
      {#if workflowName === undefined}
        <Empty title="{id} is not a workflow run">
          {#snippet action()}<Button href={href('lineage', id)}>Show in lineage</Button>{/snippet}
        </Empty>
      {:else}
        <RunView {run} {workflowName} onchange={() => detail.reload()} />
      {/if}
    {/snippet}
  </Loaded>
</Page>

<style>
  .narrow {
    flex: none;
    gap: 0;
  }

  @media (width >= 760px) {
    .narrow {
      display: none;
    }
  }
</style>
