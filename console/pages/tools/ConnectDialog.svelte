<script lang="ts">
  import Dialog from '../../ui/Dialog.svelte';

  let { onclose }: { onclose: () => void } = $props();

  const url = `${location.origin}/mcp`;
  const troupe = { type: 'http', url, headers: { Authorization: 'Bearer <token>' } };
</script>

<Dialog title="Connect an MCP client" {onclose}>
  <p>
    An MCP client can start, follow, steer and kill work at <code>{url}</code>, over Streamable HTTP. Many
    take this form:
  </p>
  <pre>{JSON.stringify({ mcpServers: { troupe } }, null, 2)}</pre>
  <p class="muted">
    Make a token with <code>troupe token</code>. A client token reaches only the work that it starts, and a
    viewer token only reads.
  </p>
</Dialog>
