<script lang="ts">
  import ChevronRight from '@lucide/svelte/icons/chevron-right';
  import Hourglass from '@lucide/svelte/icons/hourglass';
  import { now } from '../../data/clock.ts';
  import { isLive } from '../../data/forest.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import { formatCost, formatDuration, formatPercent } from '../../ui/format.ts';
  import Actions from '../../work/Actions.svelte';
  import ApproveDialog from '../../work/ApproveDialog.svelte';
  import {
    isAwaitingApproval,
    getElapsedMs,
    isSilent,
    describeKind,
    getDisplayName,
  } from '../../work/display.ts';
  import State from '../../work/State.svelte';
  import type { TreeState } from './tree-state.svelte.ts';
  import MemberCounts from './MemberCounts.svelte';
  import type { ItemLine } from './outline.ts';
  import Timeline from './Timeline.svelte';

  interface Props {
    line: ItemLine;
    treeState: TreeState;
    isSelected: boolean;
    onselect: () => void;
  }

  let { line, treeState, isSelected, onselect }: Props = $props();
  const { row, node, depth, canExpand, isExpanded } = $derived(line);
  const kind = $derived(describeKind(row));
  const elapsedMs = $derived(getElapsedMs(row, now));
  const idleMs = $derived(now() - line.node.activeAt);
  const isFlagged = $derived(isSilent(row, line.node.activeAt, now()));
  let isHovered = $state(false);

  // The delay avoids a request for each line that is only scrolled past.
  $effect(() => {
    if (!isExpanded) return;
    const timer = setTimeout((target) => treeState.prefetchChildren(target), 80, node);
    return () => clearTimeout(timer);
  });

  function handleClick({ target }: MouseEvent) {
    if (!(target instanceof Element && target.closest('button, a'))) onselect();
  }
</script>

<!-- `Tree` handles the keyboard events of all its lines. -->
<!-- svelte-ignore a11y_click_events_have_key_events, a11y_interactive_supports_focus -->
<div
  id="line-{row.id}"
  class={['line item', { root: depth === 0, ended: !isLive(row) }]}
  role="treeitem"
  aria-level={depth + 1}
  aria-selected={isSelected}
  aria-expanded={canExpand ? isExpanded : undefined}
  style:--depth={depth}
  onclick={handleClick}
  onpointerenter={({ pointerType }) => (isHovered = pointerType === 'mouse')}
  onpointerleave={() => (isHovered = false)}
>
  <div class="name inline">
    <span class="indent"></span>
    <span class="toggle">
      {#if canExpand}
        <button
          type="button"
          tabindex="-1"
          aria-label="{isExpanded ? 'Fold' : 'Unfold'} {row.id}"
          onclick={() => treeState.expanded.set(row.id, !isExpanded)}
        >
          <ChevronRight />
        </button>
      {/if}
    </span>
    <span class="kind muted" title={kind.label}><kind.icon /></span>
    <span class={['title truncate', { mono: row.kind === 'process' }]} title={row.name}>
      {getDisplayName(row)}
    </span>
    <span class="small muted">{row.id}</span>
    {#if row.attempt > 1}<Badge>Attempt {row.attempt}</Badge>{/if}
    {#if row.members}<span class="members inline"><MemberCounts {node} /></span>{/if}
    {#if isAwaitingApproval(row)}
      <Button variant="primary" needs="operate" onclick={() => openDialog(ApproveDialog, { id: row.id })}>
        Review
      </Button>
    {/if}
    {#if row.waits_for}<span class="small muted truncate">Waits for {row.waits_for}</span>{/if}
    {#if isFlagged}<span class="silent inline small">
        <Hourglass />Silent for {formatDuration(idleMs)}
      </span>{/if}
  </div>
  <div class="state"><State {row} bare /></div>
  <div class="figure elapsed">{formatDuration(elapsedMs)}</div>
  <div class="figure quiet">{isLive(row) && idleMs >= 1000 ? formatDuration(idleMs) : ''}</div>
  <div class="figure cost">{row.tokens > 0 || row.cost_usd ? formatCost(row.cost_usd) : ''}</div>
  <div class="figure context">{row.context_pct ? formatPercent(row.context_pct) : ''}</div>
  <div class="figure pid">{row.pid ?? ''}</div>
  <Timeline {line} />
  {#if isHovered && !isAwaitingApproval(row)}<div class="actions"><Actions {row} compact /></div>{/if}
</div>

<style>
  .item {
    position: relative;
    background: var(--surface);
    cursor: default;
  }

  .root {
    box-shadow: inset 0 1px var(--line);
  }

  .item:hover {
    background: var(--sunken);
  }

  .item[aria-selected='true'] {
    background: var(--selected);
  }

  .name {
    gap: 6px;
    height: 100%;
    overflow: hidden;
    white-space: nowrap;
  }

  .name > :global(.button) {
    height: 22px;
  }

  .title {
    min-width: 36px;
  }

  .root .title {
    font-weight: 550;
  }

  .ended:not(.root) .title {
    color: var(--muted);
  }

  .toggle,
  .kind,
  .toggle button {
    display: flex;
    flex: none;
  }

  .toggle {
    width: 16px;
    height: 100%;
    margin-left: -6px;
  }

  .toggle button {
    align-items: center;
    margin-inline: -4px;
    padding: 0 4px;
    border: 0;
    background: none;
    color: var(--muted);
    cursor: pointer;
  }

  [aria-expanded='true'] .toggle :global(svg) {
    rotate: 90deg;
  }

  .members {
    flex: none;
    gap: 3px;
  }

  .members :global(.badge) {
    gap: 3px;
    padding-inline: 4px 6px;
  }

  .silent {
    flex: none;
    gap: 3px;
    color: var(--parked);
  }

  .actions {
    position: absolute;
    inset: 1px 0 0 auto;
    display: flex;
    align-items: center;
    padding-inline: 8px 12px;
    background: inherit;
  }

  .actions:not(:has(:global(button))) {
    display: none;
  }
</style>
