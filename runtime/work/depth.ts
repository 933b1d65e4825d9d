import type { Limits } from '../config/schema.ts';
import { Refusal } from '../lib/refusal.ts';
import type { Work } from '../tree/work.ts';

/** The number of agents and workflows above a new child of `parent`. Throws if it exceeds `max_depth`. */
export function resolveDepth(parent: Work | null, { max_depth }: Limits): number {
  const ancestor = parent?.getLineage().find((work) => work.is('agent') || work.is('workflow'));
  const depth = ancestor ? ancestor.record.spec.depth + 1 : 0;
  if (depth <= max_depth) return depth;
  throw new Refusal(
    'limit',
    `Agents and workflows may be nested ${max_depth} deep (limits.max_depth), and this one would be deeper.`,
  );
}
