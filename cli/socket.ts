import { on } from 'node:events';
import { json } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import { ApiError } from '../http/client.ts';
import { findDaemon, createUnreachableError } from './connection.ts';
import type { ClientOptions } from './options.ts';

/** The daemon pings every 25 s, so a connection that is idle for this long is half-open. */
const IDLE_TIMEOUT_MS = 60_000;
/** Reading pauses while this many messages are buffered. */
const HIGH_WATER_MARK = 16;

/** Yields a daemon WebSocket's messages. Throws `UnreachableError` on an abnormal close. */
export async function* readSocket<Message>(options: ClientOptions, path: string): AsyncGenerator<Message> {
  const { url, token } = findDaemon(options);
  const socket = new WebSocket(url + path, { headers: { authorization: `Bearer ${token}` } });
  using idleTimer = setTimeout(() => socket.terminate(), IDLE_TIMEOUT_MS);
  let failure: Error | undefined;
  socket
    .on('ping', () => idleTimer.refresh())
    .on('error', (error) => (failure ??= createUnreachableError(url, error)))
    .on(
      'close',
      (code) =>
        code === 1006 && (failure ??= createUnreachableError(url, new Error('the connection was lost'))),
    )
    .on('unexpected-response', async (_, response) => {
      // A non-JSON response comes from a proxy, and means that the daemon is unreachable.
      const body = (await json(response).catch(() => undefined)) as ApiError['body'] | undefined;
      if (body?.error) failure = new ApiError(response.statusCode ?? 0, body);
      socket.terminate();
    });
  try {
    for await (const [data] of on(socket, 'message', { close: ['close'], highWaterMark: HIGH_WATER_MARK })) {
      idleTimer.refresh();
      yield JSON.parse(String(data)) as Message;
    }
  } catch (error) {
    throw failure ?? error;
  } finally {
    socket.terminate();
  }
  if (failure) throw failure;
}
