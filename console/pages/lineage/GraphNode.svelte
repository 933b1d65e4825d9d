<script lang="ts">
  import { Handle, type Node, type NodeProps, Position } from '@xyflow/svelte';
  import { now } from '../../data/clock.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import { formatCost, formatCount, formatDuration, pluralize } from '../../ui/format.ts';
  import { getElapsedMs, describeKind, getDisplayName, getStateBadge } from '../../work/display.ts';
  import State from '../../work/State.svelte';
  import MemberCounts from './MemberCounts.svelte';
  import type { ItemLine } from './outline.ts';

  let { data }: NodeProps<Node<{ line: ItemLine; hiddenCount: number }>> = $props();
  const { row, node } = $derived(data.line);
  const kind = $derived(describeKind(row));
</script>

<Handle type="target" position={Position.Left} style="visibility: hidden" />
<a
  href={href('lineage', row.id, route.query)}
  aria-current={row.id === route.id}
  draggable="false"
  style:--tone="var(--{getStateBadge(row).tone})"
>
  <span class="inline">
    <kind.icon /><strong class="grow truncate">{getDisplayName(row)}</strong><span class="small muted">
      {row.id}
    </span>
  </span>
  <span class="figures inline wrap small muted">
    {#if row.members}
      <MemberCounts {node} />
    {:else}
      <State {row} bare />
      <span class="grow"></span>
      {formatDuration(getElapsedMs(row, now))}{row.tokens > 0 ? ` · ${formatCost(row.cost_usd)}` : ''}
    {/if}
  </span>
  {#if data.hiddenCount > 0}
    <span class="hidden-count small muted" title="{pluralize(data.hiddenCount, 'item')} below it, not drawn">
      +{formatCount(data.hiddenCount)}
    </span>
  {/if}
</a>
<Handle type="source" position={Position.Right} style="visibility: hidden" />

<style>
  a {
    position: relative;
    container-type: inline-size;
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 3px;
    min-height: 100%;
    padding: 7px 10px;
    border: 1px solid var(--line-strong);
    border-left: 3px solid var(--tone);
    border-radius: 7px;
    background: var(--raised);
    color: var(--text);
    text-decoration: none;
    pointer-events: all;
  }

  [aria-current='true'] {
    outline: 2px solid var(--accent);
    outline-offset: 1px;
  }

  strong {
    font-weight: 500;
  }

  .hidden-count {
    position: absolute;
    top: calc(50% - 10px);
    left: calc(100% - 6px);
    padding: 0 4px;
    border: 1px solid var(--line-strong);
    border-radius: 9px;
    background: var(--raised);
  }

  .figures {
    gap: 4px;
  }
</style>
