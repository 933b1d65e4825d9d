<script lang="ts">
  import type { Component, Snippet } from 'svelte';

  interface Props {
    title: string;
    icon?: Component;
    /** A hint about the user's next step. */
    children?: Snippet;
    action?: Snippet;
  }

  let { title, icon: Icon, children, action }: Props = $props();
</script>

<div class="empty">
  {#if Icon}<span class="icon muted"><Icon /></span>{/if}
  <strong>{title}</strong>
  <p class="muted">{@render children?.()}</p>
  {#if action}<div class="action inline">{@render action()}</div>{/if}
</div>

<style>
  .empty {
    display: flex;
    flex: 1;
    flex-direction: column;
    align-items: center;
    justify-content: center;
    gap: 4px;
    padding: 32px var(--gutter);
    text-align: center;
  }

  .icon {
    display: flex;
    margin-bottom: 10px;
    padding: 11px;
    border: 1px solid var(--line);
    border-radius: 10px;
    background: var(--sunken);
  }

  .icon :global(svg) {
    width: 20px;
    height: 20px;
  }

  p {
    max-width: 380px;
    overflow-wrap: anywhere;
  }

  .action {
    margin-top: 12px;
  }
</style>
