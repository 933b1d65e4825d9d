import { z } from 'zod';
import { SteerMode } from '../../machines/types.ts';
import { assertAccepting } from '../../runtime/operations/commands/accept.ts';
import { NonBlankText } from '../../runtime/lib/parse.ts';
import type { PlanEngine } from '../../runtime/extensions/plans/engine.ts';
import type { PlanWork } from '../../runtime/extensions/plans/plan.ts';
import { plansExtension } from '../../runtime/extensions/plans/index.ts';
import { MailReport, AbsolutePath, SegmentDecision } from '../../runtime/extensions/plans/requests.ts';
import { listSupervisorMessages } from '../../runtime/extensions/plans/views/logs.ts';
import { MessageView } from '../../runtime/operations/queries/conversations.ts';
import { setNextLink, type RouteRequest, defineRoute } from '../route.ts';
import { getRequestedPlan, RecentQuery } from './plans.ts';

const ControlReply = z.object({ detail: z.string().describe('What was done, in a sentence.') });

async function withPlan<Result>(
  { runtime, id }: RouteRequest,
  action: (control: PlanEngine['control'], plan: PlanWork) => Result,
) {
  const engine = await runtime.extensions.getService(plansExtension).loadEngine();
  return engine.withPlan(id, (plan) => action(engine.control, plan));
}

const runControlCommand = async (
  request: RouteRequest,
  action: (control: PlanEngine['control'], plan: PlanWork) => string,
) => ({
  detail: await withPlan(request, action),
});

export const planControlRoutes = {
  'POST /api/plans/:id/mail': defineRoute({
    summary: "Send a message to one of a plan's agents or, without `to`, to all its workers",
    access: 'operate',
    body: z.object({
      to: NonBlankText.optional().describe('A task id, an agent id or a w number.'),
      message: NonBlankText,
      mode: SteerMode.default('next'),
    }),
    reply: MailReport,
    handle(request) {
      assertAccepting(request.runtime);
      return withPlan(request, ({ sendMail }, plan) => sendMail(plan, 'operator', request.body));
    },
  }),

  'POST /api/plans/:id/pause': defineRoute({
    summary: "Park a plan's agents at their next step, and start no task",
    access: 'operate',
    worksOnFullDisk: true,
    reply: ControlReply,
    handle: (request) => runControlCommand(request, ({ pausePlan }, plan) => pausePlan(plan)),
  }),

  'POST /api/plans/:id/resume': defineRoute({
    summary: 'Continue after a pause, a resolved conflict or a kill. 409 if there is nothing left to run',
    access: 'operate',
    reply: ControlReply,
    handle: (request) => runControlCommand(request, ({ resumePlan }, plan) => resumePlan(plan)),
  }),

  'POST /api/plans/:id/retry': defineRoute({
    summary: 'Run a failed, killed or conflicted task again, with its work so far',
    access: 'operate',
    body: z.object({ task: NonBlankText, top_up_usd: z.number().nonnegative().default(0) }),
    reply: ControlReply,
    handle: (request) =>
      runControlCommand(request, ({ retryTask }, plan) =>
        retryTask(plan, 'operator', request.body.task, request.body.top_up_usd),
      ),
  }),

  'POST /api/plans/:id/skip': defineRoute({
    summary: 'Skip a task, and let its dependents run without it',
    access: 'operate',
    body: z.object({ task: NonBlankText }),
    reply: ControlReply,
    handle: (request) =>
      runControlCommand(request, ({ skipTask }, plan) => skipTask(plan, 'operator', request.body.task)),
  }),

  'POST /api/plans/:id/segments': defineRoute({
    summary: "Approve or deny a worker's request for a segment in another repository",
    access: 'operate',
    body: SegmentDecision,
    reply: ControlReply,
    handle: (request) =>
      runControlCommand(request, ({ decideSegment }, plan) => decideSegment(plan, 'operator', request.body)),
  }),

  'POST /api/plans/:id/supervisor/lock': defineRoute({
    summary: "Transfer a plan's lock to the operator or the supervisor",
    access: 'operate',
    body: z.object({ holder: z.enum(['supervisor', 'operator']) }),
    reply: ControlReply,
    handle: (request) =>
      runControlCommand(request, ({ transferLock }, plan) => transferLock(plan, request.body.holder)),
  }),

  'GET /api/plans/:id/supervisor/messages': defineRoute({
    summary: "The supervisor agent's conversation, newest first",
    access: 'oversee',
    query: RecentQuery,
    reply: z.object({ messages: z.array(MessageView) }),
    handle(request) {
      const { items, next } = listSupervisorMessages(
        request.runtime,
        getRequestedPlan(request),
        request.query,
      );
      setNextLink(request.ctx, 'before', next);
      return { messages: items };
    },
  }),

  'POST /api/plans/:id/supervisor/messages': defineRoute({
    summary: 'Send a message to the supervisor agent. Its answer appears in the conversation',
    access: 'operate',
    body: z.object({ message: NonBlankText }),
    status: 202,
    reply: z.object({ delivery_id: z.string(), work_id: z.string().describe('The turn that reads it.') }),
    handle: (request) =>
      withPlan(request, ({ messageSupervisor }, plan) => messageSupervisor(plan, request.body.message)),
  }),

  'POST /api/plans/:id/artifacts': defineRoute({
    summary: "Write a plan's missing artifact files, under its artifacts directory or `root`",
    access: 'operate',
    body: z.object({ root: AbsolutePath.optional() }),
    reply: z.object({ root: z.string() }),
    async handle(request) {
      const plan = getRequestedPlan(request);
      const { root = plan.spec.artifacts } = request.body;
      await (
        await request.runtime.extensions.getService(plansExtension).loadEngine()
      ).artifacts.rebuild(plan, root);
      return { root };
    },
  }),
};
