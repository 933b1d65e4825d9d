import { z } from 'zod';
import { listTools, ToolView } from '../../runtime/operations/queries/tools.ts';
import { canCallDirectly } from '../../runtime/work/agent/restrictions.ts';
import { defineRoute, McpParams, UnpagedQuery } from '../route.ts';

const toolListRoute = defineRoute({
  summary: 'The tools that can be called directly, or given to an agent',
  access: 'read',
  query: UnpagedQuery,
  reply: z.object({ tools: z.array(ToolView) }),
  handle: ({ runtime, caller }) => ({
    tools: listTools(runtime).filter(({ name }) => canCallDirectly(caller, name)),
  }),
});

export const toolRoutes = {
  'GET /mcp/v1/tools/list': toolListRoute,
  'POST /mcp/v1/tools/list': { ...toolListRoute, body: McpParams.extend({ cursor: z.string().optional() }) },
};
