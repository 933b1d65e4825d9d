import type { StateValue } from 'xstate';
import type { Defect, ExitClass, Outcome, SteerMode } from './types.ts';

/** The maximum characters of text in an event. The transcript stores the full text. */
export const PREVIEW_LENGTH = { text: 2000, tool: 200 };

interface ExitPayload {
  exitClass: ExitClass;
  reason: string;
}

/** `messageId` identifies the full message in the transcript. */
export interface MessagePreview {
  text: string;
  truncated: boolean;
  messageId: number;
}

/** A message to a plan's supervisor. */
interface SupervisorMessagePayload {
  text: string;
  to: string;
  deliveryId: string;
}

export type ReviewVerdict = 'APPROVE' | 'REVISE' | 'RETHINK' | 'UNAVAILABLE';

/** `reviewer` is the work id (such as `w42`) of the reviewing agent. */
interface ReviewPayload {
  step: number;
  kind: 'plan' | 'code' | 'tests';
  reviewer: string;
}

/** One entry in a supervisor's audit log. */
export interface SupervisorAction {
  action: string;
  /** `recovery`: an automatic rule ran. `escalation`: a decision is needed. `control`: one was made. */
  classification: 'recovery' | 'escalation' | 'control';
  by: 'rules' | 'supervisor' | 'operator';
  /** The cause of the action. */
  context: string;
  result: 'success' | 'refused';
  detail: string;
  taskId: string | null;
}

/** The payload of each event type in the log. */
export interface EventPayloads {
  agent_started: { agent: string; model: string; mode: string; pid: number | null; resumed: boolean };
  agent_exited: ExitPayload;
  agent_killed: ExitPayload;
  agent_timeout: ExitPayload;
  /** A scheduled command failed. */
  job_failed: ExitPayload;
  agent_crashed: ExitPayload & {
    exitCode: number | null;
    signal: string | null;
    stderrPath: string | null;
    stderrTail: string | null;
    lastTool: string | null;
    recovery: string;
  };
  agent_paused: Record<string, never>;
  agent_resumed: Record<string, never>;

  /** The instruction and skill files in the system prompt, and the cause for each that is not. */
  context_loaded: { files: string[]; problems: string[] };
  prompt_sent: MessagePreview;
  assistant_message: MessagePreview & { model: string; hasReasoning?: true };
  tool_call: { callId: string; tool: string; path: string | null; argsPreview: string };
  tool_result: { callId: string; tool: string; summary: string; isError: boolean; messageId: number | null };
  approval_requested: { callId: string; approvalId: string; subject: string };
  approval_decided: { callId: string; approvalId: string; decision: 'approved' | 'denied' | 'withdrawn' };
  question_asked: { questionId: string; text: string };
  /** `answer` is JSON text. It and `answeredBy` are null if the question was withdrawn. */
  question_closed: { questionId: string; answer: string | null; answeredBy: string | null };
  message_queued: { deliveryId: string; from: string; mode: SteerMode; text: string };
  message_delivered: MessagePreview & { deliveryId: string; from: string; kind: string };
  message_undelivered: { deliveryId: string; from: string; reason: string };

  usage_delta: {
    model: string;
    inputTokens: number;
    outputTokens: number;
    cacheReadTokens: number;
    cacheWriteTokens: number;
    /** Null when the model's price is unknown. */
    costUsd: number | null;
    /** True if the provider reported no usage, for example because the call was aborted. */
    estimated: boolean;
  };
  context_usage: { tokens: number; window: number | null; pct: number | null };
  wrap_up_requested: MessagePreview & { pct: number | null };
  correction_requested: MessagePreview & { defect: Defect['kind']; attempt: number };
  retry_started: { retry: number; delayMs: number; error: string; model: string };
  retry_finished: { retries: number; success: boolean; model: string };
  compaction_started: { messages: number; pct: number | null };
  compaction_finished: { success: boolean; summary: string; messageId: number | null };
  budget_exhausted: { reason: string };
  budget_raised: { byUsd: number; budgetUsd: number };

  batch_started: { members: number; lanes: number | null };
  batch_finished: { summary: string };
  batch_paused: Record<string, never>;
  batch_resumed: Record<string, never>;
  process_started: { pid: number; command: string };
  process_exited: { exitCode: number | null; signal: string | null; output: string };

  workflow_started: { workflow: string; version: number; resumed: boolean };
  /** `detail` is a preview of an actor's error, or of the event's other fields as JSON. */
  workflow_transition: { event: string; value: StateValue; detail?: string | undefined };
  /** Its snapshot does not fit the loaded code. */
  workflow_parked: { reason: string };
  workflow_paused: Record<string, never>;
  workflow_resumed: Record<string, never>;
  workflow_ended: ExitPayload & { state: Outcome['state'] };

  reply_sent: SupervisorMessagePayload;
  escalation_sent: SupervisorMessagePayload;
  broadcast_sent: { text: string; from: string; recipients: number; refused: number };
  review_requested: ReviewPayload;
  review_completed: ReviewPayload & { verdict: ReviewVerdict; summary: string };
  review_failed: ReviewPayload & { verdict: 'UNAVAILABLE'; reason: string };
  segment_expansion_requested: { repo: string; reason: string };
  segment_expansion_decided: { repo: string; approved: boolean; by: string; reason: string };
  /** A request from a worker or supervisor to its plan, or the plan's write to a packet, failed. */
  bridge_failed: { request: string; reason: string };

  task_started: { title: string; resumed: boolean };
  task_complete: { summary: string };
  task_failed: ExitPayload;
  merge_start: { repos: string[] };
  merge_success: { repo: string; branch: string; commit: string };
  merge_failed: {
    repo: string | null;
    cause: 'conflict' | 'verify' | 'git';
    reason: string;
    files: string[];
  };
  supervisor_action: SupervisorAction;
}

export type EventType = keyof EventPayloads;

/** An event's type and payload, as a union that narrows on `type`. */
export type LogEvent = { [Type in EventType]: { type: Type; payload: EventPayloads[Type] } }[EventType];
