<script lang="ts">
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import { formatDuration, escapeControls, humanize } from '../../ui/format.ts';
  import ApproveDialog from '../ApproveDialog.svelte';
  import CallDetails from './CallDetails.svelte';
  import type { ToolCallEntry } from './entries.ts';

  let { entry }: { entry: ToolCallEntry } = $props();
  const { tool, call, approval, result } = $derived(entry);
  const pendingApprovalId = $derived(approval && !approval.decision && !result ? approval.id : undefined);
  let isOpen = $state(false);
</script>

<div class="call">
  <details bind:open={isOpen}>
    <summary>
      <span class="inline">
        <strong class="mono">{escapeControls(tool)}</strong>
        <span class="mono muted grow truncate">
          {escapeControls(call?.payload.path ?? call?.payload.argsPreview ?? '')}
        </span>
        {#if approval?.decision}<Badge>{humanize(approval.decision)}</Badge>{/if}
        {#if result}
          <Badge bare tone={result.payload.isError ? 'failed' : 'succeeded'}>
            {result.payload.isError ? 'Error' : call ? formatDuration(result.ts - call.ts) : 'Done'}
          </Badge>
        {:else}
          <Badge bare tone={pendingApprovalId ? 'parked' : 'running'}>
            {pendingApprovalId ? 'Needs approval' : 'Running'}
          </Badge>
        {/if}
      </span>
      {#if result?.payload.summary && !isOpen}<span class="result mono">
          {escapeControls(result.payload.summary)}
        </span>{/if}
    </summary>
    {#if isOpen}<CallDetails {entry} />{/if}
  </details>
  {#if pendingApprovalId}
    <div class="approval">
      <Button
        variant="primary"
        needs="operate"
        onclick={() => openDialog(ApproveDialog, { id: pendingApprovalId })}
      >
        Review
      </Button>
    </div>
  {/if}
</div>

<style>
  .call {
    margin-top: -6px;
    border: 1px solid var(--line);
    border-radius: var(--radius);
  }

  summary {
    display: block;
    padding: 5px 10px;
    cursor: pointer;
  }

  summary:hover {
    background: var(--sunken);
  }

  .result {
    display: -webkit-box;
    margin-top: 2px;
    overflow: hidden;
    white-space: pre-wrap;
    overflow-wrap: anywhere;
    -webkit-box-orient: vertical;
    -webkit-line-clamp: 2;
    line-clamp: 2;
  }

  .approval {
    padding: 2px 10px 8px;
  }
</style>
