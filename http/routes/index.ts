import { analyticsRoutes } from './analytics.ts';
import { channelRoutes } from './channels.ts';
import { checkpointRoutes } from './checkpoints.ts';
import { configRoutes } from './config.ts';
import { evolutionRoutes } from './evolution.ts';
import { mcpRoutes } from './mcp.ts';
import { mcpEndpointRoutes } from './mcp-endpoint.ts';
import { memoryRoutes } from './memory.ts';
import { nodeRoutes } from './nodes.ts';
import { overviewRoutes } from './overview.ts';
import { inspectRoutes } from './inspect.ts';
import { addressRoutes } from './addresses.ts';
import { accessRoutes } from './access.ts';
import { approvalRoutes } from './approvals.ts';
import { jobRoutes } from './jobs.ts';
import { logRoutes } from './log.ts';
import { planControlRoutes } from './plan-control.ts';
import { planRoutes } from './plans.ts';
import { providerRoutes } from './providers.ts';
import { questionRoutes } from './questions.ts';
import { runRoutes } from './runs.ts';
import { scheduleRoutes } from './schedules.ts';
import { sessionRoutes } from './sessions.ts';
import { statusRoutes } from './status.ts';
import { steeringRoutes } from './steering.ts';
import { taskRoutes } from './tasks.ts';
import { tokenRoutes } from './tokens.ts';
import { toolRoutes } from './tools.ts';
import { workflowRoutes } from './workflows.ts';

/** The whole HTTP API, keyed by `METHOD /path`. */
export const routes = {
  ...jobRoutes,
  ...runRoutes,
  ...workflowRoutes,
  ...sessionRoutes,
  ...taskRoutes,
  ...checkpointRoutes,
  ...steeringRoutes,
  ...approvalRoutes,
  ...questionRoutes,
  ...logRoutes,
  ...addressRoutes,
  ...inspectRoutes,
  ...overviewRoutes,
  ...mcpEndpointRoutes,
  ...toolRoutes,
  ...mcpRoutes,
  ...nodeRoutes,
  ...channelRoutes,
  ...providerRoutes,
  ...scheduleRoutes,
  ...planRoutes,
  ...planControlRoutes,
  ...memoryRoutes,
  ...analyticsRoutes,
  ...tokenRoutes,
  ...statusRoutes,
  ...evolutionRoutes,
  ...configRoutes,
  ...accessRoutes,
};

/** The schemas of each route, without its handler. */
export type Routes = {
  [Key in keyof typeof routes]: Required<Pick<(typeof routes)[Key], 'query' | 'body' | 'reply'>>;
};
