<script lang="ts">
  import { href } from '../shell/route.svelte.ts';
  import { getDisplayName } from './display.ts';

  /** A link to a work item. `url` defaults to the lineage page. */
  let { id, name, url }: { id: string; name?: string | undefined; url?: string } = $props();
</script>

<a href={url ?? href('lineage', id)} title={name}>
  <span class={{ 'id muted': name }}>{id}</span>{#if name}<span class="name">
      {getDisplayName({ name })}
    </span>{/if}
</a>

<style>
  .id {
    display: inline-block;
    min-width: 38px;
    padding-right: 8px;
    font-variant-numeric: tabular-nums;
  }

  .name {
    color: var(--text);
    font-weight: 500;
  }
</style>
