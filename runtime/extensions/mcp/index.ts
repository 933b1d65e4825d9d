import { defineExtension } from '../../operations/extension.ts';
import { mcpConfig } from './config.ts';
import { McpServers } from './servers.ts';

const DEPENDENCY_STATES = { connecting: 'unknown', connected: 'up', down: 'down' } as const;

/** Gives agents the tools of external MCP servers. */
export const mcpExtension = defineExtension({
  name: 'mcp',
  config: mcpConfig,
  start: (context) => McpServers.start(context),
  status: ({ servers }: McpServers) => ({
    dependencies: [...servers.values()].map(({ name, state, error }) => ({
      kind: 'mcp',
      name,
      state: DEPENDENCY_STATES[state],
      error,
    })),
  }),
});
