<script lang="ts">
  import X from '@lucide/svelte/icons/x';
  import { route } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import Page from '../../ui/Page.svelte';
  import Segments from '../../ui/Segments.svelte';
  import Report from './Report.svelte';
  import Runs from './Runs.svelte';
  import { FILTERS, formatPeriod, RANGES, getReportHref } from './selection.ts';

  const isRunsView = $derived(route.id === 'runs');
  const activeFilters = $derived(
    Object.entries({ ...FILTERS, tool: 'Tool', at: 'Period' }).flatMap(([name, label]) => {
      const value = route.query[name];
      return value
        ? { name, text: `${label}: ${name === 'at' ? formatPeriod(Number(value) || 0) : value}` }
        : [];
    }),
  );
</script>

<Page
  title={isRunsView ? 'Runs' : 'Analytics'}
  parent={isRunsView ? { title: 'Analytics', href: getReportHref() } : undefined}
>
  {#snippet toolbar()}
    <Segments
      label="Range"
      options={RANGES}
      value={route.query.range ?? '24h'}
      onchange={(range) => route.set({ range, at: undefined })}
    />
    {#each activeFilters as { name, text } (name)}
      <Button icon={X} title="Remove this filter" onclick={() => route.set({ [name]: undefined })}>
        {text}
      </Button>
    {/each}
  {/snippet}
  {#if isRunsView}<Runs />{:else}<Report />{/if}
</Page>
