import { z } from 'zod';
import { listCharts } from '../../inspect/catalog.ts';
import { Chart } from '../../inspect/chart.ts';
import { ActorInspection, Inspection, Inspector, ServiceActorView } from '../../inspect/inspector.ts';
import { resolveWork } from '../../runtime/operations/commands/address.ts';
import { defineRoute, UnpagedQuery } from '../route.ts';

export const inspectRoutes = {
  'GET /api/machines': defineRoute({
    summary: "Every machine's definition, as a graph",
    access: 'read',
    query: UnpagedQuery,
    reply: z.object({ machines: z.array(Chart) }),
    handle: () => ({ machines: listCharts() }),
  }),

  'GET /api/runtime/tasks/:id/machine': defineRoute({
    summary: "A live item's statechart, active state, context and recent transitions",
    access: 'read',
    reply: Inspection,
    handle: ({ runtime, caller, id }) =>
      Inspector.getInstance(runtime).inspect(resolveWork(runtime, caller, id)),
  }),

  'GET /api/actors': defineRoute({
    summary: 'The live actors that are not work items, such as connections',
    access: 'operate',
    query: UnpagedQuery,
    reply: z.object({ actors: z.array(ServiceActorView) }),
    handle: ({ runtime }) => ({ actors: Inspector.getInstance(runtime).listServiceActors() }),
  }),

  'GET /api/actors/:id/machine': defineRoute({
    summary: "A service actor's statechart, active state, context and recent transitions",
    access: 'operate',
    reply: ActorInspection,
    handle({ runtime, id }) {
      const inspector = Inspector.getInstance(runtime);
      return inspector.inspectActor(inspector.getServiceActor(id));
    },
  }),
};
