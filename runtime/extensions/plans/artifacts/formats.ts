import type { Receipt } from '../../../tree/tables/receipts.ts';
import { toIsoTimestamp } from '../../../lib/time.ts';
import type { DeliveryView } from '../../../operations/queries/deliveries.ts';
import type { LoggedEvent } from '../../../operations/queries/events.ts';
import { STREAM_EVENT_TYPES } from '../views/logs.ts';
import type { LaneView, PlanAgent } from '../views/schemas.ts';
import type { ArtifactLogLine } from './files.ts';

/* Converts API views to the formats of the artifact files. */

export const toRegistryEntry = (batchId: string, agent: PlanAgent, packet: string | null) => ({
  batchId,
  agentId: agent.agent_id,
  workId: agent.work_id,
  role: agent.role,
  laneNumber: agent.lane,
  taskId: agent.task_id,
  repoId: agent.repo_id,
  pid: agent.pid,
  parentPid: agent.historical ? null : process.pid,
  startedAt: agent.started_at_unix_ms,
  status: agent.status,
  cwd: agent.cwd,
  packet,
  attempt: agent.attempt,
  resumed: agent.resumed,
  historical: agent.historical,
  exitClass: agent.exit_class,
  stderrPath: agent.stderr_path,
});

const toTelemetry = (agent: PlanAgent | null) =>
  agent && {
    agentId: agent.agent_id,
    status: agent.status,
    elapsedMs: agent.elapsed_ms,
    toolCalls: agent.tool_calls,
    contextPct: agent.context_pct,
    costUsd: agent.cost_usd,
    lastTool: agent.last_tool,
    inputTokens: agent.input_tokens,
    outputTokens: agent.output_tokens,
    cacheReadTokens: agent.cache_read_tokens,
    cacheWriteTokens: agent.cache_write_tokens,
    attempt: agent.attempt,
    resumed: agent.resumed,
  };

export function toLaneSnapshot(batchId: string, lane: LaneView) {
  const { current_step: currentStep, ...counts } = lane.progress ?? {};
  return {
    batchId,
    laneNumber: lane.lane,
    laneId: `lane-${lane.lane}`,
    repoId: lane.repo_id,
    taskId: lane.task_id,
    segmentId: lane.segment_id,
    packetHome: lane.packet_home,
    status: lane.status,
    worker: toTelemetry(lane.worker),
    reviewer: toTelemetry(lane.reviewer),
    progress: lane.progress && { currentStep, ...counts },
    taskCostUsd: lane.cost_usd,
  };
}

/** Adds the payload fields that Taskplane's dashboard shows. */
function toAgentLine(event: LoggedEvent): ArtifactLogLine {
  const extend = (fields: object) => ({ ...event, payload: { ...event.payload, ...fields } });
  if (event.type === 'message_delivered') return extend({ content: event.payload.text });
  if (event.type === 'agent_exited')
    return extend({ exitCode: event.payload.exitClass === 'completed' ? 0 : 1 });
  return event;
}

/** The log line for a message between the operator and the supervisor agent, if `event` is one. */
function listConversationLines(event: LoggedEvent): [file: string, line: ArtifactLogLine][] {
  const isFromOperator = event.type === 'message_delivered' && event.payload.from === 'operator';
  if (event.role !== 'supervisor' || !(isFromOperator || event.type === 'assistant_message')) return [];
  const { seq, ts, batchId, payload } = event;
  const line = {
    ts: toIsoTimestamp(ts),
    role: isFromOperator ? 'operator' : 'supervisor',
    content: payload.text,
    batchId,
    seq,
  };
  return payload.text ? [['supervisor/conversation.jsonl', line]] : [];
}

/** The lines to append for `event`, each with its log's path relative to the artifacts root. */
export function toLogLines(event: LoggedEvent): [file: string, line: ArtifactLogLine & object][] {
  const { seq, ts, batchId, agentId, taskId, laneNumber } = event;
  if (event.type === 'supervisor_action') {
    const line = {
      ts: toIsoTimestamp(ts),
      ...event.payload,
      taskId: event.payload.taskId ?? undefined,
      batchId,
      seq,
    };
    return [['supervisor/actions.jsonl', line]];
  }
  if (agentId !== null)
    return [
      [`runtime/${batchId}/agents/${agentId}/events.jsonl`, toAgentLine(event)],
      ...listConversationLines(event),
    ];
  if (!STREAM_EVENT_TYPES.all.includes(event.type)) return [];
  const type = event.type === 'batch_finished' ? 'batch_complete' : event.type;
  const line = { timestamp: toIsoTimestamp(ts), type, batchId, taskId, laneNumber, ...event.payload, seq };
  return [['supervisor/events.jsonl', line]];
}

export const MAIL_SUBDIRECTORIES: Record<Receipt['state'], string> = {
  parked: 'inbox',
  queued: 'inbox',
  delivered: 'ack',
  undelivered: 'failed',
  killed: 'failed',
  rate_limited: 'failed',
};

export const toMailFile = (mail: DeliveryView) => ({
  id: mail.delivery_id,
  from: mail.from_name ?? mail.from,
  to: mail.to_name ?? mail.to,
  timestamp: mail.sent_at_unix_ms,
  type: mail.kind,
  content: mail.preview,
  replyTo: null,
  reason: mail.reason,
});
