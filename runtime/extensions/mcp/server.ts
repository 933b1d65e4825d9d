import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult, Tool as RemoteTool } from '@modelcontextprotocol/client';
import { waitFor } from 'xstate';
import type { ConnectionActor, ConnectionAttempt } from '../../../machines/connection.ts';
import { resolveUserPath } from '../../lib/paths.ts';
import { redactSecrets } from '../../lib/redaction.ts';
import { getErrorMessage } from '../../lib/refusal.ts';
import { truncate } from '../../lib/text.ts';
import { createConnection } from '../../operations/connection.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { WorkTypes } from '../../tree/work.ts';
import type { Tool } from '../../work/types.ts';
import type { McpServerConfig } from './config.ts';
import type { McpLink } from './link.ts';
import type { McpProcessRegistry } from './process-registry.ts';
import type { McpSession, McpSessionHooks } from './session.ts';
import type { OmittedTool } from './tools.ts';

const STDERR_TAIL_LENGTH = 1000;

interface McpServerHost {
  readonly servers: ReadonlyMap<string, McpServer>;
  readonly processRegistry: McpProcessRegistry;
  publishTools(): void;
}

/** Maintains the connection to one configured server, and routes calls to it. */
export class McpServer {
  /** The last listing. It is retained while the server is down, so an outage removes no agent's tools. */
  tools: readonly Tool[] = [];
  omittedTools: readonly OmittedTool[] = [];
  /** The session that accepts new calls. */
  session: McpSession | undefined;
  changedAt = Date.now();

  /** All sessions, including those that are opening or closing. */
  readonly #sessions = new Set<McpSession>();
  readonly #connection: ConnectionActor;
  /** Resolves when all attempts have settled. Each waits until the previous one has released its link. */
  #attempts = Promise.resolve();

  constructor(
    private readonly runtime: OperationContext,
    private readonly host: McpServerHost,
    readonly name: string,
    readonly config: McpServerConfig,
  ) {
    this.#connection = createConnection(runtime, `mcp/${name}`, (attempt) => {
      this.#attempts = this.#attempts.then(() => this.#open(attempt));
    });
  }

  /** Why the last session or attempt failed. */
  get error(): string | undefined {
    return this.#connection.getSnapshot().context.error;
  }

  get state() {
    return this.session ? 'connected' : this.#isConnecting && !this.error ? 'connecting' : 'down';
  }

  /** The stderr of a stdio server whose handshake is pending. It may contain a login prompt. */
  get pendingStderr(): string | undefined {
    return (this.#isConnecting && this.#readStderr([...this.#sessions].at(-1)?.link)) || undefined;
  }

  get #isConnecting(): boolean {
    return this.#connection.getSnapshot().matches({ active: 'connecting' });
  }

  /** Skips any backoff delay, and resolves when the attempt has succeeded or failed. */
  async connect(signal?: AbortSignal): Promise<void> {
    this.#connection.send({ type: 'CONNECT' });
    await waitFor(this.#connection, () => !this.#isConnecting, { signal });
  }

  /** Aborts the calls in flight. */
  async reconnect(): Promise<void> {
    this.#connection.send({ type: 'RESET' });
    await this.#closeSessions();
    await this.connect();
  }

  close(): Promise<void> {
    this.#connection.send({ type: 'STOP' });
    return this.#closeSessions();
  }

  /** Stops accepting calls, and resolves when those in flight have completed. */
  async drain(): Promise<void> {
    this.#connection.send({ type: 'STOP' });
    for (const session of this.#sessions) session.retire();
    await Promise.all([this.#attempts, ...[...this.#sessions].map(({ ended }) => ended)]);
  }

  async #call(
    tool: RemoteTool,
    args: object,
    call: WorkTypes['tool_call'],
    isRetry = false,
  ): Promise<CallToolResult> {
    const { signal } = call;
    if (!this.session) await this.connect(signal);
    signal.throwIfAborted();
    const { session, config, name } = this;
    if (!session) throw new Error(`The MCP server ${name} is down, so nothing ran. ${this.error ?? ''}`);

    const restarts = config.command !== undefined && config.restart_on_cancel !== false;
    const onUnconfirmed = restarts ? undefined : () => (call.isCancelUnconfirmed = true);
    try {
      return await session.call(tool, args, { signal, onUnconfirmed });
    } catch (error) {
      // A 404 means that the session has expired and the call did not run.
      if ((error as { status?: unknown }).status === 404 && !isRetry) {
        session.retire();
        return this.#call(tool, args, call, true);
      }
      // The stderr of a running server is omitted, because it also covers other agents' calls.
      const endedLink = session.link.getExitReason?.() ? session.link : undefined;
      throw new Error(`The MCP server ${name} failed the call. ${this.#describeError(error, endedLink)}`, {
        cause: error,
      });
    }
  }

  /** An agent keeps its tools across a config reload, which may have replaced this server. */
  readonly #callCurrentServer = (tool: RemoteTool, args: object, call: WorkTypes['tool_call']) => {
    const server = this.host.servers.get(this.name);
    if (!server) throw new Error(`The MCP server ${this.name} is no longer configured.`);
    return server.#call(tool, args, call);
  };

  /**
   * Some stdio servers exit on any message that precedes `initialize`, so only one that has rejected
   * `initialize` is restarted with `server/discover`.
   */
  async #open(attempt: ConnectionAttempt, discoversVersion = this.config.url !== undefined): Promise<void> {
    const { signal } = attempt;
    let session: McpSession | undefined;
    try {
      const [{ McpSession }, { toTools }] = await Promise.all([import('./session.ts'), import('./tools.ts')]);
      const hooks: McpSessionHooks = {
        onTools: (listing) => this.#setTools(toTools(this.name, listing, this.#callCurrentServer)),
        onRetired: (cause) => this.session === opened && this.#reportDisconnect(attempt, cause, opened.link),
      };
      signal.throwIfAborted();
      const opened: McpSession = (session = new McpSession(await this.#openLink(), hooks, discoversVersion));
      this.#sessions.add(opened);
      void opened.ended.then(() => this.#sessions.delete(opened));
      if (!signal.aborted) await opened.open();
      signal.throwIfAborted();
      this.#setSession(opened);
      signal.addEventListener('abort', () => this.#setSession(undefined));
      attempt.send({ type: 'CONNECTED' });
    } catch (error) {
      const retriesWithDiscovery = session?.isHandshakeRejected && !discoversVersion;
      if (!retriesWithDiscovery && !signal.aborted) this.#reportDisconnect(attempt, error, session?.link);
      await session?.close();
      if (retriesWithDiscovery) await this.#open(attempt, true);
    }
  }

  #setSession(session: McpSession | undefined): void {
    this.session = session;
    this.changedAt = Date.now();
  }

  #setTools({ tools, omitted }: { tools: Tool[]; omitted: OmittedTool[] }): void {
    if (omitted.length > 0 && !isDeepStrictEqual(omitted, this.omittedTools))
      this.runtime.logger.error({ server: this.name, omitted }, 'tools of an MCP server are omitted');
    this.tools = tools;
    this.omittedTools = omitted;
    this.host.publishTools();
  }

  async #openLink(): Promise<McpLink> {
    const { runtime, config, host, name } = this;
    const { command = '', url } = config;
    if (url !== undefined) return (await import('./http-link.ts')).openHttpLink(url, config);

    // Not the workspace, where an agent could write files that a launcher would execute.
    const defaultDirectory = join(runtime.dataDir, 'mcp', name);
    const cwd = resolveUserPath(dirname(runtime.configFile), config.cwd ?? defaultDirectory);
    if (cwd === defaultDirectory) mkdirSync(defaultDirectory, { recursive: true });
    const { openStdioLink } = await import('./stdio-link.ts');
    return host.processRegistry.track((trace) => openStdioLink(command, config, cwd, trace));
  }

  /** Without a `cause` the session was closed deliberately, and the next one opens immediately. */
  #reportDisconnect({ send }: ConnectionAttempt, cause: unknown, link: McpLink | undefined): void {
    const error = cause === undefined ? undefined : this.#describeError(cause, link);
    if (error && !this.error)
      this.runtime.logger.error({ server: this.name, error }, 'an MCP server is down');
    send({ type: 'DISCONNECTED', error });
  }

  async #closeSessions(): Promise<void> {
    await Promise.all([this.#attempts, ...[...this.#sessions].map((session) => session.close())]);
  }

  #describeError(error: unknown, link: McpLink | undefined): string {
    const { cause } = error as { cause?: unknown };
    const summary =
      link?.getExitReason?.() ?? getErrorMessage(error) + (cause ? `: ${getErrorMessage(cause)}` : '');
    return `${truncate(this.#redact(summary), 2000)} ${this.#readStderr(link)}`.trim();
  }

  #readStderr(link: McpLink | undefined): string {
    return this.#redact(link?.readStderr?.() ?? '')
      .trim()
      .slice(-STDERR_TAIL_LENGTH);
  }

  /** Servers may print their environment. */
  #redact(text: string): string {
    for (const variable of this.runtime.settings.secretEnv)
      text = redactSecrets(text, [process.env[variable]], `[${variable}]`);
    return text;
  }
}
