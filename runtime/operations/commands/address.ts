import { Refusal } from '../../lib/refusal.ts';
import type { WorkContext } from '../../work/types.ts';
import { parseRowId } from '../../store/ids.ts';
import { toHeadline } from '../../lib/text.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { Work } from '../../tree/work.ts';
import { type Caller, canSee } from '../../tree/caller.ts';

/** Returns the current record: from the actor while the item is in the tree, otherwise from the store. */
export const findRecord = ({ tree, records }: WorkContext, id: number): WorkRecord | undefined =>
  tree.get(id)?.syncRecord() ?? records.get(id);

const WORK_NUMBER_PATTERN = /^w?(\d{1,15})$/i;

/** Extracts the work id from an address, without checking that the item exists. */
export const parseAddress = (address: string): number =>
  Number(WORK_NUMBER_PATTERN.exec(address)?.[1] ?? parseRowId(address.toLowerCase()));

/** `address` is `w42`, `42`, a run id or a batch id. An item hidden from `caller` is reported unknown. */
export function resolveRecord(
  runtime: WorkContext,
  caller: Caller,
  address: string,
  record = findRecord(runtime, parseAddress(address)),
): WorkRecord {
  const matchesAddress = WORK_NUMBER_PATTERN.test(address) || record?.ref === address.toLowerCase();
  if (record && matchesAddress && canSee(caller, record)) return record;
  throw new Refusal(
    'unknown',
    `There is no work item "${toHeadline(address)}". An address is a w number, a run id or a batch id.`,
  );
}

/** Returns the item at `address`. Throws unless it or one of its descendants is live. */
export function resolveWork(runtime: WorkContext, caller: Caller, address: string): Work {
  const { id, state } = resolveRecord(runtime, caller, address);
  const work = runtime.tree.get(id);
  if (!work) throw new Refusal('unknown', `Nothing is live at ${address}: it has already ended (${state}).`);
  return work;
}

/** Lists the parentless items that are visible to `caller`. */
export const listRoots = (runtime: WorkContext, caller: Caller): Work[] =>
  runtime.tree
    .listAll()
    .filter((work) => !work.parent && canSee(caller, work.record))
    .toArray();
