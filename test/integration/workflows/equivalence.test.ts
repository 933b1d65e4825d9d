import { setImmediate } from 'node:timers/promises';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  assign,
  cancel,
  createActor,
  createMachine,
  fromPromise,
  raise,
  sendParent,
  sendTo,
  setup,
  spawnChild,
} from 'xstate';
import { defineWorkflow } from '../../../runtime/index.ts';
import { createGate, ManualClock, WorkflowHost } from './host-fixtures.ts';

/* Compares Troupe, stopped at random points, with XState's own `createActor`. */

const STATE_COUNT = 4;
const EVENT_TYPES = ['A', 'B', 'C'];

const target = fc.nat(STATE_COUNT - 1);
const delay = fc.integer({ min: 1, max: 5 });
const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });

const stateShape = fc.record({
  on: fc.dictionary(fc.constantFrom(...EVENT_TYPES), target, { minKeys: 1 }),
  after: optional(fc.tuple(delay, target)),
  invoke: optional(fc.tuple(fc.constantFrom('effect', 'query', 'inline', 'child'), target, target)),
  entry: optional(fc.tuple(fc.constantFrom('raise', 'cancel', 'spawn', 'spawnAnonymous', 'notify'), delay)),
  history: optional(fc.constantFrom('shallow', 'deep')),
  always: optional(target),
});
const machineShape = fc.array(fc.array(stateShape, { minLength: STATE_COUNT, maxLength: STATE_COUNT }), {
  minLength: 1,
  maxLength: 3,
});

const operation = fc.oneof(
  { weight: 4, arbitrary: fc.record({ send: fc.constantFrom(...EVENT_TYPES, 'TOGGLE') }) },
  { weight: 3, arbitrary: fc.record({ advance: delay }) },
  { weight: 3, arbitrary: fc.record({ settle: fc.nat(), isError: fc.boolean() }) },
  { weight: 1, arbitrary: fc.record({ stop: fc.constantFrom('crash', 'restart', 'crashBeforeCommit') }) },
);

const record = (label) =>
  assign({
    log: ({ context, event }) => [
      ...context.log,
      `${label} ${event.type.replace(/x:\d+/, '')} ${event.output ?? event.serial ?? ''}`,
    ],
  });
const increment = assign({ count: ({ context }) => context.count + 1 });

function buildMachine(regions, run) {
  const effect = fromPromise(run);
  const child = setup({ actors: { effect } }).createMachine({
    context: ({ input }) => ({ token: input }),
    initial: 'waiting',
    states: {
      waiting: { after: { 2: { target: 'working', actions: sendParent({ type: 'B' }) } } },
      working: {
        invoke: { src: 'effect', input: ({ context }) => context.token, onDone: 'done', onError: 'failed' },
      },
      failed: { type: 'final' },
      done: { type: 'final' },
    },
    output: ({ context }) => context.token,
  });
  const echo = createMachine({
    on: { PING: { actions: sendParent({ type: 'PONG' }, { delay: 3 }) } },
    after: { 4: { actions: sendParent({ type: 'PONG' }) } },
  });

  const buildState = ({ on, after, invoke, entry, history, always }, path) => {
    const to = (index) => ({ target: `s${index}`, actions: record(path) });
    const [entryKind, entryDelay] = entry ?? [];
    const entryActions = {
      raise: [cancel('later'), raise({ type: 'C' }, { id: 'later', delay: entryDelay })],
      cancel: [cancel('later')],
      spawn: [assign({ helper: ({ spawn }) => spawn('echo') })],
      spawnAnonymous: [spawnChild('echo')],
      notify: [sendTo(({ context }) => context.helper, { type: 'PING' })],
    };
    return {
      entry: [increment, ...(entryActions[entryKind] ?? [])],
      on: Object.fromEntries(Object.entries(on).map(([type, index]) => [type, to(index)])),
      after: after && { [after[0]]: to(after[1]) },
      always:
        always === undefined || path.endsWith(always)
          ? undefined
          : { guard: ({ context }) => context.count % 5 === 0, ...to(always), actions: increment },
      invoke: invoke && {
        src: invoke[0] === 'inline' ? fromPromise(run) : invoke[0],
        input: ({ context }) => `${invoke[0]}-${context.count}`,
        onDone: { ...to(invoke[1]), reenter: true },
        onError: to(invoke[2]),
      },
      ...(history && {
        initial: 'previous',
        states: {
          previous: { type: 'history', history, target: 'off' },
          off: { on: { TOGGLE: 'on' } },
          on: { on: { TOGGLE: 'off' } },
        },
      }),
    };
  };
  const buildRegion = (states, region) => [
    `r${region}`,
    {
      initial: 's0',
      states: Object.fromEntries(
        states.map((state, index) => [`s${index}`, buildState(state, `r${region}.s${index}`)]),
      ),
    },
  ];
  return setup({ actors: { effect, query: fromPromise(run), child, echo } }).createMachine({
    context: ({ spawn }) => ({ count: 1, log: [], helper: spawn('echo') }),
    initial: 'active',
    on: { FINISH: '.finished', '*': { actions: record('root') } },
    states: {
      active: { type: 'parallel', states: Object.fromEntries(regions.map(buildRegion)) },
      finished: { type: 'final' },
    },
    output: ({ context }) => context.log,
  });
}

async function compareWithXState(regions, operations) {
  const [expectedGate, gate] = [createGate(), createGate()];
  const clock = new ManualClock();
  const reference = createActor(buildMachine(regions, expectedGate.run), { clock }).start();
  const machine = buildMachine(regions, gate.run);
  const host = await WorkflowHost.open({
    workflows: { generated: defineWorkflow({ machine, repeatable: ['query'] }) },
  });
  const id = await host.start('generated');
  const flush = async () => {
    await host.runtime.store.committed();
    await setImmediate();
    await host.runtime.store.committed();
  };

  const settlePromise = async (index, isError) => {
    const open = expectedGate.calls.filter(({ signal, isSettled }) => !signal.aborted && !isSettled);
    const expected = open[index % open.length];
    if (!expected) return;
    expected.isSettled = true;
    const settle = (call) => (isError ? call.reject(new Error('failed')) : call.resolve(`${call.input}!`));
    settle(expected);
    const question = host
      .listLive('question')
      .find(({ parent }) => parent.invocation.input === expected.input);
    if (question)
      await question.answer(
        isError ? { action: 'fail' } : { action: 'output', output: `${expected.input}!` },
        'operator',
      );
    else settle(gate.calls.findLast(({ input }) => input === expected.input));
  };

  for (const [serial, { send, advance, settle, isError, stop }] of operations.entries()) {
    await flush();
    if (send) {
      reference.send({ type: send, serial });
      await host.send(id, { type: send, serial });
    } else if (advance) {
      clock.increment(advance);
      await host.advance(advance);
    } else if (stop === 'restart') await host.restart();
    else if (stop) {
      // It is never acknowledged, so the reference does not receive it.
      if (stop === 'crashBeforeCommit') host.runtime.tree.get(id).sendEvent({ type: 'A' });
      await host.crash();
    } else await settlePromise(settle, isError);
    await flush();
    const { value, context } = reference.getSnapshot();
    expect(host.getSnapshot(id)).toMatchObject({
      value,
      context: { count: context.count, log: context.log },
    });
  }

  reference.send({ type: 'FINISH' });
  await host.send(id, { type: 'FINISH' });
  expect((await host.waitForEnd(id)).output).toEqual(reference.getSnapshot().output);
  expect([...host.runtime.tree.listAll()]).toEqual([]);
  const effects = gate.calls.map(({ input }) => input).filter((input) => !input.startsWith('query'));
  expect(new Set(effects).size).toBe(effects.length);
  expect(expectedGate.calls.map(({ input }) => input)).toEqual(expect.arrayContaining(effects));
  await host.close();
}

test('a generated machine has the same states and output as in XState, across crashes and restarts', () =>
  fc.assert(
    fc.asyncProperty(machineShape, fc.array(operation, { minLength: 20, maxLength: 40 }), compareWithXState),
    {
      seed: Number(process.env.SEED ?? 1),
      numRuns: Number(process.env.RUNS ?? 25),
      endOnFailure: true,
    },
  ));
