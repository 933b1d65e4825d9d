<script lang="ts">
  import './tree.css';
  import { VList } from 'virtua/svelte';
  import { me } from '../../data/me.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import { pluralize } from '../../ui/format.ts';
  import KillDialog from '../../work/KillDialog.svelte';
  import SteerDialog from '../../work/SteerDialog.svelte';
  import type { TreeState } from './tree-state.svelte.ts';
  import TreeItem from './TreeItem.svelte';
  import type { TreeLine } from './outline.ts';

  let { lines, treeState, hasHistory }: { lines: TreeLine[]; treeState: TreeState; hasHistory: boolean } =
    $props();

  let list: VList<TreeLine> | undefined = $state();
  const index = $derived(route.id === undefined ? -1 : lines.findIndex(({ key }) => key === route.id));
  const selected = $derived(lines[index]?.key);

  $effect(() => {
    // History can load after the selected item and push it out of view. Its lines render in the next frame.
    void hasHistory;
    if (!selected) return;
    const frame = requestAnimationFrame(() => list?.scrollToIndex(index, { align: 'nearest' }));
    return () => cancelAnimationFrame(frame);
  });

  function onkeydown(event: KeyboardEvent) {
    if (event.target !== event.currentTarget || event.metaKey || event.ctrlKey || event.altKey) return;
    const isItem = (line: TreeLine) => line.kind === 'item';
    const select = (line: TreeLine | undefined) => line && route.set({}, line.key);
    const line = lines[index];
    const item = line?.kind === 'item' ? line : undefined;
    const keyHandlers: Partial<Record<string, () => unknown>> = {
      ArrowDown: () => select(lines.slice(index + 1).find(isItem)),
      ArrowUp: () => select(lines.slice(0, Math.max(index, 0)).findLast(isItem)),
      Home: () => select(lines[0]),
      End: () => select(lines.findLast(isItem)),
      ArrowRight: () => item && treeState.expanded.set(item.key, true),
      ArrowLeft: () =>
        item?.isExpanded ? treeState.expanded.set(item.key, false) : route.set({}, item?.row.parent),
      s: () => item?.row.steerable && me.can('act') && openDialog(SteerDialog, { row: item.row }),
      x: () => item?.node.liveCount && me.can('act') && openDialog(KillDialog, { target: item.row }),
    };
    if (!keyHandlers[event.key]) return;
    event.preventDefault();
    keyHandlers[event.key]?.();
  }
</script>

<div class="tree">
  <div class="line heading small muted" aria-hidden="true">
    <span class="name">Name</span>
    <span class="state">State</span>
    <span class="figure elapsed">Elapsed</span>
    <span class="figure quiet" title="Since it, or anything below it, last did something">Quiet</span>
    <span class="figure cost" title="With everything below it">Cost</span>
    <span class="figure context">Context</span>
    <span class="figure pid">PID</span>
    <span class="timeline" title="Each job on its own scale">Timeline</span>
  </div>
  <VList
    bind:this={list}
    data={lines}
    getKey={({ key }) => key}
    itemSize={32}
    keepMounted={index < 0 ? [] : [index]}
    role="tree"
    aria-label="Lineage"
    aria-activedescendant={selected && `line-${selected}`}
    tabindex={0}
    style="flex: 1; height: auto; scrollbar-gutter: stable"
    {onkeydown}
  >
    {#snippet children(line)}
      {#if line.kind === 'item'}
        <TreeItem
          {line}
          {treeState}
          isSelected={line.key === selected}
          onselect={() => route.go(href('lineage', line.key, route.query))}
        />
      {:else}
        <div
          class="line"
          role="treeitem"
          aria-level={line.depth + 1}
          aria-selected="false"
          style:--depth={line.depth}
        >
          <span class="indent"></span>
          {#if line.kind === 'calls'}
            <Button variant="ghost" onclick={() => treeState.expanded.set(line.key, true)}>
              Show {pluralize(line.hiddenCount, 'earlier call')}
            </Button>
          {:else}
            <Button variant="ghost" onclick={() => treeState.loadChildren(line.node)}>
              Load more ended work
            </Button>
          {/if}
        </div>
      {/if}
    {/snippet}
  </VList>
</div>

<style>
  .tree {
    display: flex;
    flex: 1;
    flex-direction: column;
    min-height: 0;
  }

  .heading {
    z-index: 1;
    flex: none;
    margin-bottom: -1px;
    overflow: hidden;
    border-bottom: 1px solid var(--line);
    font-weight: 500;
    scrollbar-gutter: stable;
  }

  .heading .name {
    padding-left: 4px;
  }

  /* If a line is selected, the focus ring is on that line. */
  .tree :global([aria-activedescendant]:focus-visible) {
    outline: none;
  }

  .tree :global([role='tree']:focus-visible [aria-selected='true']) {
    outline: 2px solid var(--accent);
    outline-offset: -2px;
  }
</style>
