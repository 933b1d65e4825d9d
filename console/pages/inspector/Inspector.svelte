<script lang="ts">
  import { route } from '../../shell/route.svelte.ts';
  import MachineBrowser from './MachineBrowser.svelte';
  import ActorLoader from './ActorLoader.svelte';
</script>

{#if route.id}
  {#key route.id}<ActorLoader id={route.id} />{/key}
{:else if route.query.actor}
  {#key route.query.actor}<ActorLoader id={route.query.actor} isService />{/key}
{:else}
  <MachineBrowser />
{/if}
