import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Caller } from '../../tree/caller.ts';
import { resolveRecord } from '../../operations/commands/address.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../../operations/context.ts';
import { toHeadline } from '../../lib/text.ts';
import { type PlanDefinition, isPlan, type PlanRecord } from './record.ts';

export function locatePlan(runtime: OperationContext, caller: Caller, address: string): PlanRecord {
  const record = resolveRecord(runtime, caller, address);
  if (!isPlan(record)) throw new Refusal('unknown', `${toHeadline(address)} is not a plan.`);
  return record;
}

export function getDefinition({ tree, store }: OperationContext, { id }: { id: number }): PlanDefinition {
  const inTree = tree.get(id);
  if (inTree?.is('plan')) return inTree.definition;
  const row = store.prepare<{ definition: string }>('SELECT definition FROM plans WHERE id = ?').get(id);
  if (!row) throw new Refusal('unknown', `The plan w${id} has been archived.`);
  return JSON.parse(row.definition) as PlanDefinition;
}

/** The sequence number of the last committed event. */
export const getLastStoredSeq = ({ store }: OperationContext): number =>
  store.prepare<{ seq: number | null }>('SELECT max(seq) AS seq FROM events').get()?.seq ?? 0;

export const getDefaultArtifactsRoot = ({ dataDir }: OperationContext): string => join(dataDir, 'artifacts');

/** Deletes the definitions and artifacts of the plans among `items`. Keeps files under a custom root. */
export function deletePlans(runtime: OperationContext, items: readonly number[]): void {
  const statement = runtime.store.prepare<{ id: number }>(
    'DELETE FROM plans WHERE id IN (SELECT value FROM json_each(?)) RETURNING id',
  );
  for (const { id } of statement.all(JSON.stringify(items))) {
    const batchId = runtime.records.get(id)?.ref;
    for (const directory of batchId ? [join('runtime', batchId), join('mailbox', batchId)] : []) {
      rm(join(getDefaultArtifactsRoot(runtime), directory), { recursive: true, force: true }).catch(
        (error: unknown) =>
          runtime.logger.error({ err: error, work: id }, "cannot remove an archived plan's files"),
      );
    }
  }
}
