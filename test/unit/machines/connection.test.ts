import { expect, test } from 'vitest';
import { createActor, SimulatedClock } from 'xstate';
import { connectionMachine } from '../../../machines/connection.ts';

const CONNECTING = { active: 'connecting' };
const CONNECTED = { active: 'connected' };

/** Starts the first attempt of a connection whose backoff is 100 ms, doubled after each failure. */
function startConnection() {
  const clock = new SimulatedClock();
  const attempts = [];
  const input = { open: (attempt) => attempts.push(attempt), getBackoffMs: (count) => 100 * 2 ** count };
  const actor = createActor(connectionMachine, { clock, input }).start();
  actor.send({ type: 'CONNECT' });
  return {
    actor,
    clock,
    attempts,
    getState: () => actor.getSnapshot().value,
    getContext: () => actor.getSnapshot().context,
    succeedAttempt: () => attempts.at(-1).send({ type: 'CONNECTED' }),
    failAttempt: (fields) => attempts.at(-1).send({ type: 'DISCONNECTED', error: 'refused', ...fields }),
  };
}

test('each retry waits for the backoff delay, or for retryAfterMs if that is longer', () => {
  const { clock, attempts, getState, failAttempt } = startConnection();
  for (const [retryAfterMs, expectedDelayMs] of [
    [undefined, 100],
    [50, 200],
    [5000, 5000],
  ]) {
    failAttempt({ retryAfterMs });
    clock.increment(expectedDelayMs - 1);
    expect(getState()).toBe('backing_off');
    clock.increment(1);
    expect(getState()).toEqual(CONNECTING);
  }
  expect(attempts.map(({ signal }) => signal.aborted)).toEqual([true, true, true, false]);
});

test('CONNECT skips the backoff delay, and the error is kept until an attempt succeeds', () => {
  const { actor, clock, attempts, getState, getContext, succeedAttempt, failAttempt } = startConnection();
  failAttempt();
  actor.send({ type: 'CONNECT' });
  actor.send({ type: 'CONNECT' });
  expect([getState(), getContext().error]).toEqual([CONNECTING, 'refused']);
  succeedAttempt();
  clock.increment(1000);
  expect([getState(), getContext().error, attempts.length]).toEqual([CONNECTED, undefined, 2]);
});

test.each([
  [59_999, 200],
  [60_000, 100],
])('after a connection of %i ms, the retry delay is %i ms', (durationMs, expectedDelayMs) => {
  const { clock, getContext, succeedAttempt, failAttempt } = startConnection();
  failAttempt();
  clock.increment(100);
  succeedAttempt();
  clock.increment(durationMs);
  failAttempt();
  expect(getContext().retryDelayMs).toBe(expectedDelayMs);
});

test('a disconnection without an error starts a new attempt immediately', () => {
  const { attempts, getState, getContext, succeedAttempt } = startConnection();
  succeedAttempt();
  attempts[0].send({ type: 'DISCONNECTED' });
  expect([getState(), getContext().failureCount]).toEqual([CONNECTING, 0]);
  expect(attempts.map(({ signal }) => signal.aborted)).toEqual([true, false]);
});

test("RESET clears the error and the backoff, and the aborted attempt's events are ignored", () => {
  const { actor, clock, attempts, getState, getContext, failAttempt } = startConnection();
  failAttempt();
  clock.increment(100);
  actor.send({ type: 'RESET' });
  expect(getContext()).toMatchObject({ error: undefined, failureCount: 0 });
  actor.send({ type: 'CONNECT' });
  attempts[1].send({ type: 'CONNECTED' });
  attempts[1].send({ type: 'DISCONNECTED', error: 'late' });
  expect([getState(), attempts.length]).toEqual([CONNECTING, 3]);
});

test.each([false, true])('STOP aborts the attempt and starts no other (backing off: %s)', (isBackingOff) => {
  const { actor, clock, attempts, getState, failAttempt } = startConnection();
  if (isBackingOff) failAttempt();
  actor.send({ type: 'STOP' });
  clock.increment(1000);
  expect(getState()).toBe('stopped');
  expect(attempts.map(({ signal }) => signal.aborted)).toEqual([true]);
});
