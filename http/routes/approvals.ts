import { z } from 'zod';
import {
  Approval,
  decideApproval,
  Decision,
  listApprovals,
} from '../../runtime/operations/commands/approvals.ts';
import { AfterQuery, setNextLink, defineRoute } from '../route.ts';

export const approvalRoutes = {
  'GET /api/approvals': defineRoute({
    summary: 'The tool calls that wait for a person, oldest first',
    access: 'read',
    query: AfterQuery,
    reply: z.object({ approvals: z.array(Approval), total: z.number() }),
    handle({ runtime, caller, query, ctx }) {
      const { items, next, total } = listApprovals(runtime, caller, query.after, query.limit);
      setNextLink(ctx, 'after', next);
      return { approvals: items, total };
    },
  }),

  'POST /api/approvals/:id': defineRoute({
    summary: 'Approve or deny a call',
    access: 'operate',
    body: Decision,
    reply: Approval.extend(Decision.shape),
    handle: async ({ runtime, caller, id, body }) => ({
      ...(await decideApproval(runtime, caller, id, body)),
      ...body,
    }),
  }),
};
