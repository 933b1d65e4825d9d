import { z } from 'zod';
import { AgentView, listAgents } from '../../runtime/operations/queries/agents.ts';
import { Overview, getOverview } from '../../runtime/operations/queries/overview.ts';
import { Row } from '../../runtime/operations/queries/rows.ts';
import { searchWork, WorkFilter } from '../../runtime/operations/queries/search.ts';
import { BeforeQuery, createLimitSchema, setNextLink, defineRoute } from '../route.ts';

const SearchQuery = BeforeQuery.extend({ ...WorkFilter.shape, limit: createLimitSchema(100) });

export const overviewRoutes = {
  'GET /api/overview': defineRoute({
    summary: 'Spend, runs and failures by the hour',
    access: 'oversee',
    query: z.object({ hours: createLimitSchema(24) }),
    reply: Overview,
    handle: ({ runtime, query }) => getOverview(runtime, query.hours),
  }),

  'GET /api/agents': defineRoute({
    summary: 'Agents, live and ended, newest first',
    access: 'read',
    query: SearchQuery,
    reply: z.object({ agents: z.array(AgentView) }),
    async handle({ runtime, caller, query, ctx }) {
      const { items, next } = await listAgents(runtime, caller, query);
      setNextLink(ctx, 'before', next);
      return { agents: items };
    },
  }),

  'GET /api/runtime/search': defineRoute({
    summary: 'Find work items, live and ended, newest first',
    access: 'read',
    query: SearchQuery,
    reply: z.object({ rows: z.array(Row) }),
    async handle({ runtime, caller, query, ctx }) {
      const { items, next } = await searchWork(runtime, caller, query);
      setNextLink(ctx, 'before', next);
      return { rows: items };
    },
  }),
};
