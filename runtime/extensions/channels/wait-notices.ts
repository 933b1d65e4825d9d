import type { StoredEvent } from '../../tree/tables/event-log.ts';
import type { Work } from '../../tree/work.ts';

/** Returns the message for the sender if an event of this `type` parks `work` until an operator acts. */
export function getWaitNotice(type: StoredEvent['type'], work: Work): string | undefined {
  if (type === 'approval_requested') return 'This waits for an operator to approve a step. /stop ends it.';
  if (type === 'budget_exhausted' && work.is('agent') && work.rules.onBudget === 'park')
    return 'This ran out of budget, and waits for an operator to add more. /stop ends it.';
  return undefined;
}
