import { type ActorRefFrom, assign, fromCallback, setup } from 'xstate';

interface Disconnection {
  /** Undefined for a deliberate close, after which the next attempt starts immediately. */
  error?: string | undefined;
  /** The minimum retry delay that the service has requested. */
  retryAfterMs?: number | undefined;
}

type AttemptEvent = { type: 'CONNECTED' } | ({ type: 'DISCONNECTED' } & Disconnection);

export interface ConnectionAttempt {
  /** Aborts when the machine leaves `active`. `send` has no effect after that. */
  readonly signal: AbortSignal;
  readonly send: (event: AttemptEvent) => void;
}

export interface ConnectionPort {
  open(attempt: ConnectionAttempt): void;
  /** The delay before a retry. `failureCount` excludes the failure that causes this retry. */
  getBackoffMs(failureCount: number): number;
}

interface ConnectionContext {
  readonly port: ConnectionPort;
  /** The last failure, until an attempt succeeds. */
  readonly error: string | undefined;
  readonly failureCount: number;
  readonly retryDelayMs: number;
}

/** A shorter connection does not reset the backoff, so a crash loop does not cause rapid retries. */
const STABLE_CONNECTION_MS = 60_000;

/** Keeps a connection to an external service open, and retries with backoff. */
export const connectionMachine = setup({
  types: {} as {
    context: ConnectionContext;
    events: AttemptEvent | { type: 'CONNECT' } | { type: 'RESET' } | { type: 'STOP' };
    input: ConnectionPort;
  },
  actors: {
    attempt: fromCallback<AttemptEvent, ConnectionPort>(({ input: port, sendBack }) => {
      const controller = new AbortController();
      port.open({ signal: controller.signal, send: sendBack });
      return () => controller.abort();
    }),
  },
  actions: {
    recordFailure: assign(({ context: { port, failureCount } }, failure: Disconnection) => ({
      error: failure.error,
      failureCount: failureCount + 1,
      retryDelayMs: Math.max(failure.retryAfterMs ?? 0, port.getBackoffMs(failureCount)),
    })),
    clearError: assign({ error: undefined }),
    resetBackoff: assign({ failureCount: 0 }),
  },
  guards: { hasError: ({ event }) => event.type === 'DISCONNECTED' && event.error !== undefined },
  delays: { retryDelay: ({ context }) => context.retryDelayMs, stablePeriod: STABLE_CONNECTION_MS },
}).createMachine({
  id: 'connection',
  context: ({ input: port }) => ({ port, error: undefined, failureCount: 0, retryDelayMs: 0 }),
  initial: 'idle',
  on: { RESET: { target: '.idle', actions: ['clearError', 'resetBackoff'] }, STOP: '.stopped' },
  states: {
    idle: { on: { CONNECT: 'active' } },
    active: {
      invoke: { src: 'attempt', input: ({ context }) => context.port },
      initial: 'connecting',
      on: {
        DISCONNECTED: [
          {
            guard: 'hasError',
            target: 'backing_off',
            actions: { type: 'recordFailure', params: ({ event }) => event },
          },
          { target: 'active', reenter: true },
        ],
      },
      states: {
        connecting: { on: { CONNECTED: 'connected' } },
        connected: { entry: 'clearError', after: { stablePeriod: { actions: 'resetBackoff' } } },
      },
    },
    backing_off: { after: { retryDelay: 'active' }, on: { CONNECT: 'active' } },
    stopped: { type: 'final' },
  },
});

export type ConnectionActor = ActorRefFrom<typeof connectionMachine>;
