<script lang="ts">
  import { api } from '../../data/api.ts';
  import { me } from '../../data/me.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import AgentField from '../../work/AgentField.svelte';
  import WorkspaceFields from '../../work/WorkspaceFields.svelte';

  let { onclose }: { onclose: () => void } = $props();
  let agent = $state(me.defaultAgent);
  let location = $state({});

  async function onsubmit() {
    const { session_id } = await api.call('POST /api/sessions', { body: { agent, ...location } });
    route.go(href('sessions', session_id));
  }
</script>

<Dialog title="New session" submit="Start" {onsubmit} {onclose}>
  <AgentField bind:value={agent} />
  <WorkspaceFields bind:value={location} />
</Dialog>
