import { createHash } from 'node:crypto';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../context.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { IdempotencyEntry } from '../../tree/tables/idempotency.ts';
import type { Work } from '../../tree/work.ts';
import type { Caller } from '../../tree/caller.ts';
import { findRecord } from './address.ts';

/** A request that repeats an earlier `key` and `request` returns the work that the first one started. */
export interface IdempotencyKey {
  key: string;
  /** The value that is hashed to detect reuse of `key` for a different request. */
  request: unknown;
}

const SHUTDOWN_MESSAGE = 'Troupe is shutting down. Send the request again once it is back.';

export const isAccepting = ({ store, drain }: OperationContext): boolean =>
  store.writeError === null && !drain.isDraining;

export function assertAccepting({ store, drain }: OperationContext): void {
  if (drain.isDraining) throw new Refusal('unavailable', SHUTDOWN_MESSAGE);
  if (store.writeError !== null) throw store.createUnavailableError();
}

export function assertOpen({ isClosing }: OperationContext): void {
  if (isClosing) throw new Refusal('unavailable', SHUTDOWN_MESSAGE);
}

/**
 * Wraps every route, MCP tool and library method. Stopped actors ignore events, so an `operation` that
 * finishes after the drain may have had no effect, and is refused instead of acknowledged.
 */
export async function runWhileOpen<Result>(
  runtime: OperationContext,
  operation: () => Result | Promise<Result>,
): Promise<Result> {
  assertOpen(runtime);
  try {
    const result = await operation();
    assertOpen(runtime);
    return result;
  } catch (error) {
    // An `unavailable` refusal already describes the request's outcome, such as the id of a stored job.
    if (!(error instanceof Refusal && error.kind === 'unavailable')) assertOpen(runtime);
    throw error;
  }
}

/** Returns the stored form of `idempotencyKey`, and its entry if it was used. Refuses a different request. */
export function lookUpKey(
  runtime: OperationContext,
  caller: Caller,
  idempotencyKey: IdempotencyKey,
): { key: string; fingerprint: string; existing: IdempotencyEntry | undefined } {
  const key = `${caller.owner ?? ''}\n${idempotencyKey.key}`;
  const fingerprint = createHash('sha256').update(JSON.stringify(idempotencyKey.request)).digest('base64');
  const existing = runtime.idempotencyKeys.get(key);
  if (existing && existing.fingerprint !== fingerprint)
    throw new Refusal('conflict', 'This idempotency key was used for a different request. Use a new key.');
  return { key, fingerprint, existing };
}

/** The error for a request whose effect cannot be undone, when its commit failed. A later commit stores it. */
export function createUnstoredError({ store }: OperationContext, { ref }: WorkRecord): Refusal {
  const advice =
    'This request took effect and is not stored yet: check what became of it before you repeat it.';
  return new Refusal('unavailable', `${store.createUnavailableError().message} ${advice}`, { id: ref });
}

/**
 * Calls `startWork`, and resolves only after the new item is committed. With `isShared`, `startWork` returns
 * the item of an earlier request, which a failed commit must not cancel.
 */
export async function acceptWork(
  runtime: OperationContext,
  caller: Caller,
  idempotencyKey: IdempotencyKey | undefined,
  startWork: () => Work,
  { isShared = false } = {},
): Promise<WorkRecord> {
  const { store, idempotencyKeys: keys } = runtime;
  const {
    key,
    fingerprint = '',
    existing,
  } = idempotencyKey ? lookUpKey(runtime, caller, idempotencyKey) : {};
  if (existing) {
    if (!(await store.tryCommit())) throw store.createUnavailableError();
    const record = findRecord(runtime, existing.work);
    if (record) return record;
    throw new Refusal(
      'conflict',
      `This idempotency key started w${existing.work}, which has ended and been archived.`,
    );
  }

  assertAccepting(runtime);
  const work = startWork();
  if (key) keys.put(key, { fingerprint, work: work.id });
  if (await store.tryCommit()) return work.record;

  // Work that has already ended, such as a queued delivery, cannot be undone.
  if (!work.isLive) throw createUnstoredError(runtime, work.record);
  // It has had no effect yet, since effects wait for the commit too.
  if (key) keys.delete(key);
  if (!isShared) work.cancel('It could not be stored, so it was not accepted.');
  throw store.createUnavailableError();
}

/** Resolves when the item has ended and its outcome is committed. Aborting does not cancel the item. */
export async function waitForStoredOutcome(
  runtime: OperationContext,
  record: WorkRecord,
  getSignal: () => AbortSignal,
): Promise<WorkRecord> {
  const work = runtime.tree.get(record.id);
  if (work?.isLive) await work.waitForEnd(getSignal());
  if (!(await runtime.store.tryCommit())) await runtime.store.committed(getSignal());
  return work?.record ?? record;
}
