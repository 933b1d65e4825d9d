import { assertEvent, emit, setup } from 'xstate';

export interface RemoteNodePort {
  /** Milliseconds after a renewal at which the node counts as unreachable. */
  readonly renewalTimeoutMs: number;
  /** Milliseconds after a renewal at which a running node has detected the lease's end and killed its work. */
  readonly leaseTimeoutMs: number;
  openSession(lease: string): void;
  closeSession(): void;
  /** Tries to revoke the lease. Sends REVOKED or REVOKE_FAILED, unless it finds a newer presence entry. */
  revokeLease(): void;
}

export type RemoteNodeEvent =
  | { type: 'ACQUIRED'; lease: string }
  | { type: 'RENEWED' | 'RELEASED' | 'REVOKE' | 'REVOKED' | 'REVOKE_FAILED' | 'READY' | 'STOPPING' };

/** The daemon's view of one node. It starts without a session, so a node gets one lease period to appear. */
export const remoteNodeMachine = setup({
  types: {
    input: {} as { port: RemoteNodePort },
    context: {} as { port: RemoteNodePort },
    events: {} as RemoteNodeEvent,
    // These are emitted because their listeners read the snapshot, which a port action would see out of date.
    emitted: {} as { type: 'ready' } | { type: 'ended'; isConfirmed: boolean },
    tags: {} as 'ready' | 'stopping' | 'renewing',
  },
  delays: {
    renewalTimeout: ({ context }) => context.port.renewalTimeoutMs,
    leaseTimeout: ({ context }) => context.port.leaseTimeoutMs,
  },
  actions: {
    openSession({ context, event }) {
      assertEvent(event, 'ACQUIRED');
      context.port.openSession(event.lease);
    },
    closeSession: ({ context }) => context.port.closeSession(),
    revokeLease: ({ context }) => context.port.revokeLease(),
    emitReady: emit({ type: 'ready' }),
    emitLost: emit({ type: 'ended', isConfirmed: false }),
    emitStopped: emit({ type: 'ended', isConfirmed: true }),
  },
}).createMachine({
  id: 'remote_node',
  context: ({ input }) => input,
  initial: 'leased',
  on: { ACQUIRED: { target: '.leased', actions: 'openSession' } },
  states: {
    leased: {
      type: 'parallel',
      exit: 'closeSession',
      on: { REVOKED: 'lost', RELEASED: 'stopped' },
      states: {
        session: {
          initial: 'connecting',
          states: {
            connecting: {
              on: { READY: { target: 'serving', actions: 'emitReady' }, STOPPING: 'stopping_early' },
            },
            serving: { tags: 'ready', on: { STOPPING: 'stopping' } },
            /** It began to shut down while it was still terminating the work of an earlier session. */
            stopping_early: { tags: 'stopping', on: { READY: { target: 'stopping', actions: 'emitReady' } } },
            stopping: { tags: ['ready', 'stopping'] },
          },
        },
        lease: {
          initial: 'valid',
          on: { RENEWED: '.valid' },
          states: {
            valid: {
              initial: 'renewed',
              after: { leaseTimeout: 'expired' },
              states: { renewed: { tags: 'renewing', after: { renewalTimeout: 'overdue' } }, overdue: {} },
            },
            expired: { on: { REVOKE: 'revoking' } },
            revoking: { entry: 'revokeLease', on: { REVOKE_FAILED: 'expired' } },
          },
        },
      },
    },
    /** The state of its work is unknown. */
    lost: { entry: 'emitLost', on: { RELEASED: 'stopped' } },
    /** All its work has terminated. */
    stopped: { entry: 'emitStopped', on: { REVOKED: 'lost' } },
  },
});
