import { Graph, layout, type Point } from '@dagrejs/dagre';

export interface GraphTask {
  id: string;
  depends_on: readonly string[];
}

export const NODE_SIZE = { width: 176, height: 48 };

/** Up to `maxCount` tasks, found by breadth-first search from `focus` and returned in plan order. */
export function findNearbyTasks<Task extends GraphTask>(
  tasks: readonly Task[],
  focus: string,
  maxCount: number,
): readonly Task[] {
  if (tasks.length <= maxCount) return tasks;
  const neighbors = new Map(tasks.map(({ id, depends_on }) => [id, [...depends_on]]));
  for (const { id, depends_on } of tasks)
    for (const dependency of depends_on) neighbors.get(dependency)?.push(id);
  const visited = new Set([focus]);
  for (const id of visited)
    for (const next of neighbors.get(id) ?? []) if (visited.size < maxCount) visited.add(next);
  return tasks.filter(({ id }) => visited.has(id));
}

/** The transitive reduction of the dependencies among `tasks`. */
export function reduceDependencies(tasks: readonly GraphTask[]): [dependency: string, dependent: string][] {
  const ids = new Set(tasks.map(({ id }) => id));
  const dependencies = new Map(
    tasks.map(({ id, depends_on }) => [id, depends_on.filter((dependency) => ids.has(dependency))]),
  );
  return [...dependencies].flatMap(([id, direct]) => {
    const implied = new Set(direct.flatMap((dependency) => dependencies.get(dependency) ?? []));
    for (const dependency of implied)
      for (const next of dependencies.get(dependency) ?? []) implied.add(next);
    return direct
      .filter((dependency) => !implied.has(dependency))
      .map((dependency): [string, string] => [dependency, id]);
  });
}

/** An SVG path of Bézier curves that is horizontal at each point. */
const buildCurve = (points: Point[]): string =>
  points
    .map(({ x, y }, index) => {
      const from = points[index - 1];
      return from ? `C${(from.x + x) / 2},${from.y} ${(from.x + x) / 2},${y} ${x},${y}` : `M${x},${y}`;
    })
    .join(' ');

/** A left-to-right layout. */
export function layOutTasks(tasks: readonly GraphTask[]) {
  const graph = new Graph().setGraph({ rankdir: 'LR', nodesep: 10, edgesep: 8, ranksep: 52 });
  // Dagre stacks siblings in reverse insertion order.
  const links = reduceDependencies(tasks).reverse();
  for (const { id } of tasks) graph.setNode(`task ${id}`, { ...NODE_SIZE });
  for (const [from, to] of links) graph.setEdge(`task ${from}`, `task ${to}`, {});
  layout(graph);

  const getCenter = (id: string) => graph.node(`task ${id}`) as Point;
  const getSidePoint = ({ x, y }: Point, side: number) => ({ x: x + (side * NODE_SIZE.width) / 2, y });
  const edges = links.map(([from, to]) => {
    const { points } = graph.edge(`task ${from}`, `task ${to}`) as { points: Point[] };
    // Every second point is a gap in a column of tasks, which the edge crosses horizontally.
    const gaps = points.slice(1, -1).filter((_, index) => index % 2 === 1);
    const crossings = gaps.flatMap((gap) => [getSidePoint(gap, -1), getSidePoint(gap, 1)]);
    return {
      from,
      to,
      path: buildCurve([getSidePoint(getCenter(from), 1), ...crossings, getSidePoint(getCenter(to), -1)]),
    };
  });
  const { width, height } = graph.graph() as { width: number; height: number };
  return { width, height, getCenter, edges };
}
