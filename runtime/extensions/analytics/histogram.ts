/** Bounds the relative error of a percentile at 4.5%. */
const BUCKETS_PER_DOUBLING = 8;

/** A logarithmic histogram of durations. Bucket bounds are fixed, so merging loses no precision. */
export class Histogram {
  readonly #counts: (number | undefined)[] = [];

  record(ms: number): void {
    this.#add(Math.round(Math.log2(Math.max(ms, 1)) * BUCKETS_PER_DOUBLING), 1);
  }

  /** Returns the non-empty buckets as a flat list of `bucket, count` pairs. */
  serialize(): number[] {
    const serialized: number[] = [];
    this.#counts.forEach((count = 0, bucket) => serialized.push(bucket, count));
    return serialized;
  }

  merge(serialized: readonly number[]): void {
    for (let index = 0; index < serialized.length; index += 2)
      this.#add(serialized[index] ?? 0, serialized[index + 1] ?? 0);
  }

  /** Returns the nearest-rank percentile in milliseconds, or null if the histogram is empty. */
  getPercentile(rank: number): number | null {
    const total = this.#counts.reduce((sum: number, count = 0) => sum + count, 0);
    if (total === 0) return null;
    let remaining = Math.ceil((total * rank) / 100);
    const bucket = this.#counts.findIndex((count = 0) => (remaining -= count) <= 0);
    return Math.round(2 ** (bucket / BUCKETS_PER_DOUBLING));
  }

  #add(bucket: number, count: number): void {
    this.#counts[bucket] = (this.#counts[bucket] ?? 0) + count;
  }
}
