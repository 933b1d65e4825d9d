import { z } from 'zod';
import { describeWorkflow, describeWorkflows, WorkflowView } from '../../inspect/workflows.ts';
import {
  EventReceipt,
  ExternalEvent,
  sendWorkflowEvent,
} from '../../runtime/operations/commands/workflows.ts';
import { loadWork } from '../../runtime/operations/history/queries.ts';
import {
  listWorkflowRuns,
  loadTransitions,
  resolveWorkflow,
  TransitionView,
  WorkflowRunRow,
} from '../../runtime/operations/queries/workflows.ts';
import { EventPageQuery } from '../event-page.ts';
import {
  BeforeQuery,
  defineRoute,
  getIdempotencyKey,
  QueryFlag,
  setNextLink,
  UnpagedQuery,
} from '../route.ts';

export const workflowRoutes = {
  'POST /api/runs/:id/events': defineRoute({
    summary: 'Send an event to a workflow run, and answer once its effect is stored',
    access: 'act',
    startsWork: true,
    body: ExternalEvent,
    reply: EventReceipt,
    handle(request) {
      const { runtime, caller, id, body } = request;
      return sendWorkflowEvent(runtime, caller, id, body, getIdempotencyKey(request)?.key);
    },
  }),

  'GET /api/runs/:id/transitions': defineRoute({
    summary: "A workflow run's transitions, oldest first; with `before`, newest first",
    access: 'read',
    query: EventPageQuery,
    reply: z.object({ transitions: z.array(TransitionView) }),
    async handle({ runtime, caller, id, query, ctx }) {
      const { items, next } = await loadTransitions(
        runtime,
        caller,
        await loadWork(runtime, caller, id),
        query,
      );
      setNextLink(ctx, query.before === undefined ? 'after' : 'before', next);
      return { transitions: items };
    },
  }),

  'GET /api/workflows': defineRoute({
    summary: 'Each workflow, with its version, schemas, chart and live runs per state',
    access: 'read',
    query: UnpagedQuery,
    reply: z.object({ workflows: z.array(WorkflowView) }),
    handle: ({ runtime, caller }) => ({ workflows: describeWorkflows(runtime, caller) }),
  }),

  'GET /api/workflows/:id': defineRoute({
    summary: 'One workflow, by name',
    access: 'read',
    reply: WorkflowView,
    handle: ({ runtime, caller, id }) => describeWorkflow(runtime, caller, id),
  }),

  'GET /api/workflows/:id/runs': defineRoute({
    summary: "A workflow's runs that are not archived, newest first",
    access: 'read',
    query: BeforeQuery.extend({
      live: QueryFlag.default(false),
      state: z.string().optional().describe('Only live runs in this state, such as review.pending.'),
      key: z.string().optional(),
    }),
    reply: z.object({ runs: z.array(WorkflowRunRow) }),
    handle({ runtime, caller, id, query, ctx }) {
      const { items, next } = listWorkflowRuns(runtime, caller, id, query);
      // A workflow that the app no longer defines can still have runs.
      if (items.length === 0) resolveWorkflow(runtime, caller, id);
      setNextLink(ctx, 'before', next);
      return { runs: items };
    },
  }),
};
