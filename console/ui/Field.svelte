<script lang="ts">
  import type { Snippet } from 'svelte';

  /** `children` is one native input, select or textarea. */
  let { label, hint, children }: { label: string; hint?: string | undefined; children: Snippet } = $props();
</script>

<div class="field">
  <label><span>{label}</span>{@render children()}</label>
  {#if hint}<p class="small muted">{hint}</p>{/if}
</div>

<style>
  .field,
  label {
    display: flex;
    flex-direction: column;
    gap: 5px;
    min-width: 0;
  }

  span {
    font-weight: 500;
  }

  label:has(:global([type='checkbox'])) {
    flex-direction: row-reverse;
    align-items: center;
    justify-content: start;
  }
</style>
