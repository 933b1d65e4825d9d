<script lang="ts">
  import { route } from '../../shell/route.svelte.ts';
  import Session from './Session.svelte';
  import SessionList from './SessionList.svelte';
</script>

{#if route.id}
  {#key route.id}<Session id={route.id} />{/key}
{:else}
  <SessionList />
{/if}
