import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../context.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { Caller } from '../../tree/caller.ts';
import { resolveWork } from './address.ts';

/** Adds `usd` to the budget with the least remaining, of the item and its ancestors. Returns its owner. */
export function topUpBudget(
  runtime: OperationContext,
  caller: Caller,
  address: string,
  usd: number,
): WorkRecord {
  const getRemainingUsd = ({ budget, spend }: WorkRecord) => (budget?.usd ?? Infinity) - spend.usd;
  const [budgetOwner] = resolveWork(runtime, caller, address)
    .getLineage()
    .sort((a, b) => getRemainingUsd(a.record) - getRemainingUsd(b.record));
  if (!budgetOwner?.record.budget) throw new Refusal('conflict', `No budget covers ${address}.`);

  budgetOwner.record.budget = { ...budgetOwner.record.budget, usd: budgetOwner.record.budget.usd + usd };
  budgetOwner.log('budget_raised', { byUsd: usd, budgetUsd: budgetOwner.record.budget.usd });
  budgetOwner.markDirty();
  runtime.ledger.notifyTopUp();
  return budgetOwner.syncRecord();
}
