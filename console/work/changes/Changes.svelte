<script lang="ts">
  import FileDiffIcon from '@lucide/svelte/icons/file-diff';
  import Undo2 from '@lucide/svelte/icons/undo-2';
  import { me } from '../../data/me.svelte.ts';
  import { Listing } from '../../data/resource.svelte.ts';
  import { route } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import Loaded from '../../ui/Loaded.svelte';
  import Notice from '../../ui/Notice.svelte';
  import FileChange from './FileChange.svelte';
  import UndoDialog from './UndoDialog.svelte';

  let { id, isLive }: { id: string; isLive: boolean } = $props();

  const REFRESH_INTERVAL_MS = 3000;
  const DIFF_ROUTE = 'GET /api/runtime/tasks/:id/diff';
  const settings = { refresh: () => isLive && Math.floor(Date.now() / REFRESH_INTERVAL_MS) };

  // The whole diff is needed only for its list of steps.
  const overview = new Listing(DIFF_ROUTE, () => ({ id, query: { limit: 1 } }), settings);
  const steps = $derived(overview.value?.steps.filter((step) => step.id !== id) ?? []);
  const selectedId = $derived(steps.find((step) => step.id === route.query.step)?.id ?? id);
  const diff = new Listing(DIFF_ROUTE, () => ({ id: selectedId }), settings);
  const canUndo = $derived(me.can('act') && !(isLive && selectedId === id));

  const reload = () => Promise.all([overview.reload(), diff.reload()]);
</script>

<div class="changes stack">
  {#if steps.length > 0 || diff.value?.total}
    <div class="inline">
      <select
        class="grow"
        aria-label="Step"
        value={selectedId}
        onchange={({ currentTarget: { value } }) => route.set({ step: value === id ? undefined : value })}
      >
        <option value={id}>All steps</option>
        {#each steps as step, index (index)}
          <option value={step.id}>{step.id} {step.name}{step.state === 'undone' ? ' (undone)' : ''}</option>
        {/each}
      </select>
      {#if canUndo && diff.value?.total}
        {const fileCount = $derived(diff.value.total)}
        <Button
          icon={Undo2}
          onclick={() => openDialog(UndoDialog, { id: selectedId, fileCount, onundo: reload })}
        >
          Undo
        </Button>
      {/if}
    </div>
  {/if}
  <Loaded from={diff}>
    {#snippet children({ files, warnings })}
      {const showsWorkspace = $derived(new Set(files.map(({ workspace }) => workspace)).size > 1)}
      {#each warnings as warning (warning)}<Notice tone="parked">{warning}</Notice>{/each}
      {#each files as file, index (index)}
        <FileChange {file} {showsWorkspace} />
      {:else}
        <Empty title="No changes are recorded" icon={FileDiffIcon}>
          Files that commands and file tools change appear here, until they are undone.
        </Empty>
      {/each}
    {/snippet}
  </Loaded>
</div>

<style>
  .changes {
    flex: 1;
    gap: 10px;
    min-height: 0;
    padding: 12px 16px;
    overflow: auto;
  }

  select {
    min-width: 0;
    text-overflow: ellipsis;
  }
</style>
