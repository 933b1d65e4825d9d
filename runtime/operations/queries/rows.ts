import { z } from 'zod';
import { ExitClass, ParkReason } from '../../../machines/types.ts';
import { type AgentRecord, isAgent } from '../../work/agent/record.ts';
import { getCostUsd, getTotalTokens } from '../../tree/budget/spend.ts';
import type { OperationContext } from '../context.ts';
import type { BatchRecord } from '../../work/batch.ts';
import type { ProcessRecord } from '../../work/process.ts';
import type { WorkflowRecord } from '../../work/workflow/record.ts';
import { JobKind, type WorkKind, type WorkRecord } from '../../tree/record.ts';
import type { Work } from '../../tree/work.ts';

export const RowKind = z.enum(['sub_agent', 'turn', 'tool_call', 'process', 'batch', 'task']);
export type RowKind = z.infer<typeof RowKind>;

const ActorKind = z.enum([
  'agent',
  'job',
  'batch',
  'task',
  'tool_call',
  'process',
  'delivery',
  'question',
  'workflow',
  'step',
]);

export const RowState = z.enum([
  'queued',
  'running',
  'parked',
  'kill_requested',
  'succeeded',
  'failed',
  'cancelled',
]);
export type RowState = z.infer<typeof RowState>;

/** The public representation of a work item in listings, feeds and tool results. */
export const Row = z.object({
  id: z.string(),
  /** The gateway's classification, in which a job or workflow is a `sub_agent`, and a delivery, question or step is a `tool_call`. */
  kind: RowKind,
  /** The kind of actor that runs the item. */
  actor_kind: ActorKind,
  name: z.string(),
  state: RowState,
  parked_on: ParkReason.optional(),
  /** The resource that it is waiting for, as a noun phrase. */
  waits_for: z.string().optional(),
  /** The machine's state within `running`. */
  step: z.string().optional(),
  parent: z.string().optional(),
  root: z.string(),
  run_id: z.string().optional(),
  /** On a batch and on its members. */
  batch_id: z.string().optional(),
  delivery_id: z.string().optional(),
  job_kind: JobKind.optional(),
  steerable: z.boolean(),
  attempt: z.number(),
  started_at_unix_ms: z.number(),
  active_at_unix_ms: z.number(),
  ended_at_unix_ms: z.number().optional(),
  elapsed_secs: z.number(),
  elapsed_ms: z.number(),
  pid: z.number().optional(),
  pgid: z.number().optional(),
  /** Of the whole subtree. Null when no call had a known price. */
  cost_usd: z.number().nullable(),
  tokens: z.number(),
  budget_usd: z.number().optional(),
  exit_class: ExitClass.optional(),

  // Agents
  agent: z.string().optional(),
  model: z.string().optional(),
  mode: z.string().optional(),
  prompt_version: z.string().optional(),
  role: z.string().optional(),
  lane: z.number().optional(),
  task_id: z.string().optional(),
  repo_id: z.string().optional(),
  steps: z.number().optional(),
  own_cost_usd: z.number().optional(),
  context_pct: z.number().nullable().optional(),
  wrapping_up: z.boolean().optional(),
  pause_requested: z.boolean().optional(),
  retry_at_unix_ms: z.number().optional(),
  tool_calls: z.number().optional(),
  last_tool: z.string().optional(),
  stderr_path: z.string().optional(),
  node: z.string().optional(),

  // Workflows
  workflow: z.string().optional(),
  workflow_version: z.number().optional(),
  /** The state value of its machine. */
  workflow_state: z.union([z.string(), z.record(z.string(), z.unknown())]).optional(),
  key: z.string().optional(),
  /** When its next timer is due. */
  wake_at_unix_ms: z.number().optional(),

  // Batches
  /** The batch's subtype, such as `plan`. */
  variant: z.string().optional(),
  members: z
    .object({ total: z.number(), succeeded: z.number(), failed: z.number(), cancelled: z.number() })
    .optional(),
});
export type Row = z.infer<typeof Row>;

const ROW_KINDS: Record<WorkKind, RowKind> = {
  agent: 'sub_agent',
  job: 'sub_agent',
  tool_call: 'tool_call',
  delivery: 'tool_call',
  question: 'tool_call',
  workflow: 'sub_agent',
  step: 'tool_call',
  process: 'process',
  batch: 'batch',
  task: 'task',
};

export const getRowKind = (record: WorkRecord): RowKind =>
  isAgent(record) && record.spec.role === 'follow_up' ? 'turn' : ROW_KINDS[record.kind];

export const isSteerable = (record: WorkRecord): boolean =>
  isAgent(record) && record.spec.role === 'run' && record.endedAt === null;

function getAgentFields(
  { spec, progress, attribution, outcome }: AgentRecord,
  parkedOn: Row['parked_on'],
): Partial<Row> {
  const { loop, worker } = progress;
  return {
    agent: spec.agent,
    model: progress.model ?? spec.model,
    mode: spec.mode,
    prompt_version: progress.promptVersion,
    role: attribution?.role ?? spec.role,
    lane: attribution?.laneNumber,
    task_id: attribution?.taskId,
    repo_id: attribution?.repoId,
    steps: loop?.steps ?? 0,
    own_cost_usd: progress.usd,
    context_pct: loop?.contextPct ?? null,
    wrapping_up: loop?.wrappingUp || undefined,
    pause_requested: (!outcome && loop?.pauseRequested) || undefined,
    retry_at_unix_ms: parkedOn === 'backoff' ? loop?.retryAt : undefined,
    tool_calls: progress.toolCalls ?? 0,
    last_tool: progress.lastTool,
    pid: worker?.trace.id?.pid,
    stderr_path: worker?.stderrPath,
    node: progress.node,
    exit_class: outcome?.exitClass,
  };
}

function getKindFields(record: WorkRecord, parkedOn: Row['parked_on']): Partial<Row> {
  const ref = record.ref ?? undefined;
  switch (record.kind) {
    case 'agent':
      return { run_id: ref, ...getAgentFields(record as AgentRecord, parkedOn) };
    case 'job':
      return { run_id: ref, exit_class: record.outcome?.exitClass };
    case 'workflow': {
      const { spec, progress, outcome } = record as WorkflowRecord;
      return {
        run_id: ref,
        workflow: spec.workflow,
        workflow_version: progress.version,
        workflow_state: progress.value,
        key: spec.key,
        wake_at_unix_ms: progress.wakeAt,
        pause_requested: (!outcome && progress.paused) || undefined,
        exit_class: outcome?.exitClass,
      };
    }
    case 'batch': {
      const { total, ended } = (record as BatchRecord).progress;
      return { members: { total, ...ended }, variant: record.variant };
    }
    case 'process': {
      const { trace, node } = (record as ProcessRecord).progress;
      return { pid: trace.id?.pid, pgid: trace.id?.pid, node };
    }
    case 'task': {
      const { laneNumber: lane, taskId: task_id, repoId: repo_id } = record.attribution ?? {};
      return { lane, task_id, repo_id, exit_class: record.outcome?.exitClass };
    }
    case 'delivery':
      return { delivery_id: ref };
    case 'tool_call':
    case 'step':
    case 'question':
      return {};
  }
}

function getWaitReason({ isLive, waitReason, phase, parent }: Work): string | undefined {
  if (!isLive) return undefined;
  const awaitsLane = phase === 'queued' && parent?.record.kind === 'batch';
  return waitReason ?? (awaitsLane ? `a free lane in batch w${parent.id}` : undefined);
}

/** If the item is in the tree, its actor's current state takes precedence over `stored`. */
export function toRow({ tree }: OperationContext, stored: WorkRecord): Row {
  const work = tree.get(stored.id);
  const record = work?.syncRecord() ?? stored;
  const elapsed = Math.max(0, (record.endedAt ?? Date.now()) - record.startedAt);
  return {
    id: `w${record.id}`,
    kind: getRowKind(record),
    actor_kind: record.kind,
    name: record.name,
    state: record.state === 'cancelling' ? 'kill_requested' : record.state,
    parked_on: work?.parkedOn,
    waits_for: work && getWaitReason(work),
    step: work?.step,
    parent: record.parent === null ? undefined : `w${record.parent}`,
    root: `w${record.root}`,
    batch_id: record.attribution?.batchId,
    job_kind: record.job ?? undefined,
    steerable: isSteerable(record),
    attempt: record.attempt,
    started_at_unix_ms: record.startedAt,
    active_at_unix_ms: record.activeAt,
    ended_at_unix_ms: record.endedAt ?? undefined,
    elapsed_secs: Math.floor(elapsed / 1000),
    elapsed_ms: elapsed,
    cost_usd: getCostUsd(record.spend),
    tokens: getTotalTokens(record.spend),
    budget_usd: record.budget?.usd,
    ...getKindFields(record, work?.parkedOn),
  };
}
