<script lang="ts">
  import { route } from '../../shell/route.svelte.ts';
  import Plan from './Plan.svelte';
  import PlanList from './PlanList.svelte';
</script>

{#if route.id}
  {#key route.id}<Plan id={route.id} />{/key}
{:else}
  <PlanList />
{/if}
