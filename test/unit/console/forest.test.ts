import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Forest, isLive } from '../../../console/data/forest.ts';

const MAX_ENDED_NODES = 3;
const flatten = (siblings) => siblings.all.flatMap((node) => [node, ...flatten(node.children)]);

test('the forest keeps every live row under its parent, and a bounded number of ended rows', async () => {
  const operations = fc.array(fc.tuple(fc.constantFrom('root', 'child', 'child', 'end', 'end'), fc.nat()), {
    size: 'large',
  });
  const property = fc.property(operations, (operations) => {
    const forest = new Forest(MAX_ENDED_NODES);
    const rows = [];
    for (const [operation, index] of operations) {
      const live = rows.filter(isLive);
      const target = operation === 'root' ? undefined : live[index % live.length];
      if (operation === 'end' && target) target.ended_at_unix_ms = 1;
      else rows.push({ id: `w${rows.length + 1}`, parent: target?.id, attempt: 1, active_at_unix_ms: 0 });
      forest.upsert({ ...(operation === 'end' && target ? target : rows.at(-1)) }, true);
      forest.prune();
    }

    const nodes = flatten(forest.roots);
    expect(new Set(nodes.map(({ row }) => row).filter(isLive))).toEqual(new Set(rows.filter(isLive)));
    expect(nodes.filter(({ liveCount }) => liveCount === 0).length).toBeLessThanOrEqual(MAX_ENDED_NODES);
    expect(forest.hasEvictedJobs).toBe(rows.some(({ id, parent }) => !parent && !forest.get(id)));
    for (const node of nodes) {
      expect(node.parent?.row.id).toBe(node.row.parent);
      expect(node.liveCount).toBe([node, ...flatten(node.children)].filter(({ row }) => isLive(row)).length);
      const evicted = rows.filter(({ id, parent }) => parent === node.row.id && !forest.get(id));
      for (const { id } of evicted)
        expect(Number(id.slice(1))).toBeGreaterThan(node.missingAfter ?? Infinity);
    }
  });
  await fc.assert(property, { seed: 4, numRuns: 40 });
});
