<script lang="ts">
  import { api, ApiError, type Reply } from '../../data/api.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import { pluralize } from '../../ui/format.ts';
  import Notice from '../../ui/Notice.svelte';
  import { toast } from '../../ui/toasts.svelte.ts';

  type Conflicts = Reply<'POST /api/runtime/tasks/:id/undo'>['skipped'];

  interface Props {
    id: string;
    fileCount: number;
    onundo: () => unknown;
    onclose: () => void;
  }

  let { id, fileCount, onundo, onclose }: Props = $props();
  let conflicts = $state.raw<Conflicts>([]);

  async function onsubmit() {
    try {
      const body = { skip_conflicts: conflicts.length > 0 };
      const { restored, skipped } = await api.call('POST /api/runtime/tasks/:id/undo', { id, body });
      toast(
        `Restored ${pluralize(restored.length, 'file')}${skipped.length > 0 ? `, and skipped ${skipped.length}` : ''}.`,
      );
      return await onundo();
    } catch (error) {
      if (!(error instanceof ApiError && error.body.conflicts)) throw error;
      conflicts = error.body.conflicts as Conflicts;
      return false;
    }
  }
</script>

<Dialog
  title="Undo {id}"
  submit={conflicts.length > 0 ? 'Undo the other files' : 'Undo'}
  danger
  {onsubmit}
  {onclose}
>
  <p>
    Reverts {pluralize(fileCount, 'file change')} of {id} and everything below it, and deletes the files that they
    created. It cannot be redone.
  </p>
  {#if conflicts.length > 0}
    <Notice tone="failed">
      Nothing was undone, because these files cannot be restored:
      <ul>
        {#each conflicts as { path, reason }, index (index)}<li><code>{path}</code>: {reason}</li>{/each}
      </ul>
    </Notice>
  {/if}
</Dialog>
