import { z } from 'zod';
import type { ExitClass } from '../../../machines/types.ts';
import type { Caller } from '../../tree/caller.ts';
import { findRecord } from '../commands/address.ts';
import type { OperationContext } from '../context.ts';
import type { CursorPage } from './page.ts';
import { Row } from './rows.ts';
import { searchWork, type WorkQuery } from './search.ts';

const AgentStatus = z.enum(['running', 'wrapping_up', 'exited', 'crashed', 'timed_out', 'killed']);
type AgentStatus = z.infer<typeof AgentStatus>;

/** An agent's row, extended with the agent's status. */
export const AgentView = Row.extend({
  status: AgentStatus,
  /** Its name within a plan, such as `AUTH-1-worker-2`. */
  agent_id: z.string().optional(),
  /** `TASK::repo`, for a task that has more than one segment. */
  segment_id: z.string().optional(),
  /** True if it resumed from its transcript after an interruption. */
  resumed: z.boolean(),
  /** True if it has ended. */
  historical: z.boolean(),
});
export type AgentView = z.infer<typeof AgentView>;

const STATUS_BY_EXIT_CLASS: Partial<Record<ExitClass, AgentStatus>> = {
  user_killed: 'killed',
  wall_clock_timeout: 'timed_out',
  stall_timeout: 'timed_out',
  spawn_failure: 'crashed',
  process_crash: 'crashed',
  session_vanished: 'crashed',
};

export function getAgentStatus({ exit_class, wrapping_up }: Row): AgentStatus {
  if (exit_class) return STATUS_BY_EXIT_CLASS[exit_class] ?? 'exited';
  return wrapping_up ? 'wrapping_up' : 'running';
}

function getPlanIds(runtime: OperationContext, row: Row): Pick<AgentView, 'agent_id' | 'segment_id'> {
  const record = row.batch_id === undefined ? undefined : findRecord(runtime, Number(row.id.slice(1)));
  return {
    agent_id: record?.attribution?.agentId,
    segment_id: record && runtime.hooks.getSegmentId?.(record),
  };
}

const toAgentView = (runtime: OperationContext, row: Row): AgentView => ({
  ...row,
  ...getPlanIds(runtime, row),
  status: getAgentStatus(row),
  resumed: row.attempt > 1,
  historical: row.ended_at_unix_ms !== undefined,
});

/** Newest first. */
export async function listAgents(
  runtime: OperationContext,
  caller: Caller,
  query: WorkQuery,
): Promise<CursorPage<AgentView>> {
  const { items, next } = await searchWork(runtime, caller, query, 'agent');
  return { items: items.map((row) => toAgentView(runtime, row)), next };
}
