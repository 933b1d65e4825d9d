<script lang="ts">
  import Search from '@lucide/svelte/icons/search';
  import { route } from '../shell/route.svelte.ts';

  /** A search box bound to the query parameter `q`. The `/` key focuses it. */
  let { label }: { label: string } = $props();
  let input: HTMLInputElement | undefined = $state();

  let debounceTimer: ReturnType<typeof setTimeout> | undefined;
  const query = $derived(route.query.q ?? '');

  function scheduleSearch() {
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(() => route.set({ q: input?.value }), 150);
  }
  $effect(() => () => clearTimeout(debounceTimer));

  function focusOnSlash(event: KeyboardEvent) {
    const isTyping =
      event.target instanceof Element && event.target.closest('input, textarea, [contenteditable]');
    if (event.key !== '/' || isTyping) return;
    event.preventDefault();
    input?.focus();
  }
</script>

<svelte:window onkeydown={focusOnSlash} />

<div class="inline muted">
  <Search />
  <input
    bind:this={input}
    value={query}
    oninput={scheduleSearch}
    type="search"
    maxlength="200"
    aria-label={label}
    placeholder={label}
  />
</div>

<style>
  div {
    position: relative;
    flex: 1 1 140px;
    max-width: 280px;
  }

  div :global(svg) {
    position: absolute;
    left: 8px;
  }

  @media (width < 760px) {
    :global(.wrap) > div {
      flex-basis: 100%;
      max-width: none;
    }
  }

  div input {
    width: 100%;
    padding-left: 29px;
    color: var(--text);
  }
</style>
