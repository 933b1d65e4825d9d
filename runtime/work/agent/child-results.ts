import { createRef } from '../../store/ids.ts';
import type { InboxMessage } from '../../tree/tables/receipts.ts';
import { truncateWithNote, toHeadline } from '../../lib/text.ts';
import type { Work, WorkTypes } from '../../tree/work.ts';
import { countUnjoinedBatches, describeChanges, hasOutput } from './record.ts';

type Agent = WorkTypes['agent'];

const JOINED_MEMBER_REASON = "A join returns only a member's first answer. Its history has the later turns.";

const isFollowUp = (work: Work): work is Agent & { parent: Agent } =>
  work.is('agent') && work.record.spec.role === 'follow_up';

/**
 * Delivers the result of a sub-agent outside a batch, or of a background command, to its parent agent.
 * The message is stored in the commit that ends the child, so it is delivered exactly once despite a crash.
 */
export function deliverChildResult(child: Work, parent: Agent): void {
  if (isFollowUp(child)) {
    parent.record.progress.stepsWithFollowUps = child.loop.steps;
    parent.markDirty();
    // A follow-up's result goes to the recipient of the run's first answer, unless that was a join.
    const heading = `A follow-up turn of sub-agent ${parent.record.ref} ${describeOutcome(child)}`;
    const ancestor = parent.parent?.getLineage().find((work) => work.is('agent'));
    if (ancestor)
      enqueueResult(child, ancestor, heading, ancestor === parent.parent ? undefined : JOINED_MEMBER_REASON);
  } else if (child.is('agent')) {
    enqueueResult(
      child,
      parent,
      `Sub-agent ${child.record.ref} (${toHeadline(child.record.spec.task)}) ${describeOutcome(child)}`,
    );
  } else if (child.is('process') && !child.record.spec.isSetup && parent.isLive && !parent.isStopRequested) {
    enqueueResult(
      child,
      parent,
      `Background command w${child.id} (${child.record.name}) ${describeOutcome(child)}`,
    );
  }
}

function describeOutcome({ record }: Work): string {
  const { outcome } = record;
  const unjoinedCount = countUnjoinedBatches(record);
  if (outcome?.state === 'succeeded')
    return unjoinedCount ? `finished, without joining ${unjoinedCount} of its batches` : 'finished';
  return outcome?.state === 'cancelled' ? 'was killed' : `failed (${outcome?.exitClass})`;
}

function enqueueResult(child: Work, parent: Agent, heading: string, undeliveredReason?: string): void {
  const recipient = undeliveredReason ?? resolveRecipient(child, parent);
  const id = parent.runtime.tree.ids.next();
  const result = child.record.outcome?.text ?? '';
  const changes = describeChanges(child.record);
  const message: InboxMessage = {
    id,
    ref: createRef(id),
    target: typeof recipient === 'string' ? parent.id : recipient.id,
    owner: parent.record.owner,
    sender: `w${child.id}`,
    kind: 'result',
    mode: 'next',
    text: `${heading}${changes ? ` (${changes})` : ''}:\n${hasOutput(child.record) ? result : truncateWithNote(result, parent.resultLimit)}`,
  };
  if (typeof recipient === 'string') parent.inbox.markUndelivered(message, recipient);
  else recipient.inbox.add(message);
}

/** Returns the turn that will read the result, starting a follow-up if needed, or the reason why none can. */
function resolveRecipient(child: Work, parent: Agent): Agent | string {
  // All follow-ups are children of the first turn, so that a chain of them does not deepen the tree.
  const run = isFollowUp(parent) ? parent.parent : parent;
  if (parent.isStopRequested) return `w${parent.id} was stopped.`;
  if (parent.isLive) return parent;
  if (run.isStopRequested) return `w${run.id} was stopped.`;
  for (const turn of run.children) if (isFollowUp(turn) && turn.isLive && !turn.isStopRequested) return turn;
  if (child.record.outcome?.state === 'cancelled')
    return `w${parent.id} had ended, and a kill starts no follow-up turn.`;

  const steps = run.record.progress.stepsWithFollowUps ?? run.loop.steps;
  if (steps >= run.settings.config.limits.max_steps)
    return `w${run.id} has reached limits.max_steps after ${steps} steps.`;
  const { thread } = run.transcript;
  const record = run.runtime.tree.createRecord(run, {
    kind: 'agent',
    name: `follow-up of w${run.id}`,
    spec: { ...run.record.spec, role: 'follow_up' as const, task: '', thread, timeoutSeconds: undefined },
    // A result that arrives during a pause must not start new work.
    progress: {
      loop: { steps, pauseRequested: child.is('agent') && child.loop.pauseRequested },
    },
  });
  const turn = run.createFollowUp(record).spawn();
  turn.start();
  return turn;
}
