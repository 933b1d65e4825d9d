<script lang="ts">
  let { label, used, total, text }: { label: string; used: number; total: number; text: string } = $props();
</script>

<div class="meter">
  <span class="small muted">{label}</span>
  <span class="truncate">{text}</span>
  <span class="track"><i style:width="{Math.min(100, (100 * used) / total)}%"></i></span>
</div>

<style>
  .meter {
    display: grid;
    flex: 1;
    gap: 3px;
    min-width: 0;
  }

  .track {
    height: 4px;
    overflow: hidden;
    border-radius: 2px;
    background: color-mix(in srgb, var(--muted) 20%, transparent);
  }

  i {
    display: block;
    height: 100%;
    background: var(--accent);
  }
</style>
