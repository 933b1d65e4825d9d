import { z } from 'zod';
import { acceptWork, waitForStoredOutcome } from '../runtime/operations/commands/accept.ts';
import { getErrorMessage, Refusal } from '../runtime/lib/refusal.ts';
import { JobKind } from '../runtime/tree/record.ts';
import type { Work } from '../runtime/tree/work.ts';
import { toJob } from '../runtime/operations/queries/jobs.ts';
import { getIdempotencyKey, type RouteRequest } from './route.ts';

export const JobMode = z.object({
  mode: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['async', 'wait', 'sync']))
    .optional(),
});

export const JobAccepted = z.object({
  status: z.literal('accepted'),
  job_id: z.string(),
  work_id: z.string(),
  kind: JobKind,
  poll_url: z.string(),
  cancel_url: z.string(),
});
type JobAccepted = z.infer<typeof JobAccepted>;

export const RunAccepted = z.object({ run_id: z.string(), work_id: z.string() });

const RESPOND_ASYNC = /(^|,)\s*respond-async\s*($|[,;])/i;

/** Starts a job, and replies with its result or, in async mode, its URL. The job outlives the request. */
export async function replyWithJob<Result>(
  request: RouteRequest<z.infer<typeof JobMode>>,
  startWork: () => Work,
): Promise<Result | JobAccepted> {
  const { runtime, caller, query, ctx, getSignal } = request;
  const record = await acceptWork(runtime, caller, getIdempotencyKey(request), startWork);
  const ids = { job_id: record.ref ?? '', work_id: `w${record.id}` };
  const poll_url = `/api/jobs/${ids.job_id}`;

  if (query.mode === 'async' || RESPOND_ASYNC.test(String(ctx.get('Prefer')))) {
    ctx.status = 202;
    ctx.set('Location', poll_url);
    return {
      status: 'accepted',
      ...ids,
      kind: record.job as JobKind,
      poll_url,
      cancel_url: `${poll_url}/cancel`,
    };
  }

  const ended = await waitForStoredOutcome(runtime, record, getSignal).catch((error: unknown) => {
    throw new Refusal('unavailable', `${getErrorMessage(error)} The job is kept: poll it for its result.`, {
      status: 'running',
      ...ids,
      poll_url,
    });
  });
  const { status, result, error = '', exit_class } = toJob(ended);
  if (status === 'succeeded') return result as Result;
  throw new Refusal(status === 'cancelled' ? 'unavailable' : 'failed', error, { status, exit_class, ...ids });
}
