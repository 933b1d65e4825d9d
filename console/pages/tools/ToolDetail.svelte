<script lang="ts">
  import type { ToolView } from '../../../runtime/operations/queries/tools.ts';
  import Empty from '../../ui/Empty.svelte';
  import Facts from '../../ui/Facts.svelte';

  let { tool }: { tool: ToolView | undefined } = $props();
</script>

{#if tool}
  <p>{tool.description}</p>
  <Facts
    facts={{
      From: tool.server ? `The MCP server ${tool.server}` : 'Built in',
      Approval: tool.needs_approval ? 'Every call asks, unless the agent says "auto"' : 'None',
      'Given to': tool.opt_in && 'Only agents whose tools name it',
    }}
  />
  <h2>Arguments</h2>
  <pre>{JSON.stringify(tool.inputSchema, null, 2)}</pre>
{:else}
  <Empty title="There is no such tool">If an MCP server has it, check that the server is connected.</Empty>
{/if}

<style>
  p {
    max-width: 90ch;
    white-space: pre-wrap;
    overflow-wrap: anywhere;
  }
</style>
