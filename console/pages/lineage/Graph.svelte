<script lang="ts">
  import '@xyflow/svelte/dist/style.css';
  import { Background, Controls, Position, SvelteFlow } from '@xyflow/svelte';
  import type { WorkNode } from '../../data/forest.ts';
  import { live } from '../../data/live.svelte.ts';
  import { route } from '../../shell/route.svelte.ts';
  import { formatCount } from '../../ui/format.ts';
  import Notice from '../../ui/Notice.svelte';
  import type { TreeState } from './tree-state.svelte.ts';
  import AutoFit from './AutoFit.svelte';
  import GraphNode from './GraphNode.svelte';
  import { computeLevels, limitLines } from './outline.ts';

  let { root, treeState }: { root: WorkNode; treeState: TreeState } = $props();

  const MAX_NODES = 200;
  const NODE_SIZE = { width: 220, height: 58 };
  const NODE_SPACING = { x: NODE_SIZE.width + 44, y: NODE_SIZE.height + 14 };
  // Nodes are recreated on each change. Without explicit handles, their edges would vanish until measured.
  const HANDLES = [
    { type: 'target' as const, position: Position.Left, x: 0, y: NODE_SIZE.height / 2 },
    { type: 'source' as const, position: Position.Right, x: NODE_SIZE.width, y: NODE_SIZE.height / 2 },
  ];

  let width = $state(0);
  let hasUserMoved = $state(false);

  const expandedLines = $derived(
    treeState.getLines([root], { expandRoots: true }).filter((line) => line.kind === 'item'),
  );
  const lines = $derived(limitLines(expandedLines, MAX_NODES, live.forest.get(route.id ?? '')));
  const drawnNodes = $derived(new Set(lines.map(({ node }) => node)));
  /** Serialized, so the edges are recomputed only when the structure changes. */
  const structure = $derived(
    JSON.stringify(lines.map(({ row, depth }) => [row.id, depth > 0 ? row.parent : null])),
  );
  const links = $derived(JSON.parse(structure) as [id: string, parent: string | null][]);

  const levels = $derived(computeLevels(lines));
  const nodes = $derived(
    lines.map((line) => ({
      id: line.key,
      type: 'item',
      position: { x: line.depth * NODE_SPACING.x, y: (levels.get(line.node) ?? 0) * NODE_SPACING.y },
      data: { line, hiddenCount: line.node.children.all.filter((child) => !drawnNodes.has(child)).length },
      ...NODE_SIZE,
      measured: NODE_SIZE,
      handles: HANDLES,
    })),
  );
  const edges = $derived(
    links.flatMap(([id, parent]) => (parent ? [{ id, source: parent, target: id }] : [])),
  );

  $effect(() => {
    if (route.id) treeState.expanded.set(route.id, true);
  });
  $effect(() => {
    for (const { node, isExpanded } of lines) if (isExpanded) treeState.prefetchChildren(node);
  });
</script>

{#if expandedLines.length > MAX_NODES}
  <Notice banner>
    This draws {MAX_NODES} of {formatCount(expandedLines.length)} items, those nearest the job first. The tree has
    them all.
  </Notice>
{/if}
<div bind:clientWidth={width} class="graph" role="group" aria-label="Graph of {root.row.id}">
  <SvelteFlow
    {nodes}
    {edges}
    nodeTypes={{ item: GraphNode }}
    minZoom={0.04}
    onlyRenderVisibleElements
    onmove={(event) => (hasUserMoved ||= Boolean(event))}
    nodesDraggable={false}
    nodesConnectable={false}
    nodesFocusable={false}
    edgesFocusable={false}
    elementsSelectable={false}
  >
    <Background />
    <Controls showLock={false} onclick={() => (hasUserMoved = true)} />
    <AutoFit layoutKey="{width} {structure}" {hasUserMoved} />
  </SvelteFlow>
</div>

<style>
  .graph {
    flex: 1;
    min-height: 0;
    --xy-background-color: var(--sunken);
    --xy-background-pattern-color: var(--line-strong);
    --xy-edge-stroke: var(--muted);
    --xy-controls-button-background-color: var(--raised);
    --xy-controls-button-border-color: var(--line);
    --xy-attribution-background-color: var(--sunken);
  }

  .graph :global(.svelte-flow) {
    color-scheme: inherit;
  }

  .graph :global(.svelte-flow__attribution a) {
    color: var(--muted);
  }
</style>
