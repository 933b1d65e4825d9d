import { toNodeHandler } from '@modelcontextprotocol/node';
import {
  type CallToolResult,
  createMcpHandler,
  ProtocolError,
  ProtocolErrorCode,
  Server,
} from '@modelcontextprotocol/server';
import { runWhileOpen } from '../../runtime/operations/commands/accept.ts';
import { PACKAGE_INFO } from '../../runtime/lib/package-info.ts';
import { parse } from '../../runtime/lib/parse.ts';
import { toToolDeclaration } from '../../runtime/work/tool.ts';
import { toErrorReply } from '../errors.ts';
import type { RouteRequest } from '../route.ts';
import { type EndpointToolContext, type EndpointTool, getAllowedTools } from './tools.ts';

/** Sized for a model's context window. */
const MAX_RESULT_CHARACTERS = 48_000;

const INSTRUCTIONS =
  'Troupe runs AI agents. Start one with start_job, or with start_run to steer it later, and follow it with get_work. Work goes on until it ends or kill_work ends it.';

/** Errors are returned as tool results, so that a model can read them and retry. */
async function callTool(
  tool: EndpointTool,
  args: unknown,
  context: EndpointToolContext,
): Promise<CallToolResult> {
  const { store, logger } = context.runtime;
  try {
    const parsed = parse(tool.input, args, `arguments for ${tool.name}`);
    await store.tryCommit();
    const result = await runWhileOpen(context.runtime, () => tool.handle(parsed, context));
    await store.tryCommit();
    return {
      content: [{ type: 'text', text: typeof result === 'string' ? result : JSON.stringify(result) }],
    };
  } catch (error) {
    return { content: [{ type: 'text', text: toErrorReply(error, logger).body.error }], isError: true };
  }
}

function createServer({ runtime, caller, getSignal }: RouteRequest): Server {
  const tools = getAllowedTools(runtime, caller);
  const server = new Server(PACKAGE_INFO, { capabilities: { tools: {} }, instructions: INSTRUCTIONS });
  server.setRequestHandler('tools/list', () => ({
    tools: [...tools.values()].map((tool) => {
      const { inputSchema, ...declaration } = toToolDeclaration(tool);
      const annotations = { readOnlyHint: tool.access === 'read' };
      return { ...declaration, inputSchema: { ...inputSchema, type: 'object' as const }, annotations };
    }),
  }));
  server.setRequestHandler('tools/call', ({ params }) => {
    const tool = tools.get(params.name);
    if (!tool) {
      throw new ProtocolError(
        ProtocolErrorCode.InvalidParams,
        `The role ${caller.role} has no tool of that name. It has: ${[...tools.keys()].join(', ')}.`,
      );
    }
    const context = { runtime, caller, resultLimit: MAX_RESULT_CHARACTERS, signal: getSignal() };
    return callTool(tool, params.arguments ?? {}, context);
  });
  return server;
}

/** Stateless: each request gets a new server, so a revoked token cannot keep a session. */
export async function serveMcp(request: RouteRequest): Promise<void> {
  const { ctx, body } = request;
  ctx.respond = false;
  // SSE sends keep-alive comments, which prevent client and proxy timeouts during a long wait.
  const handler = createMcpHandler(() => createServer(request), { responseMode: 'sse' });
  await toNodeHandler(handler)(ctx.req, ctx.res, body);
}
