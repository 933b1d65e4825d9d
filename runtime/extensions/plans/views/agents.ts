import { isAgent } from '../../../work/agent/record.ts';
import type { OperationContext } from '../../../operations/context.ts';
import type { ProcessRecord } from '../../../work/process.ts';
import type { WorkRecord } from '../../../tree/record.ts';
import { getAgentStatus } from '../../../operations/queries/agents.ts';
import { type CursorPage, takePageById } from '../../../operations/queries/page.ts';
import { toRow } from '../../../operations/queries/rows.ts';
import { PLAN_AND_TASKS, type PlanRecord } from '../record.ts';
import type { PlanAgent } from './schemas.ts';

export function toPlanAgent(runtime: OperationContext, stored: WorkRecord): PlanAgent {
  const row = toRow(runtime, stored);
  const record = runtime.tree.get(stored.id)?.record ?? stored;
  const { attribution = {}, spend } = record;
  return {
    agent_id: attribution.agentId ?? row.id,
    work_id: row.id,
    role: attribution.role ?? '',
    status:
      row.state === 'queued' ? 'spawning' : getAgentStatus({ ...row, exit_class: record.outcome?.exitClass }),
    parked_on: row.parked_on ?? null,
    lane: attribution.laneNumber ?? null,
    task_id: attribution.taskId ?? null,
    repo_id: attribution.repoId ?? null,
    pid: row.pid ?? null,
    attempt: record.attempt,
    resumed: record.attempt > 1,
    historical: record.endedAt !== null,
    started_at_unix_ms: record.startedAt,
    elapsed_ms: row.elapsed_ms,
    context_pct: row.context_pct ?? null,
    cost_usd: row.cost_usd,
    input_tokens: spend.inputTokens,
    output_tokens: spend.outputTokens,
    cache_read_tokens: spend.cacheReadTokens,
    cache_write_tokens: spend.cacheWriteTokens,
    tool_calls: row.tool_calls ?? 0,
    last_tool: isAgent(record) ? (row.last_tool ?? null) : record.name,
    cwd: isAgent(record) ? (record.spec.workspace ?? null) : (record as ProcessRecord).spec.cwd,
    exit_class: record.outcome?.exitClass ?? null,
    stderr_path: row.stderr_path ?? null,
  };
}

const PLAN_AGENT_FILTER = `parent IN (${PLAN_AND_TASKS}) AND kind IN ('agent', 'process') AND data ->> '$.attribution.role' NOT NULL`;

/** Oldest first. */
export const listAgentRecordsAfter = (
  { records }: OperationContext,
  { id: plan }: PlanRecord,
  after: number,
): WorkRecord[] => [
  ...records.selectWhere(`id > @after AND ${PLAN_AGENT_FILTER} ORDER BY id`, { plan, after }),
];

/** Newest first. */
export function listPlanAgents(
  runtime: OperationContext,
  { id: plan }: PlanRecord,
  { before, limit, live = false }: { before: number; limit: number; live?: boolean },
): CursorPage<PlanAgent> {
  const records = runtime.records.selectWhere(
    `${PLAN_AGENT_FILTER} AND id < @before AND (NOT @live OR ended_at IS NULL)
     ORDER BY id DESC LIMIT @limit + 1`,
    { plan, before, limit, live: Number(live) },
  );
  return takePageById(records, limit, (record) => toPlanAgent(runtime, record));
}
