import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { findNearbyTasks, reduceDependencies } from '../../../console/pages/plans/graph.ts';

const plans = fc
  .array(fc.array(fc.nat(), { maxLength: 4 }), { minLength: 1, maxLength: 30 })
  .map((dependencyLists) =>
    dependencyLists.map((indexes, n) => ({
      id: `${n}`,
      depends_on: n ? [...new Set(indexes.map((dependency) => `${dependency % n}`))] : [],
    })),
  );

test('the graph omits only transitive dependencies, and respects its task limit', async () => {
  const getAncestors = (links, id) => {
    const found = new Set([id]);
    for (const task of found)
      for (const [dependency, dependent] of links) if (dependent === task) found.add(dependency);
    return found;
  };
  await fc.assert(
    fc.property(plans, (tasks) => {
      const allEdges = tasks.flatMap(({ id, depends_on }) =>
        depends_on.map((dependency) => [dependency, id]),
      );
      const reducedEdges = reduceDependencies(tasks);
      for (const { id } of tasks) expect(getAncestors(reducedEdges, id)).toEqual(getAncestors(allEdges, id));
      const nearby = findNearbyTasks(tasks, tasks.at(-1).id, 5);
      expect(nearby).toContain(tasks.at(-1));
      expect(nearby.length).toBeLessThanOrEqual(5);
    }),
    { seed: 1 },
  );
});
