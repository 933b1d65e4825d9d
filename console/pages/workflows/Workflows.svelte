<script lang="ts">
  import { route } from '../../shell/route.svelte.ts';
  import Definition from './Definition.svelte';
  import DefinitionList from './DefinitionList.svelte';
  import Run from './Run.svelte';
</script>

{#if route.query.run}
  {#key route.query.run}<Run address={route.query.run} />{/key}
{:else if route.id}
  {#key route.id}<Definition name={route.id} />{/key}
{:else}
  <DefinitionList />
{/if}
