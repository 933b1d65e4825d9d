import { z } from 'zod';
import { getErrorMessage, Refusal } from '../../runtime/lib/refusal.ts';
import { waitForStoredOutcome } from '../../runtime/operations/commands/accept.ts';
import { acceptRun, AnyRunRequest } from '../../runtime/operations/commands/runs.ts';
import { loadWork } from '../../runtime/operations/history/queries.ts';
import { RunDetail, toRunDetail } from '../../runtime/operations/queries/workflows.ts';
import { defineRoute, getIdempotencyKey, type RouteRequest } from '../route.ts';
import type { WorkRecord } from '../../runtime/tree/record.ts';
import { RunAccepted } from '../job-reply.ts';

const PREFER_WAIT = /(?:^|,)\s*wait\s*=\s*"?(\d+)"?\s*(?:$|[,;])/i;
const MAX_WAIT_SECONDS = 3600;

/** Returns the ended run, or undefined if the wait that `Prefer` (RFC 7240) asks for ends first. */
async function waitAsPreferred(
  { runtime, ctx, getSignal }: RouteRequest,
  record: WorkRecord,
): Promise<WorkRecord | undefined> {
  const seconds = PREFER_WAIT.exec(String(ctx.get('Prefer')))?.[1];
  if (seconds === undefined) return undefined;
  const timeoutMs = Math.min(Number(seconds), MAX_WAIT_SECONDS) * 1000;
  return waitForStoredOutcome(runtime, record, () => getSignal(timeoutMs)).catch((error: unknown) => {
    if (error instanceof DOMException && error.name === 'TimeoutError') return undefined;
    throw new Refusal('unavailable', `${getErrorMessage(error)} The run is kept: poll it for its result.`, {
      run_id: record.ref,
      work_id: `w${record.id}`,
    });
  });
}

export const runRoutes = {
  'POST /api/runs': defineRoute({
    summary: 'Start a workflow, or a sub-agent with no parent, which can be steered',
    access: 'act',
    startsWork: true,
    body: AnyRunRequest,
    reply: z.union([RunDetail.extend(RunAccepted.shape), RunAccepted]),
    async handle(request) {
      const { runtime, caller, body, ctx } = request;
      const record = await acceptRun(runtime, caller, getIdempotencyKey(request), body);
      const ids = { run_id: record.ref ?? '', work_id: `w${record.id}` };
      const ended = await waitAsPreferred(request, record);
      if (ended) return { ...toRunDetail(runtime, ended), ...ids };
      ctx.status = 202;
      return ids;
    },
  }),

  'GET /api/runs/:id': defineRoute({
    summary: "A run's state, exit class, result and cost, and a workflow's snapshot",
    access: 'read',
    reply: RunDetail,
    handle: async ({ runtime, caller, id }) => toRunDetail(runtime, await loadWork(runtime, caller, id)),
  }),
};
