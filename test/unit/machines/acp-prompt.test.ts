import { expect, test, vi } from 'vitest';
import { createActor, SimulatedClock } from 'xstate';
import { acpPromptMachine } from '../../../machines/acp-prompt.ts';

function startPrompt() {
  const clock = new SimulatedClock();
  const port = {
    hasOpenCalls: vi.fn(() => false),
    sendCancel: vi.fn(),
    withdrawRequests: vi.fn(),
    killProgram: vi.fn(),
  };
  const actor = createActor(acpPromptMachine, { input: { port }, clock }).start();
  return { actor, clock, port, getCause: () => actor.getSnapshot().context.cancelledFor };
}

test('a prompt is cancelled once, for the first cause', () => {
  const { actor, clock, port, getCause } = startPrompt();
  for (const type of ['OVER_BUDGET', 'STEER', 'PAUSE', 'STEER'] as const) actor.send({ type });
  clock.increment(1000);
  expect(getCause()).toBe('steer');
  expect(port.sendCancel).toHaveBeenCalledOnce();
  expect(port.withdrawRequests).toHaveBeenCalledOnce();
});

test('a pause cancels the prompt only when no tool call is open', () => {
  const { actor, port, getCause } = startPrompt();
  port.hasOpenCalls.mockReturnValueOnce(true);
  actor.send({ type: 'PAUSE' });
  expect(port.sendCancel).not.toHaveBeenCalled();
  actor.send({ type: 'PAUSE' });
  expect(getCause()).toBe('paused');
});

test('an exhausted budget cancels the prompt 250 ms after the first report', () => {
  const { actor, clock, getCause } = startPrompt();
  actor.send({ type: 'OVER_BUDGET' });
  clock.increment(249);
  actor.send({ type: 'OVER_BUDGET' });
  expect(getCause()).toBeUndefined();
  clock.increment(1);
  expect(getCause()).toBe('budget');
});

test('a program that does not confirm a cancel within 5 s is killed', () => {
  const { actor, clock, port } = startPrompt();
  actor.send({ type: 'STEER' });
  clock.increment(4999);
  expect(port.killProgram).not.toHaveBeenCalled();
  clock.increment(1);
  expect(port.killProgram).toHaveBeenCalledOnce();
});

test.each([
  ['OVER_BUDGET', undefined],
  ['STEER', 'steer'],
] as const)('a response after %s clears the timer and withdraws the requests', (type, expectedCause) => {
  const { actor, clock, port, getCause } = startPrompt();
  actor.send({ type });
  port.withdrawRequests.mockClear();
  actor.send({ type: 'SETTLED' });
  clock.increment(10_000);
  expect(actor.getSnapshot().status).toBe('done');
  expect(getCause()).toBe(expectedCause);
  expect(port.withdrawRequests).toHaveBeenCalledOnce();
  expect(port.killProgram).not.toHaveBeenCalled();
});
