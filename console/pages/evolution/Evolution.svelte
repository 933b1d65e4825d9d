<script lang="ts">
  import { me } from '../../data/me.svelte.ts';
  import { route } from '../../shell/route.svelte.ts';
  import Comparison from './Comparison.svelte';
  import Dashboard from './Dashboard.svelte';

  const agent = $derived(route.id ?? me.defaultAgent);
  const comparison = $derived(route.query.comparison);
</script>

{#if comparison}<Comparison id={comparison} {agent} />{:else}<Dashboard {agent} />{/if}
