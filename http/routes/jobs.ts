import { createHmac } from 'node:crypto';
import { z } from 'zod';
import { RunRequest } from '../../runtime/work/agent/spawn.ts';
import { acceptWork } from '../../runtime/operations/commands/accept.ts';
import {
  cancelJob,
  resolveJob,
  retryRun,
  startAgent,
  startToolJob,
} from '../../runtime/operations/commands/jobs.ts';
import { resolveRecord } from '../../runtime/operations/commands/address.ts';
import { loadJob } from '../../runtime/operations/history/queries.ts';
import { NonBlankText } from '../../runtime/lib/parse.ts';
import { Refusal } from '../../runtime/lib/refusal.ts';
import { Job, listJobs, toJob, ToolResult, WebhookResult } from '../../runtime/operations/queries/jobs.ts';
import { isSecretEqual } from '../authenticator.ts';
import { JobAccepted, JobMode, replyWithJob } from '../job-reply.ts';
import { BeforeQuery, QueryFlag, setNextLink, McpParams, type RouteRequest, defineRoute } from '../route.ts';

function verifyWebhookSignature({ runtime, ctx }: RouteRequest): void {
  const variable = runtime.settings.config.webhook_secret_env;
  if (variable === undefined) return;
  const secret = process.env[variable];
  if (!secret)
    throw new Refusal(
      'unavailable',
      `webhook_secret_env names ${variable}, which is not set for the daemon.`,
    );
  const expected = createHmac('sha256', secret)
    .update(ctx.state.raw as Buffer)
    .digest('hex');
  if (
    !isSecretEqual(
      String(ctx.get('X-Webhook-Signature'))
        .toLowerCase()
        .replace(/^sha256=/, ''),
      expected,
    )
  ) {
    throw new Refusal(
      'unauthenticated',
      'X-Webhook-Signature must be the hex HMAC-SHA256 of the body, under the webhook secret.',
    );
  }
}

const RetryReply = z.object({ work_id: z.string(), run_id: z.string().nullable(), attempt: z.number() });

export const jobRoutes = {
  'POST /webhook': defineRoute({
    summary: 'Give an agent one message, as a job',
    access: 'act',
    startsWork: true,
    query: JobMode,
    body: RunRequest.omit({ task: true, model: true }).extend({
      message: NonBlankText,
      reply_target: z.string().max(200).nullish(),
    }),
    reply: z.union([WebhookResult, JobAccepted]),
    handle(request) {
      const { runtime, caller, body } = request;
      verifyWebhookSignature(request);
      const job = { kind: 'webhook', label: `gateway:webhook:${body.reply_target || 'anonymous'}` } as const;
      return replyWithJob<z.infer<typeof WebhookResult>>(request, () =>
        startAgent(runtime, { task: body.message, ...body }, { caller, job }),
      );
    },
  }),

  'POST /mcp/v1/tools/call': defineRoute({
    summary: 'Call one tool directly, as a job',
    access: 'act',
    startsWork: true,
    query: JobMode,
    body: McpParams.extend({
      name: z.string().max(200),
      arguments: z.record(z.string(), z.unknown()).nullish(),
    }),
    reply: z.union([ToolResult, JobAccepted]),
    handle(request) {
      const { runtime, caller, body } = request;
      const job = { kind: 'mcp_tool_call', label: `gateway:mcp:${body.name}` } as const;
      return replyWithJob<z.infer<typeof ToolResult>>(request, () =>
        startToolJob(runtime, caller, { tool: body.name, args: body.arguments ?? {} }, job),
      );
    },
  }),

  'GET /api/jobs': defineRoute({
    summary: 'Running jobs and those that finished in the last hour, newest first',
    access: 'read',
    query: BeforeQuery.extend({ history: QueryFlag.default(false) }),
    reply: z.object({ jobs: z.array(Job), total: z.number() }),
    handle({ runtime, caller, query, ctx }) {
      const { items, next, total } = listJobs(runtime, caller, query);
      setNextLink(ctx, 'before', next);
      return { jobs: items, total };
    },
  }),

  'GET /api/jobs/:id': defineRoute({
    summary: 'One job, with its whole result',
    access: 'read',
    reply: Job,
    handle: async ({ runtime, caller, id }) => toJob(await loadJob(runtime, caller, id)),
  }),

  'POST /api/jobs/:id/cancel': defineRoute({
    summary: 'End a job and everything that it started',
    access: 'act',
    worksOnFullDisk: true,
    reply: z.object({ job_id: z.string(), work_id: z.string(), targets: z.array(z.string()) }),
    async handle({ runtime, caller, id }) {
      const job = resolveJob(runtime, caller, id);
      const targets = await cancelJob(runtime, caller, job);
      return {
        job_id: job.ref ?? '',
        work_id: `w${job.id}`,
        targets: targets.map(({ id, outcome }) => `${id}:${outcome}`),
      };
    },
  }),

  'POST /api/jobs/:id/retry': defineRoute({
    summary: 'Carry a failed job or run on from its transcript, as a new attempt',
    access: 'operate',
    status: 202,
    body: z.object({ top_up_usd: z.number().positive().optional() }),
    reply: RetryReply,
    async handle({ runtime, caller, id, body }) {
      const failed = resolveRecord(runtime, caller, id);
      const record = await acceptWork(runtime, caller, undefined, () =>
        retryRun(runtime, failed, body.top_up_usd),
      );
      return { work_id: `w${record.id}`, run_id: record.ref, attempt: record.attempt };
    },
  }),
};
