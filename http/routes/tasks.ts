import { z } from 'zod';
import { killWork, killAll, KillReport, listKillTargets } from '../../runtime/operations/commands/kill.ts';
import { resolveWork } from '../../runtime/operations/commands/address.ts';
import { setPausedByAddress, setAllPaused, PauseReport } from '../../runtime/operations/commands/pause.ts';
import { topUpBudget } from '../../runtime/operations/commands/top-up.ts';
import { loadWork, loadChildren } from '../../runtime/operations/history/queries.ts';
import { Row, toRow } from '../../runtime/operations/queries/rows.ts';
import {
  Detail,
  listHistory,
  WorkListing,
  listTasks,
  toDetail,
} from '../../runtime/operations/queries/tasks.ts';
import { BeforeQuery, QueryFlag, AfterQuery, setNextLink, defineRoute } from '../route.ts';

const CascadeQuery = z.object({ cascade: QueryFlag.default(true) });
const RowsReply = z.object({ rows: z.array(Row) });

const createPauseRoute = (paused: boolean, summary: string) =>
  defineRoute({
    summary,
    access: 'operate',
    worksOnFullDisk: paused,
    query: z.object({ cascade: QueryFlag.default(false) }),
    reply: PauseReport,
    handle: ({ runtime, caller, id, query }) =>
      setPausedByAddress(runtime, caller, id, paused, query.cascade),
  });

const createPauseAllRoute = (paused: boolean, summary: string) =>
  defineRoute({
    summary,
    access: 'operate',
    worksOnFullDisk: paused,
    reply: PauseReport,
    handle: ({ runtime }) => setAllPaused(runtime, paused),
  });

export const taskRoutes = {
  'GET /api/runtime/tasks': defineRoute({
    summary: 'Every live work item, by ascending id',
    access: 'read',
    query: AfterQuery,
    reply: WorkListing,
    handle({ runtime, caller, query, ctx }) {
      const { next, ...listing } = listTasks(runtime, caller, query.after, query.limit);
      setNextLink(ctx, 'after', next);
      return listing;
    },
  }),

  'GET /api/runtime/history': defineRoute({
    summary: 'Jobs and parentless runs, live and ended, newest first',
    access: 'read',
    query: BeforeQuery,
    reply: RowsReply,
    handle({ runtime, caller, query, ctx }) {
      const { items, next } = listHistory(runtime, caller, query.before, query.limit);
      setNextLink(ctx, 'before', next);
      return { rows: items };
    },
  }),

  'GET /api/runtime/tasks/:id': defineRoute({
    summary: 'One work item, live, ended or archived',
    access: 'read',
    reply: Detail,
    handle: async ({ runtime, caller, id }) => toDetail(runtime, await loadWork(runtime, caller, id)),
  }),

  'GET /api/runtime/tasks/:id/children': defineRoute({
    summary: "An item's children, live and ended",
    access: 'read',
    query: AfterQuery,
    reply: RowsReply,
    async handle({ runtime, caller, id, query, ctx }) {
      const record = await loadWork(runtime, caller, id);
      const { items, next } = await loadChildren(runtime, record, query.after, query.limit);
      setNextLink(ctx, 'after', next);
      return { rows: items };
    },
  }),

  'GET /api/runtime/tasks/:id/reach': defineRoute({
    summary: 'What a kill would end',
    access: 'read',
    query: CascadeQuery,
    reply: z.object({ items: z.number(), processes: z.number() }),
    handle({ runtime, caller, id, query }) {
      const targets = listKillTargets(resolveWork(runtime, caller, id), query.cascade);
      return {
        items: targets.length,
        processes: targets.filter(({ record }) => record.kind === 'process').length,
      };
    },
  }),

  'POST /api/runtime/tasks/:id/kill': defineRoute({
    summary: 'End an item and, by default, everything below it, and verify that it is gone',
    access: 'act',
    worksOnFullDisk: true,
    query: CascadeQuery,
    reply: KillReport,
    handle: ({ runtime, caller, id, query }) => killWork(runtime, caller, id, query),
  }),

  'POST /api/runtime/tasks/:id/pause': createPauseRoute(
    true,
    'Park an agent, or a batch, at its next step boundary',
  ),
  'POST /api/runtime/tasks/:id/resume': createPauseRoute(false, 'Release a paused agent or batch'),

  'POST /api/runtime/tasks/:id/top-up': defineRoute({
    summary: 'Raise the tightest budget that covers an item',
    access: 'operate',
    body: z.object({ usd: z.number().positive() }),
    reply: Row,
    handle: ({ runtime, caller, id, body }) => toRow(runtime, topUpBudget(runtime, caller, id, body.usd)),
  }),

  'POST /api/runtime/kill': defineRoute({
    summary: 'Kill all work',
    access: 'act',
    worksOnFullDisk: true,
    reply: KillReport,
    handle: ({ runtime, caller }) => killAll(runtime, caller),
  }),

  'POST /api/runtime/pause': createPauseAllRoute(true, 'Pause every agent'),
  'POST /api/runtime/resume': createPauseAllRoute(false, 'Resume every agent'),
};
