<script lang="ts">
  import type { Snippet } from 'svelte';
  import { type Tone, TONE_ICONS } from './tones.ts';

  interface Props {
    /** Without a tone, the badge is gray and has no icon. */
    tone?: Tone;
    /** Omits the background, for dense lists. */
    bare?: boolean;
    title?: string;
    /** The text, as an alternative to `children`. */
    label?: string;
    children?: Snippet;
  }

  let { tone, bare = false, title, label, children }: Props = $props();

  const Icon = $derived(tone && TONE_ICONS[tone]);
</script>

<span class={['badge', { bare }]} {title} style:color="var(--{tone ?? 'muted'})">
  {#if Icon}<Icon />{/if}{label}{@render children?.()}
</span>

<style>
  .badge {
    position: relative;
    display: inline-flex;
    flex: none;
    align-items: center;
    gap: 5px;
    height: 20px;
    padding: 0 7px;
    border-radius: 10px;
    background: color-mix(in srgb, currentColor 9%, var(--surface));
    font-size: var(--small);
    font-weight: 500;
    vertical-align: middle;
    white-space: nowrap;
  }

  .bare {
    padding: 0;
    background: none;
  }

  .badge :global(svg) {
    width: 13px;
    height: 13px;
    stroke-width: 2.2;
  }
</style>
