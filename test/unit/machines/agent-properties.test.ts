import * as fc from 'fast-check';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { createActor, fromTransition } from 'xstate';
import {
  createDefect,
  createModelFailure,
  createReply,
  createStop,
  FakeAgent,
  type FakeAgentEvent,
} from './fake-agent.ts';

const END_STATES = ['succeeded', 'failed', 'cancelled'];
const MAX_EVENTS_UNTIL_END = 10;

const rules = fc.record({
  maxSteps: fc.integer({ min: 1, max: 12 }),
  maxRetries: fc.nat(3),
  maxRestarts: fc.nat(3),
  compaction: fc.boolean(),
  onBudget: fc.constantFrom('fail', 'park'),
});

const weight = <Value>(weight: number, arbitrary: fc.Arbitrary<Value>) => ({ weight, arbitrary });

/** The result of a model call. It is ignored if the pending effect is of another kind. */
const modelResult = fc.oneof(
  weight(
    10,
    fc.record({
      event: fc.option(fc.nat(96)).map(createReply),
      changes: fc.oneof(
        weight(10, fc.constant({ openCallCount: 1 })),
        weight(2, fc.constant({ isAwaitingChildren: true })),
        weight(1, fc.constant({ answer: 'done' })),
        weight(
          5,
          fc.record({
            defect: fc
              .tuple(fc.constantFrom('empty', 'invalid_output', 'loop'), fc.integer({ min: 1, max: 4 }))
              .map(([kind, count]) => createDefect(kind, count)),
          }),
        ),
      ),
    }),
  ),
  weight(
    4,
    fc.record({
      event: fc.constantFrom<FakeAgentEvent>(
        createModelFailure(),
        createModelFailure({ hasFallback: true }),
        createModelFailure({ isThrottled: true }),
        createModelFailure({ exitClass: 'context_overflow', retryable: false }),
        { type: 'INTERRUPTED' },
        { type: 'OVER_BUDGET', reason: 'No budget is left.' },
      ),
    }),
  ),
);

const operation = fc.oneof(
  weight(30, modelResult),
  weight(12, fc.constantFrom('PAUSE', 'RESUME', 'STEERED', 'MESSAGE_QUEUED', 'PARK', 'TOGGLE_STORE')),
  weight(1, fc.constantFrom('CANCEL', 'CRASHED')),
);

/** Completes the pending effect with an event that the real port could send for it. */
function completeEffect(agent: FakeAgent, { event, changes = {} }): string[] {
  const [effect] = agent.pendingEffects;
  if (agent.state === 'cancelling') return agent.completeEffect({ type: 'SETTLED' });
  if (agent.state === 'parked.queue_full') agent.send({ type: 'UNPARK' });
  if (effect === 'calls') return agent.completeEffect({ type: 'CALLS_ENDED' }, { openCallCount: 0 });
  if (effect === 'sleep') vi.setSystemTime(agent.context.retryAt);
  if (effect === 'sleep' || effect === 'top_up') return agent.completeEffect({ type: 'WOKE' });
  if (event.type !== 'REPLIED') return agent.completeEffect(event);
  if (effect === 'summary') return agent.completeEffect({ type: 'COMPACTED' });
  return agent.completeEffect(event, { defect: null, ...changes });
}

function applyOperation(agent: FakeAgent, operation): string[] {
  switch (operation) {
    case 'PAUSE':
    case 'RESUME':
    case 'STEERED':
      return agent.send({ type: operation });
    case 'MESSAGE_QUEUED':
      agent.isAwaitingChildren = false;
      return agent.send({ type: operation });
    case 'PARK':
      return agent.send({
        type: 'PARK',
        reason: agent.state.startsWith('running') ? 'queue_full' : 'paused',
      });
    case 'TOGGLE_STORE':
      agent.isStoreWritable = !agent.isStoreWritable;
      return [agent.state];
    case 'CANCEL':
      return agent.send({ type: operation, stop: createStop() });
    case 'CRASHED':
      return agent.send({ type: operation, stop: createStop({ exitClass: 'process_crash' }) });
    default:
      return agent.pendingEffects.length > 0 ? completeEffect(agent, operation) : [agent.state];
  }
}

beforeAll(() => void vi.useFakeTimers({ toFake: ['Date'] }));
afterAll(() => void vi.useRealTimers());

test('any sequence of events preserves the invariants, and the run can still end', async () => {
  const parent = createActor(fromTransition(() => null, null)).start();
  const visitedStates = new Set<string>();
  await fc.assert(
    fc.property(rules, fc.array(operation, { maxLength: 40, size: 'max' }), (rules, operations) => {
      const agent = new FakeAgent({ rules, parent });
      const applyAndCheck = (operation) => {
        const before = agent.context;
        const [state, ...actions] = applyOperation(agent, operation);
        const { context, pendingEffects } = agent;
        const startsWork = actions.some((action) => /^(callModel|runCalls)/.test(action));
        const isIdle = ['parked.paused', 'parked.join', ...END_STATES].includes(state);
        visitedStates.add(state);

        const violations = Object.entries({
          'one effect is pending unless the run is idle': pendingEffects.length === (isIdle ? 0 : 1),
          'only an end state has an outcome':
            state === (context.outcome?.state ?? state) &&
            END_STATES.includes(state) === (context.outcome !== null),
          'an outcome is final': !before.outcome || context.outcome === before.outcome,
          'a stopped run starts no work': !(startsWork && (context.stop || context.outcome)),
          'a stopped run does not succeed': !(before.stop && !before.outcome && state === 'succeeded'),
          // The summary after a context overflow is part of the step in flight.
          'a paused run starts no step':
            !(startsWork && context.pauseRequested) || state === 'running.compacting',
          'no step starts without a writable store':
            !startsWork || agent.isStoreWritable || state === 'running.compacting',
          'no work starts during a backoff': !startsWork || context.retryAt <= Date.now(),
          'steps <= maxSteps': context.steps <= rules.maxSteps,
          'restarts <= maxRestarts': context.restarts <= rules.maxRestarts,
          'retries <= maxRetries, or 1 if throttled': context.retries <= Math.max(1, rules.maxRetries),
        }).filter(([, holds]) => !holds);
        if (violations.length > 0) expect.fail(`In ${state}: ${violations.map(([name]) => name).join('; ')}`);
      };

      agent.send({ type: 'ADMITTED' });
      for (const operation of operations) applyAndCheck(operation);

      agent.isStoreWritable = true;
      applyAndCheck('MESSAGE_QUEUED');
      applyAndCheck('RESUME');
      for (let count = 0; count < MAX_EVENTS_UNTIL_END && !agent.context.outcome; count++)
        applyAndCheck({ event: createReply(), changes: { answer: 'done' } });
      expect(END_STATES).toContain(agent.state);
    }),
    { seed: 15, numRuns: 300 },
  );
  // All 17 stable states, except `queued` and the two that only a tool call parks in.
  expect(visitedStates.size).toBe(14);
});
