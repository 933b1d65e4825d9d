<script lang="ts">
  import Button from './Button.svelte';
  import { formatCount, escapeControls } from './format.ts';
  import { renderMarkdown } from './markdown.ts';

  /** Renders untrusted text of any length. It is parsed only if `as` is `'markdown'`. */
  let { text, as = 'plain' }: { text: string; as?: 'plain' | 'markdown' | 'code' } = $props();

  /** Longer text is paginated and not parsed, so rendering it cannot block the main thread. */
  const PART_LENGTH = 20_000;

  let partIndex = $state(0);
  const partCount = $derived(Math.ceil(text.length / PART_LENGTH));
  const start = $derived(Math.min(partIndex, partCount - 1) * PART_LENGTH);
  const partText = $derived(escapeControls(text.slice(start, start + PART_LENGTH)));

  function render(element: HTMLElement) {
    try {
      element.replaceChildren(renderMarkdown(partText));
    } catch {
      // Thousands of nested quotes overflow the parser's stack.
      element.textContent = partText;
    }
  }
</script>

{#if as === 'code'}
  <pre>{partText}</pre>
{:else if as === 'markdown' && partCount <= 1}
  <div class="markdown" {@attach render}></div>
{:else}
  <div class="plain">{partText}</div>
{/if}
{#if partCount > 1}
  <div class="inline small muted">
    <Button variant="ghost" disabled={partIndex === 0} onclick={() => partIndex--}>Previous part</Button>
    Part {formatCount(partIndex + 1)} of {formatCount(partCount)}
    <Button variant="ghost" disabled={partIndex >= partCount - 1} onclick={() => partIndex++}>
      Next part
    </Button>
  </div>
{/if}

<style>
  .plain,
  .markdown {
    min-width: 0;
    overflow-wrap: anywhere;
  }

  .plain {
    white-space: pre-wrap;
  }

  .markdown :global {
    > * + * {
      margin-top: 8px;
    }

    :is(ul, ol) {
      margin-bottom: 0;
      padding-left: 20px;
    }

    :not(pre) > code {
      padding: 1px 4px;
      border-radius: 4px;
      background: var(--hover);
    }

    blockquote {
      margin: 8px 0 0;
      padding-left: 10px;
      border-left: 2px solid var(--line-strong);
      color: var(--muted);
    }

    a[href] {
      text-decoration: underline;
    }

    table {
      border-collapse: collapse;
    }

    :is(th, td) {
      padding: 3px 8px;
      border: 1px solid var(--line);
      text-align: left;
    }
  }
</style>
