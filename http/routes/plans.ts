import { z } from 'zod';
import { plansExtension } from '../../runtime/extensions/plans/index.ts';
import { PlanSummary, summarizePlan } from '../../runtime/extensions/plans/input/summary.ts';
import { AbsolutePath, PlanRequest } from '../../runtime/extensions/plans/requests.ts';
import { TaskState } from '../../runtime/extensions/plans/task-states.ts';
import { locatePlan } from '../../runtime/extensions/plans/storage.ts';
import { listPlanAgents } from '../../runtime/extensions/plans/views/agents.ts';
import { listPlanEvents, listPlanMail, PlanEventStream } from '../../runtime/extensions/plans/views/logs.ts';
import { listPlans, toPlanView } from '../../runtime/extensions/plans/views/plans.ts';
import { PlanAgent, PlanView, TaskView } from '../../runtime/extensions/plans/views/schemas.ts';
import { listPlanTasks } from '../../runtime/extensions/plans/views/tasks.ts';
import { DeliveryView } from '../../runtime/operations/queries/deliveries.ts';
import { Row } from '../../runtime/operations/queries/rows.ts';
import { EventPageQuery, EventPage, toEventPage } from '../event-page.ts';
import {
  BeforeQuery,
  QueryFlag,
  createLimitSchema,
  setNextLink,
  OffsetQuery,
  getIdempotencyKey,
  type RouteRequest,
  defineRoute,
} from '../route.ts';

export const RecentQuery = BeforeQuery.extend({ limit: createLimitSchema(200) });

export const getRequestedPlan = ({ runtime, caller, id }: RouteRequest) => locatePlan(runtime, caller, id);

export const planRoutes = {
  'POST /api/plans': defineRoute({
    summary: 'Run a plan.toml, a directory of task packets, or the bundled example',
    access: 'operate',
    body: PlanRequest,
    status: 202,
    reply: z.object({ batch_id: z.string(), work_id: z.string() }),
    async handle(request) {
      const { id, ref } = await request.runtime.extensions
        .getService(plansExtension)
        .launch(request.body, getIdempotencyKey(request));
      return { batch_id: ref ?? '', work_id: `w${id}` };
    },
  }),

  'POST /api/plans/check': defineRoute({
    summary: "Read a plan on the daemon's machine, and list its tasks and problems",
    access: 'operate',
    body: z.object({ path: AbsolutePath, repo: AbsolutePath.optional() }),
    reply: PlanSummary,
    async handle({ body: { path, repo } }) {
      const { readPlan } = await import('../../runtime/extensions/plans/input/read-plan.ts');
      return summarizePlan(await readPlan(path, { repo }));
    },
  }),

  'GET /api/plans': defineRoute({
    summary: 'Plans, live and ended, newest first',
    access: 'oversee',
    query: RecentQuery,
    reply: z.object({ plans: z.array(Row) }),
    handle({ runtime, query, ctx }) {
      const { items, next } = listPlans(runtime, query.before, query.limit);
      setNextLink(ctx, 'before', next);
      return { plans: items };
    },
  }),

  'GET /api/plans/:id': defineRoute({
    summary: 'One plan with its lanes and its supervisor. With `wait_ms`, waits that long for it to end',
    access: 'oversee',
    query: z.object({ wait_ms: z.coerce.number<number>().int().min(0).max(600_000).default(0) }),
    reply: PlanView,
    async handle(request) {
      const { runtime, query, getSignal } = request;
      const plan = getRequestedPlan(request);
      await runtime.extensions.getService(plansExtension).waitForEnd(plan, query.wait_ms, getSignal);
      return toPlanView(runtime, plan);
    },
  }),

  'GET /api/plans/:id/tasks': defineRoute({
    summary: "A plan's tasks, with their dependencies, segments, reviews and merges",
    access: 'oversee',
    query: OffsetQuery.extend({
      limit: createLimitSchema(1000),
      state: TaskState.optional(),
      since: OffsetQuery.shape.offset.describe(
        'The `seq` of an earlier reply. Tasks that have not changed since may be left out.',
      ),
    }),
    reply: z.object({ tasks: z.array(TaskView), total: z.number(), seq: z.number() }),
    handle(request) {
      const { items, next, total, seq } = listPlanTasks(
        request.runtime,
        getRequestedPlan(request),
        request.query,
      );
      setNextLink(request.ctx, 'offset', next);
      return { tasks: items, total, seq };
    },
  }),

  'GET /api/plans/:id/agents': defineRoute({
    summary: "A plan's workers, reviewers, supervisor turns and commands, newest first",
    access: 'oversee',
    query: RecentQuery.extend({ live: QueryFlag.default(false) }),
    reply: z.object({ agents: z.array(PlanAgent) }),
    handle(request) {
      const { items, next } = listPlanAgents(request.runtime, getRequestedPlan(request), request.query);
      setNextLink(request.ctx, 'before', next);
      return { agents: items };
    },
  }),

  'GET /api/plans/:id/events': defineRoute({
    summary:
      "A plan's engine events, supervisor actions and bridge traffic, oldest first; with `before`, newest first",
    access: 'oversee',
    query: EventPageQuery.extend({ stream: PlanEventStream.default('all') }),
    reply: EventPage,
    handle(request) {
      const { runtime, caller, query, ctx } = request;
      return toEventPage(ctx, query, listPlanEvents(runtime, caller, getRequestedPlan(request), query));
    },
  }),

  'GET /api/plans/:id/mail': defineRoute({
    summary: "A plan's messages, broadcasts, replies, escalations and refusals, newest first",
    access: 'oversee',
    query: RecentQuery,
    reply: z.object({ deliveries: z.array(DeliveryView) }),
    handle(request) {
      const { items, next } = listPlanMail(request.runtime, getRequestedPlan(request), request.query);
      setNextLink(request.ctx, 'before', next);
      return { deliveries: items };
    },
  }),
};
