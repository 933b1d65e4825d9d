<script lang="ts">
  import type { Snippet } from 'svelte';
  import { formatClockTime } from '../../ui/format.ts';

  interface Props {
    author: string;
    /** Selects the style. `'agent'` has no border or background. */
    variant?: 'agent' | 'prompt' | 'steer';
    at?: number;
    aside?: Snippet;
    children: Snippet;
  }

  let { author, variant = 'agent', at, aside, children }: Props = $props();
</script>

<article class={['stack', variant]}>
  <div class="inline small">
    <strong>{author}</strong>
    <span class="inline grow muted">{@render aside?.()}</span>
    {#if at}<time class="muted">{formatClockTime(at)}</time>{/if}
  </div>
  {@render children()}
</article>

<style>
  article {
    gap: 3px;
  }

  .prompt,
  .steer {
    padding: 8px 11px 9px;
    border-radius: 8px;
    background: var(--hover);
  }

  .steer {
    background: var(--selected);
  }
</style>
