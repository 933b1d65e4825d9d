import { z } from 'zod';
import type { ConfigIssue } from '../../config/validation.ts';
import { HttpUrl } from '../../config/secrets.ts';
import { defineConfigSection } from '../../config/section.ts';

const McpServerConfig = z.strictObject({
  // A stdio server
  command: z.string().min(1).optional(),
  args: z.array(z.string()).optional(),
  cwd: z.string().min(1).optional(),
  env: z.record(z.string(), z.string()).optional(),
  /** The names of the daemon's secret variables that the server inherits. */
  secrets_env: z.array(z.string()).optional(),
  /** Defaults to true. Only terminating the process guarantees that a cancelled call has stopped. */
  restart_on_cancel: z.boolean().optional(),

  // A Streamable HTTP server
  url: HttpUrl.optional(),
  token_env: z.string().min(1).optional(),
  /** The header that carries the token, in place of `Authorization: Bearer`. */
  token_header: z
    .string()
    .regex(/^[\w-]+$/, 'must be the name of a header')
    .optional(),
});
export type McpServerConfig = z.infer<typeof McpServerConfig>;

/** Excludes `TOOL_NAME_SEPARATOR`, so qualified tool names are unambiguous. */
const SERVER_NAME = /^(?=.{1,32}$)[A-Za-z][A-Za-z0-9-]*(_[A-Za-z0-9-]+)*$/;
const KEYS_BY_TRANSPORT = {
  command: ['args', 'cwd', 'env', 'secrets_env', 'restart_on_cancel'],
  url: ['token_env', 'token_header'],
} as const;

/** Yields the issues of one `[mcp.NAME]` table that the schema cannot express. */
function* validateMcpServer(name: string, server: McpServerConfig): Generator<ConfigIssue> {
  const createIssue = (cause: string, ...keys: string[]) => ({ path: ['mcp', name, ...keys], cause });
  if (!SERVER_NAME.test(name)) {
    yield createIssue(
      'must be named with up to 32 letters, digits, dashes and single underscores, a letter first',
    );
  }
  if ((server.command === undefined) === (server.url === undefined)) {
    yield createIssue('must have either a command or a url');
    return;
  }
  const otherTransport = server.url === undefined ? 'url' : 'command';
  for (const key of KEYS_BY_TRANSPORT[otherTransport]) {
    if (server[key] !== undefined)
      yield createIssue(`applies only to a server that has a ${otherTransport}`, key);
  }
}

export const mcpConfig = defineConfigSection({
  shape: { mcp: z.record(z.string(), McpServerConfig).default({}) },
  validate: ({ mcp }) =>
    Object.entries(mcp).flatMap(([name, server]) => [...validateMcpServer(name, server)]),
  listToolNamespaces: ({ mcp }) => Object.keys(mcp),
});
