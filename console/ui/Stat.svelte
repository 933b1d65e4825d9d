<script lang="ts">
  import type { Tone } from './tones.ts';

  interface Props {
    label: string;
    value: string;
    note?: string | undefined;
    tone?: Tone | undefined;
    /** The URL of the list of the counted items. */
    href?: string;
  }

  let { label, value, note, tone, href }: Props = $props();
</script>

<svelte:element this={href ? 'a' : 'div'} class="stat" {href}>
  <span class="muted">{label}</span>
  <strong style:color={tone && `var(--${tone})`}>{value}</strong>
  <span class="small muted truncate">{note}</span>
</svelte:element>

<style>
  .stat {
    display: flex;
    flex: 1 1 150px;
    flex-direction: column;
    min-width: 0;
    padding: 12px 14px;
    border: 1px solid var(--line);
    border-radius: 8px;
    color: inherit;
    text-decoration: none;
  }

  .stat[href]:hover {
    background: var(--sunken);
  }

  strong {
    font-size: 24px;
    font-variant-numeric: tabular-nums;
    letter-spacing: -0.02em;
  }
</style>
