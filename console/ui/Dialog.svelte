<script lang="ts">
  import type { Snippet } from 'svelte';
  import { getErrorMessage } from '../data/api.ts';
  import Button from './Button.svelte';
  import Notice from './Notice.svelte';

  /** A modal form, open while it is mounted. */
  interface Props {
    title: string;
    /** The label of the submit button. Without it, the dialog has only a Close button. */
    submit?: string | undefined;
    danger?: boolean | undefined;
    /** Closes the dialog when it resolves, unless to `false`. A thrown error is shown in the dialog. */
    onsubmit?: () => unknown;
    onclose: () => void;
    children: Snippet;
  }

  let { title, submit, danger = false, onsubmit, onclose, children }: Props = $props();
  let dialog: HTMLDialogElement | undefined = $state();
  let error = $state<string>();
  let isBusy = $state(false);

  $effect(() => dialog?.showModal());

  async function handleSubmit(event: SubmitEvent) {
    event.preventDefault();
    // Enter also submits a form that has no submit button.
    if (isBusy || !submit) return;
    isBusy = true;
    error = undefined;
    try {
      if ((await onsubmit?.()) !== false) dialog?.close();
    } catch (thrown) {
      error = getErrorMessage(thrown);
    } finally {
      isBusy = false;
    }
  }

  function submitOnShortcut(event: KeyboardEvent) {
    if (event.key === 'Enter' && (event.metaKey || event.ctrlKey))
      dialog?.querySelector('form')?.requestSubmit();
  }
</script>

<dialog bind:this={dialog} aria-label={title} {onclose} onkeydown={submitOnShortcut}>
  <form class="stack" onsubmit={handleSubmit}>
    <h2>{title}</h2>
    {@render children()}
    {#if error}<Notice tone="failed">{error}</Notice>{/if}
    <div class="buttons inline">
      <Button onclick={() => dialog?.close()}>{submit ? 'Cancel' : 'Close'}</Button>
      {#if submit}
        <Button type="submit" variant={danger ? 'danger' : 'primary'} disabled={isBusy}>{submit}</Button>
      {/if}
    </div>
  </form>
</dialog>

<style>
  dialog {
    width: min(500px, 100vw - 24px);
    max-width: none;
    max-height: 80dvh;
    margin-top: 14dvh;
    padding: 20px;
    border: 0;
    border-radius: 12px;
    background: var(--raised);
    box-shadow: var(--shadow);
    color: inherit;
    text-align: left;
    white-space: normal;
    overflow-wrap: anywhere;
  }

  dialog::backdrop {
    background: #0c0d1059;
  }

  h2 {
    font-size: 15px;
  }

  .buttons {
    justify-content: end;
    margin-top: 4px;
  }
</style>
