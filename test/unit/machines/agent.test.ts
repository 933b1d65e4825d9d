import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { type AnyStateNode, createActor, fromTransition } from 'xstate';
import { agentMachine, getLoopChanges, MAX_CORRECTIONS } from '../../../machines/agent.ts';
import { createFailure, createSuccess } from '../../../machines/types.ts';
import {
  createDefect,
  createModelFailure,
  createReply,
  createStop,
  FakeAgent,
  type FakeAgentEvent,
  type FakeAgentOptions,
} from './fake-agent.ts';

const NOW = 1_000_000;
const THINKING = ['running.thinking', 'callModel(step)'];
const COMPACTING = ['running.compacting', 'callModel(summary)'];
const OVER_BUDGET = { type: 'OVER_BUDGET', reason: 'No budget is left.' } as const;
const PARK_REASONS = ['queue_full', 'budget', 'join', 'approval', 'reply'] as const;

/** The options with which `ADMITTED` leads to each state that has an effect in flight. */
const ACTIVE_STATES = {
  'running.thinking': {},
  'running.continuing': { defect: createDefect('output_limit') },
  'running.repairing': { defect: createDefect('invalid_output') },
  'running.compacting': { loop: { contextPct: 75 } },
  'running.acting': { openCallCount: 1 },
} satisfies Record<string, FakeAgentOptions>;
const STEP_STATES = ['running.thinking', 'running.continuing', 'running.repairing'];
const MODEL_CALL_STATES = [...STEP_STATES, 'running.compacting'];
const LIVE_STATES = [
  'queued',
  ...Object.keys(ACTIVE_STATES),
  ...['paused', 'backoff', ...PARK_REASONS].map((reason) => `parked.${reason}`),
];
const END_STATES = ['succeeded', 'failed', 'cancelled'] as const;

function startAgent(options?: FakeAgentOptions): FakeAgent {
  const agent = new FakeAgent(options);
  agent.send({ type: 'ADMITTED' });
  return agent;
}

function createAgentIn(state: string, options: FakeAgentOptions = {}): FakeAgent {
  const base = {
    ...ACTIVE_STATES,
    'parked.paused': { loop: { pauseRequested: true } },
    'parked.backoff': { loop: { retryAt: NOW + 100 } },
  }[state];
  const agent = new FakeAgent({ ...base, ...options, loop: { ...base?.loop, ...options.loop } });
  if (state !== 'queued') agent.send({ type: 'ADMITTED' });
  const reason = PARK_REASONS.find((reason) => state === `parked.${reason}`);
  if (reason) agent.send({ type: 'PARK', reason });
  const endState = END_STATES.find((endState) => endState === state);
  if (endState) agent.send({ type: 'END', outcome: { state: endState, exitClass: 'unknown', text: '' } });
  if (state === 'cancelling') agent.send({ type: 'CANCEL', stop: createStop({ cascade: false }) });
  expect(agent.state).toBe(state);
  return agent;
}

/** Adds a child to `agent`, and returns the events that the child receives. */
function addChild(agent: FakeAgent): unknown[] {
  const events: unknown[] = [];
  const logic = fromTransition((_, event) => events.push(event), 0);
  agent.children.add({ actor: createActor(logic).start() });
  return events;
}

/** The transitions that the machine took, collected for the last test. */
const takenTransitions = new Set<unknown>();
const listStateNodes = () => [...agentMachine.idMap.values()] as AnyStateNode[];
const listTransitions = (node: AnyStateNode) => [...node.transitions.values(), node.always ?? []].flat();

beforeAll(() => {
  vi.useFakeTimers({ toFake: ['Date'], now: NOW });
  // XState reads `actions` of a transition only when it takes that transition.
  for (const transition of listStateNodes().flatMap(listTransitions)) {
    const { actions } = transition;
    const get = () => (takenTransitions.add(transition), actions);
    Object.defineProperty(transition, 'actions', { get });
  }
});
afterAll(() => void vi.useRealTimers());

describe('admission', () => {
  test('a queued run starts no effect before ADMITTED', () => {
    const agent = new FakeAgent();
    expect(agent.send({ type: 'STEERED' })).toEqual(['queued']);
    expect(agent.send({ type: 'ADMITTED' })).toEqual(THINKING);
  });

  test('RECALLED restores the context usage that the first decision reads', () => {
    const agent = new FakeAgent();
    expect(agent.send({ type: 'RECALLED', contextPct: 80 })).toEqual(['queued']);
    expect(agent.send({ type: 'ADMITTED' })).toEqual(COMPACTING);
  });

  test('only the loop fields that differ from their initial values are stored', () => {
    const agent = startAgent();
    expect(getLoopChanges(agent.context)).toEqual({});
    agent.completeEffect(createReply(12));
    expect(getLoopChanges(agent.context)).toEqual({ steps: 1, contextPct: 12 });
  });
});

describe('the decision between steps', () => {
  /** In order of priority: the condition, the resulting state and actions, and the exit class. */
  const decisions: [string, FakeAgentOptions, string[], string?][] = [
    ['a pause request', { loop: { pauseRequested: true } }, ['parked.paused']],
    ['a pending child result', { isAwaitingChildren: true }, ['parked.join']],
    ['an unwritable store', { isStoreWritable: false }, ['parked.backoff', 'sleep(1000)']],
    ['an open call', { openCallCount: 1 }, ['running.acting', 'runCalls']],
    ['the correction limit', { defect: createDefect('empty', 4) }, ['failed'], 'api_error'],
    ['a backoff', { loop: { retryAt: NOW + 50 } }, ['parked.backoff', 'sleep(50)']],
    ['the step limit', { loop: { steps: 10 } }, ['failed'], 'step_limit'],
    ['a compactable context', { isCompactable: true, loop: { contextPct: 95 } }, COMPACTING],
    ['a full context', { loop: { contextPct: 95 } }, ['failed'], 'context_overflow'],
    [
      'a defect',
      { defect: createDefect('empty') },
      ['running.continuing', 'requestCorrection', 'callModel(step)'],
    ],
    [
      'a nearly full context',
      { isCompactable: false, loop: { contextPct: 85 } },
      ['running.thinking', 'requestWrapUp', 'callModel(step)'],
    ],
  ];

  test.each(decisions)('%s takes priority over all later conditions', (name, _, expected, exitClass) => {
    const options = decisions
      .slice(decisions.findIndex(([other]) => other === name))
      .reduceRight<FakeAgentOptions>(
        (later, [, own]) => ({ ...later, ...own, loop: { ...later.loop, ...own.loop } }),
        {},
      );
    const agent = new FakeAgent(options);
    expect(agent.send({ type: 'ADMITTED' })).toEqual(expected);
    expect(agent.context.outcome?.exitClass).toBe(exitClass);
  });

  test('a restored answer ends the run without a call, even if it is paused or at a limit', () => {
    const agent = new FakeAgent({ answer: 'done', loop: { pauseRequested: true, steps: 10 } });
    expect(agent.send({ type: 'ADMITTED' })).toEqual(['succeeded']);
    expect(agent.context.outcome).toEqual(createSuccess('done'));
  });

  test('an unwritable store does not shorten a longer backoff', () => {
    const agent = new FakeAgent({ isStoreWritable: false, loop: { retryAt: NOW + 5000 } });
    expect(agent.send({ type: 'ADMITTED' })).toEqual(['parked.backoff', 'sleep(5000)']);
  });
});

describe.each(STEP_STATES)('a reply in %s', (state) => {
  test('ends the run if it is an answer, also on the last allowed step', () => {
    const agent = createAgentIn(state, { rules: { maxSteps: 1 } });
    expect(agent.completeEffect(createReply(), { answer: 'done', defect: null })).toEqual(['succeeded']);
    expect(agent.context).toMatchObject({ steps: 1, outcome: createSuccess('done') });
  });

  test('runs its tool calls before the next step, and resets the retry count', () => {
    const agent = createAgentIn(state, { loop: { retries: 2 } });
    const result = agent.completeEffect(createReply(), { openCallCount: 2, defect: null });
    expect(result).toEqual(['running.acting', 'runCalls']);
    expect(agent.completeEffect({ type: 'CALLS_ENDED' }, { openCallCount: 0 })).toEqual(THINKING);
    expect(agent.context).toMatchObject({ steps: 1, retries: 0 });
  });
});

describe('corrections', () => {
  test.each([
    ['output_limit', ['running.continuing', 'requestCorrection'], 'output_limit'],
    ['paused', ['running.continuing', 'requestCorrection'], 'output_limit'],
    ['empty', ['running.continuing', 'requestCorrection'], 'api_error'],
    ['invalid_output', ['running.repairing', 'requestCorrection'], 'invalid_output'],
    ['loop', ['running.thinking', 'requestCorrection'], 'loop_detected'],
    ['cut_off_call', ['running.thinking'], 'output_limit'],
  ] as const)(
    'defect %s is corrected MAX_CORRECTIONS times, then fails the run',
    (kind, expected, exitClass) => {
      const agent = startAgent();
      const sendDefect = (count) =>
        agent.completeEffect(createReply(), { defect: createDefect(kind, count) });
      for (let count = 1; count <= MAX_CORRECTIONS; count++)
        expect(sendDefect(count)).toEqual([...expected, 'callModel(step)']);
      expect(sendDefect(MAX_CORRECTIONS + 1)).toEqual(['failed']);
      expect(agent.context.outcome).toEqual(createFailure(exitClass, 'Stopped after 3 corrections. Detail.'));
    },
  );
});

describe.each(MODEL_CALL_STATES)('a failed call in %s', (state) => {
  test('tries a fallback model at once, without counting a retry', () => {
    const agent = createAgentIn(state);
    const result = agent.completeEffect(createModelFailure({ hasFallback: true, retryable: false }));
    expect(result.slice(0, 2)).toEqual([state, 'reportRetry(0)']);
    expect(agent.context.retries).toBe(0);
  });

  test('backs off for the delay of its retry count', () => {
    const agent = createAgentIn(state, { loop: { retries: 1 } });
    const result = agent.completeEffect(createModelFailure());
    expect(result).toEqual(['parked.backoff', 'reportRetry(200)', 'sleep(200)']);
    expect(agent.context.retries).toBe(2);
  });

  test("is retried beyond maxRetries while it is throttled, after the provider's delay", () => {
    const agent = createAgentIn(state, { loop: { retries: 2 } });
    const result = agent.completeEffect(createModelFailure({ isThrottled: true, retryAfterMs: 7 }));
    expect(result).toEqual(['parked.backoff', 'reportRetry(7)', 'sleep(7)']);
    expect(agent.context.retries).toBe(1);
  });
});

describe.each(STEP_STATES)('a step in %s', (state) => {
  test.each([
    ['is not retryable', 0, false],
    ['has used all its retries', 2, true],
  ])('fails the run if it %s', (_, retries, retryable) => {
    const agent = createAgentIn(state, { loop: { retries } });
    expect(agent.completeEffect(createModelFailure({ retryable }))).toEqual(['failed']);
    expect(agent.context.outcome).toEqual(createFailure('api_error', 'Unavailable.'));
  });

  test('compacts after one context overflow, and fails after a second', () => {
    const agent = createAgentIn(state);
    const overflow = createModelFailure({ exitClass: 'context_overflow', retryable: false });
    expect(agent.completeEffect(overflow)).toEqual(COMPACTING);
    expect(agent.completeEffect({ type: 'COMPACTED' })[0]).toBe(state);
    expect(agent.completeEffect(overflow)).toEqual(['failed']);
  });
});

describe('context window', () => {
  test.each<[string, FakeAgentOptions]>([
    ['below 75%', { loop: { contextPct: 74.9 } }],
    ['if compaction is disabled', { loop: { contextPct: 80 }, rules: { compaction: false } }],
    ['if there is nothing to summarise', { loop: { contextPct: 80 }, isCompactable: false }],
  ])('a run does not compact %s', (_, options) => {
    expect(new FakeAgent(options).send({ type: 'ADMITTED' })).toEqual(THINKING);
  });

  test('an overflow that a summary request would repeat fails the run', () => {
    const failure = { exitClass: 'context_overflow', retryable: false, compactionCannotHelp: true } as const;
    expect(startAgent().completeEffect(createModelFailure(failure))).toEqual(['failed']);
  });

  test('a compaction resets the usage, and the next one comes two steps later at the earliest', () => {
    const agent = createAgentIn('running.compacting', { loop: { wrappingUp: true, retries: 1 } });
    expect(agent.completeEffect({ type: 'COMPACTED' })).toEqual(THINKING);
    expect(getLoopChanges(agent.context)).toEqual({ compactedAt: 0 });
    expect(agent.completeEffect(createReply(80))).toEqual(THINKING);
    expect(agent.completeEffect(createReply(80))).toEqual(COMPACTING);
  });

  test('a run continues without a summary if the summary call fails', () => {
    const agent = createAgentIn('running.compacting');
    expect(agent.completeEffect(createModelFailure({ retryable: false }))).toEqual(THINKING);
    expect(agent.context.contextPct).toBe(75);
  });

  test('a wrap-up is requested once each time the usage crosses 85%', () => {
    const agent = startAgent({ rules: { compaction: false } });
    const isRequested = (pct) => agent.completeEffect(createReply(pct)).includes('requestWrapUp');
    expect([84.9, 85, 94.9, 50, 90].map(isRequested)).toEqual([false, true, false, false, true]);
  });
});

describe('steering', () => {
  test.each(LIVE_STATES.slice(1))('STEERED in %s interrupts the effect, and waits for its end', (state) => {
    expect(createAgentIn(state).send({ type: 'STEERED' })).toEqual([state, 'interrupt']);
  });

  test.each(MODEL_CALL_STATES)('an interrupted call in %s is repeated, and counts as no step', (state) => {
    const agent = createAgentIn(state);
    expect(agent.completeEffect({ type: 'INTERRUPTED' })[0]).toBe(state);
    expect(agent.pendingEffects).toHaveLength(1);
    expect(agent.context).toMatchObject({ steps: 0, retries: 0 });
  });

  test('a steer does not shorten a backoff', () => {
    const agent = createAgentIn('parked.backoff');
    agent.send({ type: 'STEERED' });
    expect(agent.completeEffect({ type: 'WOKE' })).toEqual(['parked.backoff', 'sleep(100)']);
  });

  test('a message resumes a run whose answer waits for its sub-agents', () => {
    const agent = startAgent();
    const result = agent.completeEffect(createReply(), { answer: 'early', isAwaitingChildren: true });
    expect(result).toEqual(['parked.join']);
    Object.assign(agent, { answer: null, isAwaitingChildren: false });
    expect(agent.send({ type: 'MESSAGE_QUEUED' })).toEqual(THINKING);
  });

  test('a message does not resume a run that is parked in a join call', () => {
    const agent = createAgentIn('parked.join', { openCallCount: 1 });
    expect(agent.send({ type: 'MESSAGE_QUEUED' })).toEqual(['parked.join']);
  });
});

describe('parking', () => {
  test.each(Object.keys(ACTIVE_STATES))('UNPARK returns to %s without repeating its effect', (state) => {
    const agent = createAgentIn(state);
    for (const reason of PARK_REASONS) {
      expect(agent.send({ type: 'PARK', reason })).toEqual([`parked.${reason}`]);
      expect(agent.send({ type: 'UNPARK' })).toEqual([state]);
    }
    for (const reason of PARK_REASONS)
      expect(agent.send({ type: 'PARK', reason })).toEqual([`parked.${reason}`]);
    expect(agent.send({ type: 'PARK', reason: 'queue_full' })).toEqual(['parked.queue_full']);
    expect(agent.send({ type: 'UNPARK' })).toEqual([state]);
  });

  test('a pause takes effect after the step in flight, and before its tool calls', () => {
    const agent = startAgent();
    expect(agent.send({ type: 'PAUSE' })).toEqual(['running.thinking']);
    expect(agent.completeEffect(createReply(), { openCallCount: 1 })).toEqual(['parked.paused']);
    expect(agent.send({ type: 'RESUME' })).toEqual(['running.acting', 'runCalls']);
  });

  test('RESUME cancels a pause that has not taken effect', () => {
    const agent = startAgent();
    agent.send({ type: 'PAUSE' });
    expect(agent.send({ type: 'RESUME' })).toEqual(['running.thinking']);
    expect(agent.completeEffect(createReply())).toEqual(THINKING);
  });

  test('a backoff ends at retryAt', () => {
    const agent = createAgentIn('parked.backoff');
    vi.setSystemTime(NOW + 100);
    const result = agent.completeEffect({ type: 'WOKE' });
    vi.setSystemTime(NOW);
    expect(result).toEqual(THINKING);
  });

  test('an exhausted budget fails the run if onBudget is "fail"', () => {
    const agent = startAgent();
    expect(agent.completeEffect(OVER_BUDGET)).toEqual(['failed']);
    expect(agent.context.outcome).toEqual(createFailure('budget_exhausted', OVER_BUDGET.reason));
  });

  test('an exhausted budget parks the run until a top-up if onBudget is "park"', () => {
    const agent = startAgent({ rules: { onBudget: 'park' } });
    expect(agent.completeEffect(OVER_BUDGET)).toEqual(['parked.budget', 'awaitTopUp']);
    expect(agent.completeEffect({ type: 'WOKE' })).toEqual(THINKING);
  });
});

describe('cancellation', () => {
  test.each(LIVE_STATES)('CANCEL in %s aborts, and ends the run once no effect is pending', (state) => {
    const agent = createAgentIn(state);
    const hasEffect = agent.pendingEffects.length > 0;
    const result = agent.send({ type: 'CANCEL', stop: createStop() });
    expect(result).toEqual([hasEffect ? 'cancelling' : 'cancelled', 'abort']);
    if (hasEffect) expect(agent.completeEffect({ type: 'SETTLED' })).toEqual(['cancelled']);
    expect(agent.context.outcome).toEqual({ state: 'cancelled', exitClass: 'user_killed', text: 'Killed.' });
  });

  test('a cascade reaches the children, and waits for them', () => {
    const agent = createAgentIn('parked.paused');
    const childEvents = addChild(agent);
    const cancel = { type: 'CANCEL', stop: createStop() } as const;
    expect(agent.send(cancel)).toEqual(['cancelling', 'abort']);
    expect(childEvents).toEqual([cancel]);
    expect(agent.send({ type: 'SETTLED' })).toEqual(['cancelling']);
    agent.children.clear();
    expect(agent.send({ type: 'SETTLED' })).toEqual(['cancelled']);
  });

  test.each(['cancelling', ...END_STATES])('in %s, only a cascading CANCEL reaches the children', (state) => {
    const agent = createAgentIn(state);
    const childEvents = addChild(agent);
    const { outcome } = agent.context;
    expect(agent.send({ type: 'CANCEL', stop: createStop({ cascade: false }) })).toEqual([state]);
    expect(childEvents).toEqual([]);
    expect(agent.send({ type: 'CANCEL', stop: createStop({ reason: 'Second stop.' }) })).toEqual([state]);
    expect(childEvents).toHaveLength(1);
    expect(agent.context).toMatchObject({ outcome, stop: { cascade: true, reason: 'Killed.' } });
  });

  test.each(['cancelling', ...END_STATES])('in %s, late events change nothing', (state) => {
    const agent = createAgentIn(state, { rules: { maxRestarts: 1 } });
    const { context } = agent;
    const events: FakeAgentEvent[] = [
      createReply(),
      createModelFailure(),
      { type: 'STEERED' },
      { type: 'PAUSE' },
      { type: 'CRASHED', stop: createStop() },
      { type: 'END', outcome: createSuccess('late') },
    ];
    for (const event of events) expect(agent.send(event)).toEqual([state]);
    expect(agent.context).toEqual(context);
  });

  test.each([
    [1, 'wall_clock_timeout', { state: 'failed', exitClass: 'wall_clock_timeout', text: 'Killed.' }],
    [7, 'wall_clock_timeout', { state: 'cancelled', exitClass: 'wall_clock_timeout' }],
    [7, 'process_crash', { state: 'cancelled', exitClass: 'user_killed', text: 'Stopped with w7. Killed.' }],
  ] as const)('a stop of w%d with %s ends w1 with %j', (target, exitClass, outcome) => {
    const agent = startAgent();
    agent.send({ type: 'CANCEL', stop: createStop({ target, exitClass }) });
    expect(agent.completeEffect({ type: 'SETTLED' })).toEqual([outcome.state]);
    expect(agent.context.outcome).toMatchObject(outcome);
  });
});

describe('crashes', () => {
  const crash = { type: 'CRASHED', stop: createStop({ exitClass: 'process_crash' }) } as const;

  test.each(LIVE_STATES)('an executor crash in %s restarts in that state, up to maxRestarts', (state) => {
    const agent = createAgentIn(state, { rules: { maxRestarts: 1 } });
    expect(agent.send(crash)).toEqual([state, 'restart']);
    agent.pendingEffects.length = 0;
    expect(agent.send(crash)).toEqual(['failed', 'abort']);
    expect(agent.context).toMatchObject({ restarts: 1, outcome: { exitClass: 'process_crash' } });
  });

  test('a crash with no restart left cancels the children', () => {
    const agent = startAgent();
    const childEvents = addChild(agent);
    expect(agent.send(crash)).toEqual(['cancelling', 'abort']);
    expect(childEvents).toEqual([{ type: 'CANCEL', stop: crash.stop }]);
  });

  test("a child actor's error does not fail the run", () => {
    const agent = startAgent();
    agent.actor.send({ type: 'xstate.error.actor.w2', error: new Error('The child failed.') });
    expect(agent.actor.getSnapshot().status).toBe('active');
    expect(agent.state).toBe('running.thinking');
  });
});

test('the tests in this file take every transition of the machine', ({ task, skip }) => {
  const { tasks } = task.file;
  skip(
    tasks.some(({ mode }) => mode === 'skip'),
    'A filter excluded some tests.',
  );
  const untaken = listStateNodes().flatMap((node) =>
    listTransitions(node).flatMap((transition, index) =>
      takenTransitions.has(transition) ? [] : `${node.id}[${index}] ${transition.eventType}`,
    ),
  );
  expect(untaken).toEqual([]);
});
