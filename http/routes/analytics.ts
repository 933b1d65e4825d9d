import { z } from 'zod';
import { AnalyticsReport, buildReport, AnalyticsQuery } from '../../runtime/extensions/analytics/report.ts';
import {
  AnalyticsRunView,
  listMatchingRuns,
  AnalyticsRunsQuery,
} from '../../runtime/extensions/analytics/runs.ts';
import { createLimitSchema, setNextLink, OffsetQuery, defineRoute } from '../route.ts';

/** Each request ranks all `offset + limit` runs, so its cost grows with the offset. */
const MAX_OFFSET = 10_000;

export const analyticsRoutes = {
  'GET /api/analytics': defineRoute({
    summary: 'Success, cost, latency and tool errors over time, by agent, model and prompt version',
    access: 'oversee',
    query: AnalyticsQuery,
    reply: AnalyticsReport,
    handle: ({ runtime, query }) => buildReport(runtime.store, query),
  }),

  'GET /api/analytics/runs': defineRoute({
    summary: 'The runs that contribute to a metric',
    access: 'oversee',
    query: AnalyticsRunsQuery.extend({
      offset: OffsetQuery.shape.offset.refine(
        (offset) => offset <= MAX_OFFSET,
        `must be at most ${MAX_OFFSET}. Narrow the selection.`,
      ),
      limit: createLimitSchema(50),
    }),
    /** `archived`: some runs of this selection have been archived, and are not listed. */
    reply: z.object({ runs: z.array(AnalyticsRunView), archived: z.boolean() }),
    async handle({ runtime, query, ctx }) {
      const { runs, archived, next } = await listMatchingRuns(runtime, query);
      setNextLink(ctx, 'offset', next !== null && next <= MAX_OFFSET ? next : null);
      return { runs, archived };
    },
  }),
};
