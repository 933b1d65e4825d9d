import { isAgent, getThreadId } from '../../work/agent/record.ts';
import { type Caller, OPERATOR } from '../../tree/caller.ts';
import { resolveRecord, findRecord } from '../commands/address.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { ToolCallWork } from '../../work/tool-call.ts';

/** Returns the caller that started the job of `call`. */
export const getCaller = (call: ToolCallWork): Caller => call.root.record.caller ?? OPERATOR;

/**
 * An agent, and a workflow below it, can access the descendants of any turn of its conversation.
 * A direct call is limited only by its caller's role.
 */
export function canAccess({ host, runtime }: ToolCallWork, target: WorkRecord): boolean {
  const agent = host.getLineage().find((work) => work.is('agent'));
  if (!agent) return true;
  if (isAgent(target) && getThreadId(target) === agent.transcript.thread) return false;
  for (let id = target.parent; id !== null;) {
    const ancestor = findRecord(runtime, id);
    if (ancestor && isAgent(ancestor) && getThreadId(ancestor) === agent.transcript.thread) return true;
    id = ancestor?.parent ?? null;
  }
  return false;
}

/** Resolves `address` for a tool that acts on the item. Throws unless `canAccess` allows it. */
export async function resolveTarget(call: ToolCallWork, address: string): Promise<WorkRecord> {
  const { runtime, signal } = call;
  // An item that just ended is in neither the tree nor the store until the next commit.
  await runtime.store.committed(signal);
  const target = resolveRecord(runtime, getCaller(call), address);
  if (!canAccess(call, target)) {
    throw new Refusal(
      'forbidden',
      `${address} is not one of your descendants, and you can reach only those.`,
    );
  }
  return target;
}
