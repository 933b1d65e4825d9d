import type { WorkNode } from '../../data/forest.ts';
import { getRoot } from './outline.ts';

const MAX_INTERVALS = 5;
const UNITS = [
  { unit: 'ms', ms: 1, steps: [1, 2, 5, 10, 20, 50, 100, 200] },
  { unit: 's', ms: 1000, steps: [0.5, 1, 2, 5, 10, 15, 30] },
  { unit: 'm', ms: 60_000, steps: [1, 2, 5, 10, 15, 30] },
  { unit: 'h', ms: 3_600_000, steps: [1, 2, 3, 6, 12] },
  { unit: 'd', ms: 86_400_000, steps: [1, 2, 5, 10, 30, 100, 365] },
];
const STEPS = UNITS.flatMap(({ unit, ms, steps }) => steps.map((size) => ({ size, unit, ms: size * ms })));

/** The time span of the job that contains `node`. */
export function getJobSpan(node: WorkNode, now: number): { start: number; length: number } {
  const { row, liveCount, activeAt } = getRoot(node);
  const start = row.started_at_unix_ms;
  return { start, length: Math.max(1, (liveCount > 0 ? Math.max(now, activeAt) : activeAt) - start) };
}

/** Round axis ticks for a span of `length` milliseconds. `position` is a fraction from 0 to 1. */
export function getAxisTicks(length: number): { position: number; label: string }[] {
  const step = STEPS.find(({ ms }) => length <= ms * MAX_INTERVALS);
  if (!step) return [];
  return Array.from({ length: Math.ceil(length / step.ms) }, (_, index) => ({
    position: (index * step.ms) / length,
    label: index === 0 ? '0' : `${index * step.size}${step.unit}`,
  }));
}
