/**
 * Sorts the nodes of `graph` after their dependencies, and finds cycles. Cycles that share a node are
 * reported as one, which keeps the time linear.
 */
export function sortTopologically(graph: ReadonlyMap<string, readonly string[]>): {
  order: string[];
  cycles: string[][];
} {
  const unmetCounts = new Map<string, number>();
  const dependents = new Map([...graph.keys()].map((node) => [node, [] as string[]]));
  for (const [node, dependencies] of graph) {
    const known = dependencies.filter((dependency) => graph.has(dependency));
    unmetCounts.set(node, known.length);
    for (const dependency of known) dependents.get(dependency)?.push(node);
  }
  const order = [...graph.keys()].filter((node) => unmetCounts.get(node) === 0);
  for (const node of order) {
    for (const dependent of dependents.get(node) ?? []) {
      const remaining = (unmetCounts.get(dependent) ?? 0) - 1;
      unmetCounts.set(dependent, remaining);
      if (remaining === 0) order.push(dependent);
    }
  }

  // Each unsorted node depends on another unsorted node, so every path reaches a visited one.
  const visited = new Set(order);
  const cycles: string[][] = [];
  for (const start of graph.keys()) {
    const path: string[] = [];
    let node: string | undefined = start;
    for (
      ;
      node !== undefined && !visited.has(node);
      node = graph.get(node)?.find((dependency) => unmetCounts.get(dependency))
    ) {
      visited.add(node);
      path.push(node);
    }
    if (node !== undefined && path.includes(node)) cycles.push([...path.slice(path.indexOf(node)), node]);
  }
  return { order, cycles };
}
