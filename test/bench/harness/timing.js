import { setTimeout as sleep } from 'node:timers/promises';

/** By nearest rank. */
export const percentile = (values, rank) =>
  values.toSorted((a, b) => a - b)[Math.ceil((values.length * rank) / 100) - 1];

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Returns the duration of `work` in milliseconds, and its value. */
export async function measureCall(work) {
  const start = performance.now();
  const value = await work();
  return { ms: performance.now() - start, value };
}

export const measureMs = async (work) => (await measureCall(work)).ms;

/**
 * Runs each side once to warm up, then `rounds` times, and returns each side's samples. The order reverses
 * every round, so that machine drift or one side's background work biases no side.
 */
export async function sampleAlternately(rounds, sides) {
  const order = Object.keys(sides).filter((name) => sides[name]);
  const samples = Object.fromEntries(order.map((name) => [name, []]));
  for (let round = 0; round <= rounds; round++) {
    for (const name of order) {
      const sample = await sides[name]();
      if (round > 0) samples[name].push(sample);
    }
    order.reverse();
  }
  return samples;
}

/** Polls `find` until it returns a truthy value, and returns that value. */
export async function waitUntil(description, find, intervalMs = 10) {
  const deadline = performance.now() + 120_000;
  while (performance.now() < deadline) {
    const found = await find();
    if (found) return found;
    await sleep(intervalMs);
  }
  throw new Error(`Timed out after 120 s waiting for ${description}.`);
}

/** A measurement is valid only if all of its work was done. */
export function assertCount(description, actual, expected) {
  if (actual !== expected) throw new Error(`Expected ${expected} ${description}, and found ${actual}.`);
}
