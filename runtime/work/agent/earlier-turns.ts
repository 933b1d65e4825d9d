import type { AgentBase } from './types.ts';
import type { AgentRecord } from './record.ts';

/** Yields the records of the other turns in an agent's conversation, newest first. */
export function* listEarlierTurns({ runtime, record }: AgentBase): Generator<AgentRecord> {
  const { thread } = record.spec;
  if (thread === undefined) return;
  const seen = new Set([record.id]);
  for (const { work } of runtime.messages.selectWhere('thread = ? ORDER BY id DESC', thread)) {
    if (seen.has(work)) continue;
    seen.add(work);
    const turn = runtime.records.get(work);
    if (turn) yield turn as AgentRecord;
  }
}
