import { Histogram } from './histogram.ts';

/** Counts are serialized in this order, so a new measure must be appended. */
const MEASURES = [
  'succeeded',
  'failed',
  'cancelled',
  'calls',
  'unpricedCalls',
  'estimatedCalls',
  'inputTokens',
  'outputTokens',
  'cacheReadTokens',
  'cacheWriteTokens',
  'usd',
  'estimatedUsd',
  'retries',
  /** The number of samples that were deleted when their runs were archived. */
  'archived',
] as const;

type MeasureCounts = Record<(typeof MEASURES)[number], number>;
const ZERO_COUNTS = Object.fromEntries(MEASURES.map((measure) => [measure, 0])) as MeasureCounts;

export type SerializedAggregate = [
  counts: number[],
  latency: number[],
  tools: [name: string, calls: number, errors: number][],
  minWorkId: number,
  maxWorkId: number,
];

/** Sums over a set of runs. The aggregate of a period or group is the merge of its parts. */
export class Aggregate {
  readonly counts = { ...ZERO_COUNTS };
  /** Covers only the runs that succeeded. */
  readonly latency = new Histogram();
  readonly tools = new Map<string, { calls: number; errors: number }>();
  /** The bounds of the work ids of the counted runs. */
  minWorkId = Number.MAX_SAFE_INTEGER;
  maxWorkId = 0;

  includeWorkIds(minWorkId: number, maxWorkId = minWorkId): void {
    this.minWorkId = Math.min(this.minWorkId, minWorkId);
    this.maxWorkId = Math.max(this.maxWorkId, maxWorkId);
  }

  countTool(name: string, calls: number, errors: number): void {
    const tool = this.tools.getOrInsert(name, { calls: 0, errors: 0 });
    tool.calls += calls;
    tool.errors += errors;
  }

  serialize(): SerializedAggregate {
    return [
      MEASURES.map((measure) => this.counts[measure]),
      this.latency.serialize(),
      Array.from(this.tools, ([name, { calls, errors }]) => [name, calls, errors]),
      this.minWorkId,
      this.maxWorkId,
    ];
  }

  merge([counts, latency, tools, minWorkId, maxWorkId]: SerializedAggregate): this {
    MEASURES.forEach((measure, index) => (this.counts[measure] += counts[index] ?? 0));
    this.latency.merge(latency);
    for (const tool of tools) this.countTool(...tool);
    this.includeWorkIds(minWorkId, maxWorkId);
    return this;
  }
}
