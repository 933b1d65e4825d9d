import { z } from 'zod';
import { defineRoute, type RouteRequest } from '../route.ts';

const handleMcpRequest = async (request: RouteRequest) =>
  (await import('../mcp/endpoint.ts')).serveMcp(request);

/** MCP requires a stateless server to respond to GET and DELETE with 405. */
const createSessionRoute = (summary: string) =>
  defineRoute({ summary, access: 'read', reply: z.unknown(), handle: handleMcpRequest });

export const mcpEndpointRoutes = {
  'POST /mcp': defineRoute({
    summary: 'The MCP endpoint (Streamable HTTP). A viewer gets only the tools that read',
    access: 'read',
    body: z.unknown(),
    reply: z.unknown(),
    handle: handleMcpRequest,
  }),
  'GET /mcp': createSessionRoute('Returns 405: the MCP endpoint has no server-initiated stream'),
  'DELETE /mcp': createSessionRoute('Returns 405: the MCP endpoint is stateless'),
};
