<script lang="ts">
  import { untrack } from 'svelte';
  import { Resource } from '../../data/resource.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import { confirm } from '../../ui/dialogs.svelte.ts';
  import { pluralize } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Notice from '../../ui/Notice.svelte';
  import Page from '../../ui/Page.svelte';
  import { toast } from '../../ui/toasts.svelte.ts';
  import Diff from './Diff.svelte';
  import { draft } from './draft.svelte.ts';
  import Editor from './Editor.svelte';

  const VALIDATION_DEBOUNCE_MS = 250;

  const fileResource = new Resource(() => untrack(() => draft.refresh()));
  let editor = $state<Editor>();
  /** The diff under review. `save()` sends exactly this `text`. */
  let review = $state.raw<{ before: string; text: string; version: string }>();

  const problems = $derived(draft.validation?.problems ?? []);
  const warnings = $derived(draft.validation?.warnings ?? []);
  const restartKeys = $derived(draft.validation?.needs_restart ?? []);

  $effect(() => {
    if (draft.text === draft.file?.text) return;
    // Errors are ignored: `App` reports a lost connection, and `beginReview()` validates again.
    const timer = setTimeout(() => draft.validate().catch(() => {}), VALIDATION_DEBOUNCE_MS);
    return () => clearTimeout(timer);
  });

  async function beginReview() {
    const { text, file } = draft;
    if (!file || !draft.isDirty) return;
    const [problem] = (await draft.validate()).problems;
    if (problem) editor?.goToLine(problem.line ?? 1);
    else if (text === draft.text) review = { before: file.text, text, version: file.version };
  }

  async function save() {
    if (review && (await draft.save(review))) toast('Saved. New jobs begin with this config.');
    review = undefined;
  }

  async function reload() {
    await draft.reload();
    toast('Applied. New jobs begin with this config.');
  }

  function reviewOnShortcut(event: KeyboardEvent) {
    if (event.key !== 's' || !(event.metaKey || event.ctrlKey)) return;
    event.preventDefault();
    document.getElementById('review')?.click();
  }

  const confirmDiscard = () =>
    confirm({
      title: 'Discard your changes?',
      text: 'The editor goes back to the file as it is on disk.',
      submit: 'Discard',
      onsubmit: () => draft.discard(),
    });
</script>

<svelte:window onkeydown={reviewOnShortcut} onfocus={() => review || fileResource.reload()} />

<Page title="Configuration" summary={draft.file?.path}>
  {#snippet actions()}
    {#if review}
      <Button onclick={() => (review = undefined)}>Keep editing</Button>
      <Button variant="primary" onclick={save}>Save and apply</Button>
    {:else if draft.file}
      {#if draft.isDirty}<Button onclick={confirmDiscard}>Discard</Button>{/if}
      <Button id="review" variant="primary" disabled={!draft.isDirty} onclick={beginReview}>
        Review changes
      </Button>
    {/if}
  {/snippet}
  <Loaded from={fileResource}>
    {#if draft.conflictCount !== undefined && draft.isDirty}
      <Notice tone="parked" banner>
        The file was changed elsewhere, and your edits are not saved yet. They have been carried over to it.
        {#if draft.conflictCount > 0}
          In {pluralize(draft.conflictCount, 'place')} both changed the same lines, and yours were kept: the review
          shows what they replace.
        {/if}
      </Notice>
    {/if}
    {#if !draft.file?.exists && draft.file?.problems.length}
      <Notice tone="failed" banner>
        This file was deleted. The daemon is still using its last config, and loses it when it stops. Restore
        the file, or save a new one.
      </Notice>
    {:else if !draft.file?.exists}
      <Notice banner>This file does not exist yet, so the defaults are in use. Saving creates it.</Notice>
    {:else if !draft.file.applied && draft.file.problems.length > 0}
      <Notice tone="parked" banner>
        The file on disk is not valid. The daemon is still using the last good config.
      </Notice>
    {:else if !draft.file.applied}
      <Notice tone="parked" banner>
        The file on disk has edits that the daemon is not using yet.
        {#snippet action()}<Button onclick={reload}>Apply them</Button>{/snippet}
      </Notice>
    {/if}
    {#if warnings.length > 0}
      <Notice tone="parked" banner>
        <div class="warnings">
          {#each warnings as warning (warning)}<p>{warning}</p>{/each}
        </div>
      </Notice>
    {/if}
    {#if restartKeys.length > 0}
      <Notice banner>Only a restart puts these into effect: <code>{restartKeys.join(', ')}</code></Notice>
    {/if}

    {#if review}<div class="pane">
        <Diff before={review.before} after={review.text} label="Changes" />
      </div>{/if}
    <div class="pane" hidden={!!review}><Editor bind:this={editor} bind:text={draft.text} {problems} /></div>

    <footer aria-label="Problems" role="status">
      {#each problems as { line, message }, index (index)}
        <button type="button" class="inline" onclick={() => editor?.goToLine(line ?? 1)}>
          <Badge bare tone="failed">{line === null ? 'File' : `Line ${line}`}</Badge><span>{message}</span>
        </button>
      {:else}
        <p class="inline muted">
          {#if warnings.length > 0}<Badge bare tone="parked">
              {pluralize(warnings.length, 'broken reference')}
            </Badge>
          {:else if draft.validation}<Badge bare tone="succeeded">Valid</Badge>{/if}
          A saved config applies to new jobs. Running work keeps the one that it began with.
        </p>
      {/each}
    </footer>
  </Loaded>
</Page>

<style>
  .pane {
    flex: 1;
    min-height: 0;
    overflow: hidden;
  }

  .pane > :global(div) {
    height: 100%;
  }

  .warnings {
    max-height: 20dvh;
    overflow: auto;
  }

  footer {
    flex: none;
    max-height: 30%;
    padding: 6px 0;
    overflow: auto;
    border-top: 1px solid var(--line);
  }

  footer > * {
    width: 100%;
    padding: 3px var(--gutter);
    border: 0;
    background: none;
    text-align: left;
    overflow-wrap: anywhere;
  }

  footer button:hover {
    background: var(--hover);
    cursor: pointer;
  }
</style>
