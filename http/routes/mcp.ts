import { z } from 'zod';
import { mcpExtension } from '../../runtime/extensions/mcp/index.ts';
import { McpServerView, toMcpServerView } from '../../runtime/extensions/mcp/views.ts';
import { defineRoute, UnpagedQuery } from '../route.ts';

export const mcpRoutes = {
  'GET /api/mcp/servers': defineRoute({
    summary: 'The configured MCP servers and their states',
    access: 'oversee',
    query: UnpagedQuery,
    reply: z.object({ servers: z.array(McpServerView) }),
    handle: ({ runtime }) => ({
      servers: [...runtime.extensions.getService(mcpExtension).servers.values()].map(toMcpServerView),
    }),
  }),

  'POST /api/mcp/servers/:id/reconnect': defineRoute({
    summary: "Close an MCP server's connection, abort its calls, and reconnect",
    access: 'operate',
    worksOnFullDisk: true,
    reply: McpServerView,
    handle: async ({ runtime, id }) =>
      toMcpServerView(await runtime.extensions.getService(mcpExtension).reconnect(id)),
  }),
};
