import { hash } from 'node:crypto';
import { z } from 'zod';
import { KeyedQueue } from './keyed-queue.ts';
import { Refusal } from './refusal.ts';

/* Optimistic concurrency: a read returns a `version`, and an update with a stale `version` is rejected. */

export const ExpectedVersion = z
  .string()
  .optional()
  .describe('The version that was read. If it is no longer current, nothing changes and the answer is 409.');

/** The version of a resource with these editable fields. */
export const computeVersion = (...fields: unknown[]): string =>
  hash('sha256', JSON.stringify(fields)).slice(0, 16);

/** Throws a conflict unless `expected` is `current`. An undefined `expected` is an unconditional change. */
export function assertVersion(subject: string, current: string, expected: string | undefined): void {
  if (expected === undefined || expected === current) return;
  throw new Refusal(
    'conflict',
    `${subject} has changed since it was read, and now has version ${current}, so nothing was changed. Open it again, and repeat the change.`,
  );
}

interface Precondition {
  /** Names the resource in the error, and identifies it among concurrent updates. */
  subject: string;
  expected: string | undefined;
  readVersion: () => string;
}

const updates = new KeyedQueue();

/**
 * Runs `update` if the resource has the expected version. Reads see only committed data, so
 * updates of one resource are serialised, each after the commit of the previous one.
 */
export function updateIfCurrent<Result>(
  store: { tryCommit(): Promise<boolean> },
  { subject, expected, readVersion }: Precondition,
  update: () => Result | Promise<Result>,
): Promise<Result> {
  return updates.enqueue(subject, async () => {
    await store.tryCommit();
    assertVersion(subject, readVersion(), expected);
    return update();
  });
}
