import { expect, test, vi } from 'vitest';
import { createActor, SimulatedClock } from 'xstate';
import { remoteNodeMachine } from '../../../machines/remote-node.ts';

const RENEWAL_TIMEOUT_MS = 6000;
const LEASE_TIMEOUT_MS = 30_000;

function startNode() {
  const clock = new SimulatedClock();
  const port = {
    renewalTimeoutMs: RENEWAL_TIMEOUT_MS,
    leaseTimeoutMs: LEASE_TIMEOUT_MS,
    openSession: vi.fn(),
    closeSession: vi.fn(),
    revokeLease: vi.fn(),
  };
  const actor = createActor(remoteNodeMachine, { input: { port }, clock }).start();
  const getValue = () => actor.getSnapshot().value;
  const getTags = () => [...actor.getSnapshot().tags].sort();
  return { actor, clock, port, getValue, getTags };
}

function startServingNode() {
  const node = startNode();
  node.actor.send({ type: 'ACQUIRED', lease: 'first' });
  node.actor.send({ type: 'READY' });
  vi.clearAllMocks();
  return node;
}

test('a node without a presence entry expires after one lease period', () => {
  const { clock, port, getValue } = startNode();
  clock.increment(LEASE_TIMEOUT_MS);
  expect(getValue()).toEqual({ leased: { session: 'connecting', lease: 'expired' } });
  expect(port.openSession).not.toHaveBeenCalled();
});

test('a renewal restarts both timeouts and keeps the session', () => {
  const { actor, clock, port, getValue, getTags } = startServingNode();
  clock.increment(LEASE_TIMEOUT_MS - 1);
  expect(getTags()).toEqual(['ready']);
  actor.send({ type: 'RENEWED' });
  clock.increment(RENEWAL_TIMEOUT_MS - 1);
  expect(getTags()).toEqual(['ready', 'renewing']);
  clock.increment(LEASE_TIMEOUT_MS - RENEWAL_TIMEOUT_MS);
  expect(getValue()).toEqual({ leased: { session: 'serving', lease: { valid: 'overdue' } } });
  expect(port.closeSession).not.toHaveBeenCalled();
});

test('only an expired lease is revoked, one attempt at a time', () => {
  const { actor, clock, port, getValue } = startServingNode();
  actor.send({ type: 'REVOKE' });
  expect(port.revokeLease).not.toHaveBeenCalled();
  clock.increment(LEASE_TIMEOUT_MS);
  for (const type of ['REVOKE', 'REVOKE', 'REVOKE_FAILED', 'REVOKE', 'REVOKED'] as const)
    actor.send({ type });
  expect(port.revokeLease).toHaveBeenCalledTimes(2);
  expect(port.closeSession).toHaveBeenCalledOnce();
  expect(getValue()).toBe('lost');
});

test('a renewal during a revocation makes the lease valid again', () => {
  const { actor, clock, getTags } = startServingNode();
  clock.increment(LEASE_TIMEOUT_MS);
  for (const type of ['REVOKE', 'RENEWED', 'REVOKE_FAILED'] as const) actor.send({ type });
  expect(getTags()).toEqual(['ready', 'renewing']);
});

test.each([
  ['READY', 'STOPPING'],
  ['STOPPING', 'READY'],
] as const)('%s followed by %s leaves the node ready and stopping', (first, second) => {
  const { actor, getTags } = startNode();
  const onReady = vi.fn();
  actor.on('ready', onReady);
  actor.send({ type: first });
  expect(getTags()).toEqual([first.toLowerCase(), 'renewing'].sort());
  actor.send({ type: second });
  expect(getTags()).toEqual(['ready', 'renewing', 'stopping']);
  expect(onReady).toHaveBeenCalledOnce();
});

test('each end state is emitted once, after the snapshot has changed', () => {
  const { actor, getValue } = startServingNode();
  const ends: unknown[] = [];
  actor.on('ended', ({ isConfirmed }) => ends.push([getValue(), isConfirmed]));
  for (const type of ['REVOKED', 'REVOKED', 'RENEWED', 'RELEASED', 'RELEASED'] as const) actor.send({ type });
  expect(ends).toEqual([
    ['lost', false],
    ['stopped', true],
  ]);
});

test('a new lease closes the previous session before it opens the next', () => {
  const { actor, port, getValue } = startServingNode();
  actor.send({ type: 'ACQUIRED', lease: 'second' });
  expect(port.openSession).toHaveBeenCalledExactlyOnceWith('second');
  expect(port.closeSession).toHaveBeenCalledBefore(port.openSession);
  expect(getValue()).toEqual({ leased: { session: 'connecting', lease: { valid: 'renewed' } } });
});
