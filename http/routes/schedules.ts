import { z } from 'zod';
import { schedulesExtension } from '../../runtime/extensions/schedules/index.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import {
  initializeCalendar,
  listDueTimes,
  resolveTimeZone,
} from '../../runtime/extensions/schedules/calendar.ts';
import { ScheduleDefinition, ScheduleTiming } from '../../runtime/extensions/schedules/definition.ts';
import type { Schedule } from '../../runtime/extensions/schedules/schedule.ts';
import {
  ScheduleRunView,
  ScheduleView,
  toScheduleRunView,
  toScheduleView,
  UPCOMING_COUNT,
} from '../../runtime/extensions/schedules/views.ts';
import { ExpectedVersion, updateIfCurrent } from '../../runtime/lib/versions.ts';
import { takePage, takePageById } from '../../runtime/operations/queries/page.ts';
import { BeforeQuery, setNextLink, OffsetQuery, defineRoute } from '../route.ts';

const getSchedules = ({ extensions }: Runtime) => extensions.getService(schedulesExtension);

const toView = (runtime: Runtime, schedule: Schedule) =>
  toScheduleView(getSchedules(runtime).history, schedule);

function updateSchedule<Result>(
  runtime: Runtime,
  name: string,
  expected: string | undefined,
  update: () => Result | Promise<Result>,
) {
  const readVersion = () => getSchedules(runtime).getSchedule(name).version;
  return updateIfCurrent(runtime.store, { subject: `The schedule "${name}"`, expected, readVersion }, update);
}

const createPauseRoute = (summary: string, paused: boolean) =>
  defineRoute({
    summary,
    access: 'operate',
    worksOnFullDisk: paused,
    reply: ScheduleView,
    handle: ({ runtime, id }) => toView(runtime, getSchedules(runtime).setPaused(id, paused)),
  });

export const scheduleRoutes = {
  'GET /api/schedules': defineRoute({
    summary: 'Schedules, by name',
    access: 'oversee',
    query: OffsetQuery,
    reply: z.object({
      schedules: z.array(ScheduleView),
      total: z.number(),
      held: z.boolean().describe('Everything is paused, so no schedule starts a run by itself.'),
    }),
    handle({ runtime, query: { offset, limit }, ctx }) {
      const { all } = getSchedules(runtime);
      const sorted = [...all.values()].sort((a, b) => a.name.localeCompare(b.name));
      const view = (schedule: Schedule) => toView(runtime, schedule);
      const { items, next } = takePage(sorted.slice(offset), limit, view, () => ++offset);
      setNextLink(ctx, 'offset', next);
      return { schedules: items, total: all.size, held: runtime.pause.isPaused };
    },
  }),

  'POST /api/schedules': defineRoute({
    summary: 'Add a schedule',
    access: 'operate',
    status: 201,
    body: ScheduleDefinition,
    reply: ScheduleView,
    handle: async ({ runtime, body }) => toView(runtime, await getSchedules(runtime).create(body)),
  }),

  'POST /api/schedules/preview': defineRoute({
    summary: 'The first times at which a timing would be due',
    access: 'operate',
    worksOnFullDisk: true,
    body: ScheduleTiming,
    reply: z.object({ next_unix_ms: z.array(z.number()) }),
    async handle({ body }) {
      const { calendar, nextAt } = await initializeCalendar(resolveTimeZone(body));
      return { next_unix_ms: listDueTimes(calendar, nextAt, UPCOMING_COUNT) };
    },
  }),

  'GET /api/schedules/:id': defineRoute({
    summary: 'One schedule, with its next times',
    access: 'oversee',
    reply: ScheduleView,
    handle: ({ runtime, id }) => toView(runtime, getSchedules(runtime).getSchedule(id)),
  }),

  'PUT /api/schedules/:id': defineRoute({
    summary: "Replace a schedule's definition, keeping its history",
    access: 'operate',
    body: ScheduleDefinition.safeExtend({ version: ExpectedVersion }),
    reply: ScheduleView,
    handle: ({ runtime, id, body: { version, ...definition } }) =>
      updateSchedule(runtime, id, version, async () =>
        toView(runtime, await getSchedules(runtime).replace(id, definition)),
      ),
  }),

  'DELETE /api/schedules/:id': defineRoute({
    summary: 'Delete a schedule and its history. Active runs continue',
    access: 'operate',
    query: z.object({ version: ExpectedVersion }),
    reply: z.object({ deleted: z.string() }),
    async handle({ runtime, id, query }) {
      await updateSchedule(runtime, id, query.version, () => getSchedules(runtime).delete(id));
      return { deleted: id };
    },
  }),

  'POST /api/schedules/:id/pause': createPauseRoute('Stop a schedule from starting runs', true),
  'POST /api/schedules/:id/resume': createPauseRoute('Let a paused schedule start runs again', false),

  'POST /api/schedules/:id/run': defineRoute({
    summary: 'Run a schedule now, subject to its overlap policy',
    access: 'operate',
    status: 202,
    reply: ScheduleRunView,
    handle: ({ runtime, id }) => toScheduleRunView(getSchedules(runtime).runNow(id)),
  }),

  'GET /api/schedules/:id/runs': defineRoute({
    summary: "A schedule's runs, skips and misses, newest first",
    access: 'oversee',
    query: BeforeQuery,
    reply: z.object({ runs: z.array(ScheduleRunView) }),
    handle({ runtime, id, query, ctx }) {
      const schedules = getSchedules(runtime);
      const { name } = schedules.getSchedule(id);
      const runs = schedules.history.listRuns(name, query.before);
      const { items, next } = takePageById(runs, query.limit, toScheduleRunView);
      setNextLink(ctx, 'before', next);
      return { runs: items };
    },
  }),
};
