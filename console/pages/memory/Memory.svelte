<script lang="ts">
  import Brain from '@lucide/svelte/icons/brain';
  import Download from '@lucide/svelte/icons/download';
  import { api } from '../../data/api.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { route } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { formatCount, pluralize } from '../../ui/format.ts';
  import Page from '../../ui/Page.svelte';
  import Search from '../../ui/Search.svelte';
  import Entries from './Entries.svelte';
  import { downloadMemories, OPERATOR_OWNER } from './memories.ts';

  const q = $derived(route.query.q?.trim() ?? '');
  const owner = $derived(route.query.owner === OPERATOR_OWNER ? '' : route.query.owner);
  const category = $derived(route.query.category);
  const counts = new Resource(() => api.call('GET /api/memory/counts', { query: { owner } }), {
    refresh: 'live',
  });
  // A dialog can outlive the list that opened it, so `reload()` uses the currently mounted list.
  let entries = $state<{ reload(): Promise<void> }>();
  const reload = () => Promise.all([entries?.reload(), counts.reload()]);
</script>

{#snippet filter(
  name: 'category' | 'owner',
  label: string,
  allLabel: string,
  options: { name: string; count: number }[],
)}
  {const selected = $derived(route.query[name] ?? '')}
  <select aria-label={label} bind:value={() => selected, (value) => route.set({ [name]: value })}>
    <option value="">{allLabel}</option>
    {#each options as option (option.name)}
      <option value={option.name || OPERATOR_OWNER}>
        {option.name || 'Operator'} ({formatCount(option.count)})
      </option>
    {/each}
    {#if selected && !options.some((option) => (option.name || OPERATOR_OWNER) === selected)}
      <option value={selected}>{selected === OPERATOR_OWNER ? 'Operator' : selected}</option>
    {/if}
  </select>
{/snippet}

<Page title="Memory" summary={counts.value && pluralize(counts.value.total, 'memory', 'memories')}>
  {#snippet actions()}
    <Button
      icon={Download}
      disabled={!counts.value?.total}
      onclick={() => downloadMemories({ owner, category })}
    >
      Export
    </Button>
  {/snippet}
  {#snippet toolbar()}
    <Search label="Search memories" />
    {@render filter('category', 'Category', 'All categories', counts.value?.categories ?? [])}
    {@render filter('owner', 'Owner', 'All owners', counts.value?.owners ?? [])}
  {/snippet}

  {#key q === ''}
    <Entries {q} {owner} {category} onchange={reload} bind:this={entries}>
      {#snippet empty()}
        {#if q || category || owner !== undefined}
          <Empty title="No memory matches">Try other words, or take away a filter.</Empty>
        {:else}
          <Empty title="Nothing is remembered yet" icon={Brain}>
            Ask an agent to remember something. What it keeps with <code>memory_store</code> shows here.
          </Empty>
        {/if}
      {/snippet}
    </Entries>
  {/key}
</Page>

<style>
  select {
    max-width: 220px;
  }
</style>
