import { assign, fromCallback, fromPromise, setup } from 'xstate';
import { ApiError } from './api.ts';
import { me } from './me.svelte.ts';

/** The path and message handler of one of the daemon's WebSocket streams. */
export interface StreamSource {
  /** Called for each connection, so the path can include a resume cursor. */
  path(): string;
  receive(message: never): void;
}

type ConnectionEvent = { type: 'OPENED' } | { type: 'CLOSED' } | { type: 'RETRY' };

const INITIAL_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 4000;

const socket = fromCallback<ConnectionEvent, StreamSource>(({ input: stream, sendBack }) => {
  const socket = new WebSocket(location.origin.replace(/^http/, 'ws') + stream.path());
  socket.onopen = () => sendBack({ type: 'OPENED' });
  socket.onclose = () => sendBack({ type: 'CLOSED' });
  socket.onmessage = ({ data }) => stream.receive(JSON.parse(data) as never);
  return () => {
    socket.onopen = socket.onclose = socket.onmessage = null;
    socket.close();
  };
});

/** Keeps a WebSocket open, reconnecting with exponential backoff, while the user is signed in. */
export const connectionMachine = setup({
  types: {
    input: {} as StreamSource,
    context: {} as { stream: StreamSource; failureCount: number },
    events: {} as ConnectionEvent,
  },
  actors: { socket, identify: fromPromise(() => me.load()) },
  delays: {
    backoff: ({ context }) => Math.min(INITIAL_BACKOFF_MS * 2 ** (context.failureCount - 1), MAX_BACKOFF_MS),
  },
}).createMachine({
  id: 'connection',
  context: ({ input }) => ({ stream: input, failureCount: 0 }),
  initial: 'identifying',
  states: {
    // Browsers hide the status of a failed WebSocket handshake, so an HTTP request checks for 401 first.
    identifying: {
      invoke: {
        src: 'identify',
        onDone: 'connected',
        onError: [
          {
            guard: ({ event }) => event.error instanceof ApiError && event.error.status === 401,
            target: 'signedOut',
          },
          { target: 'waiting' },
        ],
      },
    },
    connected: {
      invoke: { src: 'socket', input: ({ context }) => context.stream },
      on: { OPENED: { actions: assign({ failureCount: 0 }) }, CLOSED: 'waiting' },
    },
    waiting: {
      entry: assign({ failureCount: ({ context }) => context.failureCount + 1 }),
      after: { backoff: 'identifying' },
      on: { RETRY: 'identifying' },
    },
    signedOut: { on: { RETRY: 'identifying' } },
  },
});
