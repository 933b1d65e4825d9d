import { z } from 'zod';
import type { McpServer } from './server.ts';

export const McpServerView = z.object({
  name: z.string(),
  transport: z.enum(['stdio', 'http']),
  /** The command or the URL's origin. Arguments, path and query are omitted because they may hold secrets. */
  target: z.string(),
  state: z.enum(['connecting', 'connected', 'down']),
  since_unix_ms: z.number(),
  tools: z.number(),
  omitted_tools: z.array(z.object({ name: z.string(), reason: z.string() })),
  /** The name and version that the server reported in the handshake. */
  software: z.string().optional(),
  pid: z.number().optional(),
  error: z.string().optional(),
  /** The end of a stdio server's stderr, while its handshake is pending. */
  stderr: z.string().optional(),
});
export type McpServerView = z.infer<typeof McpServerView>;

export function toMcpServerView({
  name,
  config,
  state,
  changedAt,
  tools,
  omittedTools,
  pendingStderr,
  session,
  error,
}: McpServer): McpServerView {
  const url = config.url === undefined ? undefined : new URL(config.url);
  const software = session?.client.getServerVersion();
  return {
    name,
    transport: url ? 'http' : 'stdio',
    target: url ? url.origin : (config.command ?? ''),
    state,
    since_unix_ms: changedAt,
    tools: tools.length,
    omitted_tools: [...omittedTools],
    software: software && `${software.name} ${software.version}`,
    pid: session?.link.pid,
    error,
    stderr: pendingStderr,
  };
}
