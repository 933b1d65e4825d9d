import { type IncomingMessage, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { type WebSocket, WebSocketServer } from 'ws';
import { z } from 'zod';
import { Inspector } from '../inspect/inspector.ts';
import { streamInspection } from '../inspect/stream.ts';
import type { Caller } from '../runtime/tree/caller.ts';
import { resolveWork } from '../runtime/operations/commands/address.ts';
import { loadWork } from '../runtime/operations/history/queries.ts';
import { parse } from '../runtime/lib/parse.ts';
import { Refusal } from '../runtime/lib/refusal.ts';
import type { OperationContext } from '../runtime/operations/context.ts';
import { streamFeed } from '../runtime/operations/queries/feed.ts';
import { toErrorReply } from './errors.ts';
import type { Authenticator } from './authenticator.ts';
import { AfterQuery, assertRole, QueryFlag, ROLES } from './route.ts';

/** A client that does not accept a message within this time is disconnected. */
const SEND_TIMEOUT_MS = 5000;
const PING_INTERVAL_MS = 25_000;

/** Validates a request, and returns the messages to send. A thrown error rejects the upgrade. */
type SocketEndpoint = (
  runtime: OperationContext,
  caller: Caller,
  query: unknown,
  signal: AbortSignal,
) => Promise<AsyncIterable<object>>;

const FeedParameters = z.object({
  after: AfterQuery.shape.after.unwrap().optional(),
  events: QueryFlag.default(true),
  work: z.string().optional(),
});

const InspectParameters = z
  .object({ work: z.string().optional(), actor: z.string().optional() })
  .refine(({ work, actor }) => work === undefined || actor === undefined, 'Give work or actor, not both.');

export const socketEndpoints: Record<string, SocketEndpoint> = {
  async '/api/feed'(runtime, caller, query, signal) {
    const { work, ...rest } = parse(FeedParameters, query, 'query');
    const followed = work === undefined ? undefined : await loadWork(runtime, caller, work);
    return streamFeed(runtime, caller, { ...rest, work: followed }, signal);
  },

  async '/api/inspect'(runtime, caller, query, signal) {
    const { work, actor } = parse(InspectParameters, query, 'query');
    const inspector = Inspector.getInstance(runtime);
    if (actor !== undefined) {
      assertRole(caller, ROLES.operate);
      inspector.getServiceActor(actor);
    }
    return streamInspection(
      inspector,
      caller,
      work === undefined ? actor : resolveWork(runtime, caller, work),
      signal,
    );
  },
};

/** Sends one message at a time, and disconnects a client that stops reading. */
async function sendMessages(socket: WebSocket, messages: AsyncIterable<object>): Promise<void> {
  const pingTimer = setInterval(() => socket.ping(), PING_INTERVAL_MS);
  try {
    for await (const message of messages) {
      const sendTimer = setTimeout(() => socket.terminate(), SEND_TIMEOUT_MS);
      const sendError = await new Promise((resolve) => socket.send(JSON.stringify(message), resolve));
      clearTimeout(sendTimer);
      if (sendError) return;
      await setImmediate();
    }
    socket.close();
  } finally {
    clearInterval(pingTimer);
  }
}

/** Some clients send `Upgrade: h2c` with every request, and expect a normal response if it is ignored. */
export const isWebSocketUpgrade = ({ headers }: IncomingMessage): boolean =>
  headers.upgrade?.toLowerCase() === 'websocket';

/** Serves the WebSocket endpoints. They are send-only, and are authenticated like HTTP routes. */
export function createSocketServer(runtime: OperationContext, authenticator: Authenticator) {
  const server = new WebSocketServer({ noServer: true, maxPayload: 1024 });

  /** Waits for `started`. Node has removed its error listener from `connection`, so one is added first. */
  async function upgrade(
    request: IncomingMessage,
    connection: Duplex,
    head: Buffer,
    started?: Promise<unknown>,
  ) {
    const closed = new AbortController();
    connection.on('error', () => connection.destroy()).once('close', () => closed.abort());
    try {
      await started;
      authenticator.assertTrustedOrigin(request);
      const caller = authenticator.authenticate(request);
      const { pathname, searchParams } = new URL(request.url ?? '', authenticator.url);
      const endpoint = Object.hasOwn(socketEndpoints, pathname) ? socketEndpoints[pathname] : undefined;
      if (!endpoint)
        throw new Refusal('unknown', `There is no WebSocket at ${pathname}. The feed is at /api/feed.`);
      const messages = await endpoint(runtime, caller, Object.fromEntries(searchParams), closed.signal);
      if (connection.destroyed) return;
      const unwatch = authenticator.watchRevocation(request, caller, () => connection.destroy());
      closed.signal.addEventListener('abort', unwatch);
      server.handleUpgrade(request, connection, head, (socket) => {
        socket.on('error', () => socket.terminate());
        sendMessages(socket, messages).catch((error: unknown) => {
          if (!closed.signal.aborted && !runtime.isClosing)
            runtime.logger.error({ err: error }, 'a feed failed');
          socket.terminate();
        });
      });
    } catch (error) {
      const { status, body } = toErrorReply(error, runtime.logger);
      const headers = 'Content-Type: application/json\r\nConnection: close';
      connection.end(
        `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${JSON.stringify(body)}`,
        () => connection.destroy(),
      );
    }
  }

  function close(): void {
    server.close();
    for (const socket of server.clients) socket.terminate();
  }

  return { upgrade, close };
}
