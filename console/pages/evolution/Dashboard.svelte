<script lang="ts">
  import { api } from '../../data/api.ts';
  import { me } from '../../data/me.svelte.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Page from '../../ui/Page.svelte';
  import Cases from './Cases.svelte';
  import Comparisons from './Comparisons.svelte';
  import History from './History.svelte';
  import Versions from './Versions.svelte';

  let { agent }: { agent: string } = $props();

  const dashboard = new Resource(() => api.call('GET /api/evolution/agents/:id', { id: agent }), {
    refresh: 'live',
  });
  const onchange = () => dashboard.reload();
</script>

<Page title="Evolution" summary="Improve a prompt on evidence. Nothing changes until you promote it.">
  {#snippet actions()}
    <select
      aria-label="Agent"
      value={agent}
      onchange={({ currentTarget }) => route.go(href('evolution', currentTarget.value))}
    >
      {#each me.agents as { name } (name)}<option>{name}</option>{/each}
    </select>
  {/snippet}
  <Loaded from={dashboard}>
    {#snippet children(view)}
      <div class="stack padded">
        <Cases {agent} cases={view.cases} {onchange} />
        <Versions {agent} {view} {onchange} />
        <Comparisons comparisons={view.comparisons} />
        <History history={view.history} />
      </div>
    {/snippet}
  </Loaded>
</Page>
