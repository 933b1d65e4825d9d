<script lang="ts">
  import { useActor } from '@xstate/svelte';
  import { connectionMachine, type StreamSource } from '../../data/connection.ts';

  /** Keeps `stream` connected while this component is mounted. */
  let { stream }: { stream: StreamSource } = $props();
  // svelte-ignore state_referenced_locally
  useActor(connectionMachine, { input: stream });
</script>
