import { z } from 'zod';
import { DaemonStatus, getDaemonStatus } from '../../runtime/operations/queries/status.ts';
import { defineRoute } from '../route.ts';

let openApiDocument: Record<string, unknown> | undefined;

export const statusRoutes = {
  'GET /api/status': defineRoute({
    summary: "The daemon's version, load, storage, dependencies and problems",
    access: 'oversee',
    reply: DaemonStatus,
    handle: ({ runtime }) => getDaemonStatus(runtime),
  }),

  'GET /metrics': defineRoute({
    summary: 'Metrics for Prometheus',
    access: 'oversee',
    type: 'text/plain; version=0.0.4; charset=utf-8',
    reply: z.string(),
    handle: ({ metrics }) => metrics.scrape(),
  }),

  'GET /api/openapi.json': defineRoute({
    summary: 'This API, as an OpenAPI 3.1 document',
    access: 'read',
    reply: z.record(z.string(), z.unknown()),
    handle: async ({ routes }) => (openApiDocument ??= (await import('../openapi.ts')).toOpenApi(routes)),
  }),
};
