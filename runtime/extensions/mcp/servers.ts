import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { ServiceHooks } from '../../operations/extension.ts';
import { toHeadline } from '../../lib/text.ts';
import type { Tool } from '../../work/types.ts';
import { waitWithTimeout } from '../../lib/async.ts';
import { mcpConfig } from './config.ts';
import { McpServer } from './server.ts';
import { McpProcessRegistry } from './process-registry.ts';

/** How long a start, reload or reconnect waits for servers. Slower ones connect in the background. */
const CONNECT_TIMEOUT_MS = 10_000;

/** Connects the configured MCP servers and publishes their tools in `runtime.tools`. */
export class McpServers implements ServiceHooks {
  readonly servers = new Map<string, McpServer>();
  /** Servers that were removed from the config and still have calls in flight. */
  readonly #draining = new Set<McpServer>();
  readonly processRegistry: McpProcessRegistry;
  #publishedTools: ReadonlySet<Tool> = new Set();

  private constructor(private readonly runtime: OperationContext) {
    this.processRegistry = new McpProcessRegistry(runtime.store);
  }

  static async start(runtime: OperationContext): Promise<McpServers> {
    const service = new McpServers(runtime);
    await service.processRegistry.reapOrphans();
    await service.reconfigure();
    return service;
  }

  async reconfigure(): Promise<void> {
    const { runtime, servers } = this;
    const { mcp } = mcpConfig.read(runtime.settings.config);
    for (const [name, server] of servers) {
      if (isDeepStrictEqual(mcp[name], server.config)) continue;
      servers.delete(name);
      this.#draining.add(server);
      void server.drain().then(() => this.#draining.delete(server));
      this.publishTools();
    }
    const added = Object.entries(mcp)
      .filter(([name]) => !servers.has(name))
      .map(([name, config]) => new McpServer(runtime, this, name, config));
    for (const server of added) servers.set(server.name, server);
    await waitWithTimeout(CONNECT_TIMEOUT_MS, Promise.all(added.map((server) => server.connect())));
    for (const { name, state, pendingStderr } of added) {
      if (state === 'connecting')
        runtime.logger.info({ server: name, stderr: pendingStderr }, 'an MCP server is still connecting');
    }
  }

  async reconnect(name: string): Promise<McpServer> {
    const server = this.servers.get(name);
    if (!server) {
      const names = [...this.servers.keys()].join(', ') || 'none';
      throw new Refusal('unknown', `There is no MCP server "${toHeadline(name)}". Configured: ${names}.`);
    }
    await waitWithTimeout(CONNECT_TIMEOUT_MS, server.reconnect());
    return server;
  }

  async stop(): Promise<void> {
    await Promise.all([...this.servers.values(), ...this.#draining].map((server) => server.close()));
  }

  publishTools(): void {
    const others = [...this.runtime.tools.values()].filter((tool) => !this.#publishedTools.has(tool));
    this.#publishedTools = new Set(this.servers.values().flatMap(({ tools }) => tools));
    this.runtime.tools = new Map([...others, ...this.#publishedTools].map((tool) => [tool.name, tool]));
  }
}
