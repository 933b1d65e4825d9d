<script lang="ts">
  import type { Snippet } from 'svelte';

  interface Props {
    title: string;
    /** Secondary text beside the title, such as a count. */
    summary?: string | undefined;
    /** The parent page, shown as a breadcrumb. */
    parent?: { title: string; href: string } | undefined;
    actions?: Snippet;
    /** Filters and tabs, in a bar that does not scroll. */
    toolbar?: Snippet;
    children: Snippet;
  }

  let { title, summary, parent, actions, toolbar, children }: Props = $props();
</script>

<svelte:head><title>{title} · Troupe</title></svelte:head>

<header class="inline">
  {#if parent}<a class="muted" href={parent.href}>{parent.title}</a><span class="muted">/</span>{/if}
  <h1 class="truncate">{title}</h1>
  <div class="summary muted"><p class="truncate">{summary}</p></div>
  {@render actions?.()}
</header>
{#if toolbar}<div class="toolbar inline wrap">{@render toolbar()}</div>{/if}
<div class="body">{@render children()}</div>

<style>
  header,
  .toolbar {
    flex: none;
    min-height: 46px;
    padding: 8px var(--gutter);
    border-bottom: 1px solid var(--line);
  }

  h1 {
    font-size: 14px;
  }

  .summary {
    flex: 1 1 0;
    margin-left: 4px;
    container-type: inline-size;
  }

  /* Hides the summary when it would be truncated to a few characters. */
  @container (width < 80px) {
    .summary p {
      display: none;
    }
  }

  .body {
    position: relative;
    display: flex;
    flex: 1;
    flex-direction: column;
    min-height: 0;
    overflow: auto;
  }
</style>
