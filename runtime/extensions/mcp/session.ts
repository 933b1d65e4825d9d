import {
  type CallToolResult,
  type Client,
  ProtocolError,
  isJSONRPCRequest,
  type RequestId,
  type Tool as RemoteTool,
} from '@modelcontextprotocol/client';
import { MAX_DELAY_MS, waitWithTimeout } from '../../lib/async.ts';
import { LenientClient } from './client.ts';
import { PACKAGE_INFO } from '../../lib/package-info.ts';
import type { McpLink } from './link.ts';

/** Long enough for a launcher such as `npx` to download the server first. */
const HANDSHAKE_TIMEOUT_MS = 120_000;
/** A stdio server may ignore `server/discover`. This is its second start, so no download is needed. */
const STDIO_DISCOVERY_TIMEOUT_MS = 30_000;
/** How long to wait for the response to a cancelled call. */
const CANCEL_ACK_TIMEOUT_MS = 250;
const INTERNAL_ERROR = -32603;

/** A `tools/call` request that has no response yet. */
interface PendingMcpRequest {
  /** Set when the request is sent, and cleared when its response arrives. */
  id?: RequestId;
  readonly streamAbort: AbortController;
  readonly responded: PromiseWithResolvers<void>;
}

export interface McpSessionHooks {
  onTools(tools: RemoteTool[]): void;
  /** The session accepts no more calls. `cause` is set if that is due to an error. */
  onRetired(cause?: unknown): void;
}

export interface McpCallOptions {
  signal: AbortSignal;
  /** Called if the server does not acknowledge a cancellation. If undefined, the session is closed instead. */
  onUnconfirmed: (() => void) | undefined;
}

/** One connection to a server, from the handshake until its link is closed. */
export class McpSession {
  readonly client: Client;
  /** Resolves once the link has ended. */
  readonly ended: Promise<void>;
  /** True if the server responded to the handshake with an error. */
  isHandshakeRejected = false;
  /** Keyed by the identity of the `arguments` object, because the SDK does not expose request ids. */
  readonly #pendingRequests = new Map<unknown, PendingMcpRequest>();
  /** The number of calls that have neither completed nor been aborted. */
  #activeCallCount = 0;
  #isRetired = false;
  #isProbing = false;
  readonly #closeRequested = Promise.withResolvers<void>();

  constructor(
    readonly link: McpLink,
    private readonly hooks: McpSessionHooks,
    /** Opens with `server/discover`, of revision 2026-07-28, and falls back to `initialize`. */
    discoversVersion: boolean,
  ) {
    const probe = link.pid === undefined ? {} : { timeoutMs: STDIO_DISCOVERY_TIMEOUT_MS };
    this.ended = this.#closeRequested.promise.then(() => link.end());
    this.client = new LenientClient(PACKAGE_INFO, {
      versionNegotiation: { mode: discoversVersion ? 'auto' : 'legacy', probe },
      listChanged: { tools: { autoRefresh: false, onChanged: () => void this.#refreshTools() } },
    });
  }

  async open(): Promise<void> {
    const { client, link } = this;
    await client.connect(link.transport, { timeout: HANDSHAKE_TIMEOUT_MS }).catch((error: unknown) => {
      this.isHandshakeRejected = error instanceof ProtocolError;
      throw error;
    });
    this.#interceptTransport();
    client.onclose = () => this.retire(new Error('The connection closed.'));
    await this.#listTools();
    // An HTTP server has no exit event, so a transport error triggers a liveness probe.
    if (link.pid === undefined) client.onerror = () => void this.#probeServer();
  }

  /** After an abort, rejects only once the server has responded or exited, or `onUnconfirmed` was called. */
  async call(tool: RemoteTool, args: object, options: McpCallOptions): Promise<CallToolResult> {
    const { signal } = options;
    const params = { name: tool.name, arguments: { ...args } };
    const pending: PendingMcpRequest = {
      streamAbort: new AbortController(),
      responded: Promise.withResolvers(),
    };
    this.#pendingRequests.set(params.arguments, pending);
    this.#activeCallCount++;
    try {
      return await this.client
        .callTool(params, { signal, timeout: MAX_DELAY_MS, toolDefinition: tool })
        .finally(() => {
          if (--this.#activeCallCount === 0 && this.#isRetired) this.#closeRequested.resolve();
        });
    } catch (error) {
      if (signal.aborted && pending.id !== undefined) await this.#confirmCancellation(pending, options);
      throw error;
    } finally {
      this.#pendingRequests.delete(params.arguments);
    }
  }

  /** Stops accepting calls, and closes the session when `#activeCallCount` reaches 0. */
  retire(cause?: unknown): void {
    if (!this.#isRetired) this.hooks.onRetired(cause);
    this.#isRetired = true;
    if (this.#activeCallCount === 0) this.#closeRequested.resolve();
  }

  close(): Promise<void> {
    this.retire();
    this.#closeRequested.resolve();
    return this.ended;
  }

  async #confirmCancellation(pending: PendingMcpRequest, { onUnconfirmed }: McpCallOptions): Promise<void> {
    await waitWithTimeout(CANCEL_ACK_TIMEOUT_MS, pending.responded.promise);
    pending.streamAbort.abort();
    if (pending.id === undefined) return;
    if (onUnconfirmed) return onUnconfirmed();
    this.retire();
    await Promise.race([pending.responded.promise, this.ended]);
  }

  async #listTools(): Promise<void> {
    const { tools } = await this.client.listTools(undefined, { cacheMode: 'refresh' });
    if (!this.#isRetired) this.hooks.onTools(tools);
  }

  async #refreshTools(): Promise<void> {
    if (!this.#isRetired) await this.#listTools().catch((error: unknown) => this.retire(error));
  }

  /** Not reentrant, because a failed probe triggers `onerror` again. */
  async #probeServer(): Promise<void> {
    if (this.#isProbing) return;
    this.#isProbing = true;
    await this.#refreshTools();
    this.#isProbing = false;
  }

  /** The SDK drops a response that follows a cancellation, and never times out on a broken stream. */
  #interceptTransport(): void {
    const { transport } = this.link;
    const send = transport.send.bind(transport);
    const dispatchMessage = transport.onmessage;

    transport.onmessage = (message, extra) => {
      for (const pending of this.#pendingRequests.values()) {
        if ('method' in message || pending.id !== message.id) continue;
        pending.id = undefined;
        pending.responded.resolve();
      }
      dispatchMessage?.(message, extra);
    };

    transport.send = (message, options) => {
      const pending = isJSONRPCRequest(message) && this.#pendingRequests.get(message.params?.arguments);
      if (!pending) return send(message, options);
      const id = (pending.id = message.id);
      options?.requestSignal?.addEventListener('abort', () => pending.streamAbort.abort());
      const error = { code: INTERNAL_ERROR, message: 'The connection was lost, so the outcome is unknown.' };
      return send(message, {
        ...options,
        requestSignal: pending.streamAbort.signal,
        onRequestStreamEnd: () => pending.id === id && dispatchMessage?.({ jsonrpc: '2.0', id, error }),
      });
    };
  }
}
