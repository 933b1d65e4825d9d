<script lang="ts">
  import type { Snippet } from 'svelte';
  import { type Tone, TONE_ICONS } from './tones.ts';

  interface Props {
    tone?: Tone;
    /** Spans the full width of its container. */
    banner?: boolean;
    children: Snippet;
    action?: Snippet;
  }

  let { tone = 'accent', banner = false, children, action }: Props = $props();
  const Icon = $derived(TONE_ICONS[tone]);
</script>

<div
  class={['notice inline', { banner }]}
  style:--tone="var(--{tone})"
  role={tone === 'failed' ? 'alert' : 'status'}
>
  <Icon color="var(--tone)" />
  <div class="grow">{@render children()}</div>
  {@render action?.()}
</div>

<style>
  .notice {
    flex: none;
    gap: 10px;
    padding: 8px 12px;
    border: 1px solid color-mix(in srgb, var(--tone) 22%, var(--surface));
    border-radius: var(--radius);
    background: color-mix(in srgb, var(--tone) 7%, var(--surface));
    overflow-wrap: anywhere;
  }

  .banner {
    padding-inline: var(--gutter);
    border-width: 0 0 1px;
    border-radius: 0;
  }
</style>
