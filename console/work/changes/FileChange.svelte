<script lang="ts">
  import type { Reply } from '../../data/api.ts';
  import { escapeControls } from '../../ui/format.ts';

  type FileDiff = Reply<'GET /api/runtime/tasks/:id/diff'>['files'][number];

  let { file, showsWorkspace }: { file: FileDiff; showsWorkspace: boolean } = $props();

  /** A longer patch starts collapsed. */
  const MAX_OPEN_LINES = 400;
  const LINE_CLASSES: Record<string, string> = { '+': 'added', '-': 'deleted', '@': 'muted', '\\': 'muted' };

  const { patch, old_mode, new_mode } = $derived(file);
  const lines = $derived(patch.split('\n').slice(0, -1));
  let isOpen = $derived(lines.length <= MAX_OPEN_LINES);
</script>

<details bind:open={isOpen}>
  <summary>
    <code>{showsWorkspace ? `${file.workspace}/` : ''}{escapeControls(file.path)}</code>
    <span class="small muted">{file.status}</span>
    {#if patch}<span class="small muted">+{file.additions} −{file.deletions}</span>{/if}
  </summary>
  {#if file.shared}<p class="small muted">Other work, or a person, may have made this change.</p>{/if}
  {#if old_mode && new_mode && old_mode !== new_mode}
    <p class="small muted">Mode {old_mode} → {new_mode}</p>
  {/if}
  {#if file.omitted}<p class="small muted">Not shown. {file.omitted}</p>{/if}
  {#if isOpen}
    {#each lines as line, index (index)}
      <div class={['line', LINE_CLASSES[line.charAt(0)]]}>{escapeControls(line.replace(/\r$/, ''))}</div>
    {/each}
  {/if}
</details>

<style>
  details {
    flex: none;
    overflow: hidden;
    border: 1px solid var(--line);
    border-radius: var(--radius);
  }

  summary,
  p {
    padding: 6px 10px;
    overflow-wrap: anywhere;
  }

  summary {
    background: var(--sunken);
    cursor: pointer;
  }

  summary span {
    margin-left: 6px;
  }

  .line {
    padding: 0 10px;
    font: var(--small) / 1.6 var(--mono);
    white-space: pre-wrap;
    overflow-wrap: anywhere;
  }

  .added {
    background: color-mix(in srgb, var(--succeeded) 12%, var(--surface));
  }

  .deleted {
    background: color-mix(in srgb, var(--failed) 12%, var(--surface));
  }
</style>
