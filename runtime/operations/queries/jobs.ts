import { z } from 'zod';
import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import { ExitClass } from '../../../machines/types.ts';
import { type AgentRecord, countUnjoinedBatches, getOutput } from '../../work/agent/record.ts';
import { getCostUsd } from '../../tree/budget/spend.ts';
import { type Caller, getOwnerScope } from '../../tree/caller.ts';
import type { OperationContext } from '../context.ts';
import { truncateWithNote } from '../../lib/text.ts';
import { HOUR_MS } from '../../lib/time.ts';
import type { JobRecord } from '../../work/job.ts';
import { getWorkflowOutput, isWorkflow } from '../../work/workflow/record.ts';
import { JobKind, type WorkRecord } from '../../tree/record.ts';
import { type CursorPage, takePageById } from './page.ts';

const agentFields = { output: z.unknown().optional(), unjoined_batches: z.number().optional() };
export const WebhookResult = z.object({
  response: z.string(),
  model: z.string(),
  response_id: z.string(),
  ...agentFields,
});
export const SessionResult = z.object({ status: z.literal('ok'), reply: z.string(), ...agentFields });
export const ToolResult = z.object({
  content: z.array(z.object({ type: z.literal('text'), text: z.string() })),
  is_error: z.boolean(),
  tool_name: z.string(),
});
const JobResult = z.union([WebhookResult, SessionResult, ToolResult]);

export const Job = z.object({
  job_id: z.string(),
  kind: JobKind,
  label: z.string(),
  work_id: z.string(),
  status: z.enum(['running', 'succeeded', 'failed', 'cancelled']),
  attempt: z.number(),
  submitted_at_unix_ms: z.number(),
  elapsed_ms: z.number(),
  /** The status of the synchronous response for this job. */
  http_status: z.number().optional(),
  result: JobResult.optional(),
  error: z.string().optional(),
  exit_class: ExitClass.optional(),
  /** Of the whole subtree. */
  cost_usd: z.number().nullable(),
});
export type Job = z.infer<typeof Job>;

const HTTP_STATUS = { succeeded: 200, failed: 500, cancelled: 503 };

function toJobResult(record: WorkRecord, text: string): z.infer<typeof JobResult> {
  if (record.kind === 'job') {
    const { spec, progress } = record as JobRecord;
    return { content: [{ type: 'text', text }], is_error: progress.isError ?? false, tool_name: spec.tool };
  }
  // If `text` was truncated for a listing, the structured output is omitted.
  const isWhole = text === record.outcome?.text;
  if (isWorkflow(record)) {
    const output = isWhole ? getWorkflowOutput(record) : undefined;
    return { response: text, model: '', response_id: record.ref ?? '', output };
  }
  const { spec, progress, ref } = record as AgentRecord;
  const output = isWhole ? getOutput(record) : undefined;
  const unjoined_batches = countUnjoinedBatches(record);
  if (spec.session) return { status: 'ok', reply: text, output, unjoined_batches };
  return { response: text, model: progress.model ?? '', response_id: ref ?? '', output, unjoined_batches };
}

export function toJob(record: WorkRecord, textLimit = Infinity): Job {
  const { outcome } = record;
  const text = truncateWithNote(outcome?.text ?? '', textLimit);
  return {
    job_id: record.ref ?? '',
    kind: record.job as JobKind,
    label: record.name,
    work_id: `w${record.id}`,
    status: outcome?.state ?? 'running',
    attempt: record.attempt,
    submitted_at_unix_ms: record.startedAt,
    elapsed_ms: Math.max(0, (record.endedAt ?? Date.now()) - record.startedAt),
    http_status: outcome ? HTTP_STATUS[outcome.state] : undefined,
    result: outcome?.state === 'succeeded' ? toJobResult(record, text) : undefined,
    error: outcome && outcome.state !== 'succeeded' ? text : undefined,
    exit_class: outcome?.exitClass,
    cost_usd: getCostUsd(record.spend),
  };
}

interface JobQuery {
  before: number;
  limit: number;
  /** Includes jobs that finished more than an hour ago. */
  history: boolean;
}

/** Newest first, with results truncated. */
export function listJobs(
  runtime: OperationContext,
  caller: Caller,
  { before, limit, history }: JobQuery,
): CursorPage<Job> & { total: number } {
  const values = { owner: getOwnerScope(caller), since: history ? 0 : Date.now() - HOUR_MS };
  // Without the owner condition, SQLite can count from the index alone.
  const jobFilter = `job IS NOT NULL ${values.owner === null ? '' : 'AND owner = @owner'}`;
  const { total = 0, oldest = 0 } =
    runtime.store
      .prepare<{ total: number; oldest: number }>(
        `SELECT count(*) AS total, min(id) AS oldest FROM (
           SELECT id FROM work WHERE ended_at IS NULL AND ${jobFilter}
           UNION ALL SELECT id FROM work WHERE ended_at > @since AND ${jobFilter})`,
      )
      .get(values) ?? {};
  const records = runtime.records.selectWhere(
    `parent IS NULL AND id >= @oldest AND id < @before AND ${jobFilter} AND coalesce(ended_at > @since, true) ORDER BY id DESC`,
    { ...values, oldest, before },
  );
  const toPreview = (record: WorkRecord) => toJob(record, PREVIEW_LENGTH.text);
  return { ...takePageById(records, limit, toPreview), total };
}
