import { describe, expect, test, vi } from 'vitest';
import {
  assign,
  createMachine,
  fromCallback,
  fromPromise,
  raise,
  sendParent,
  sendTo,
  setup,
  spawnChild,
} from 'xstate';
import { z } from 'zod';
import { defineWorkflow, fromTool, fromWorkflow } from '../../../runtime/index.ts';
import { killWork } from '../../../runtime/operations/commands/kill.ts';
import { sendWorkflowEvent } from '../../../runtime/operations/commands/workflows.ts';
import { OPERATOR } from '../../../runtime/tree/caller.ts';
import { createGate, WorkflowHost } from './host-fixtures.ts';

const throwError = (message) => () => {
  throw new Error(message);
};

/** Invokes the actors one after another, and outputs their outputs. */
const createSequence = (actors, onOutput = () => {}) =>
  setup({ actors }).createMachine({
    context: { outputs: [] },
    initial: 's0',
    states: {
      ...Object.fromEntries(
        Object.keys(actors).map((src, index) => [
          `s${index}`,
          {
            invoke: {
              src,
              input: { command: 'seq 2000' },
              onDone: {
                target: `s${index + 1}`,
                actions: [
                  ({ event }) => onOutput(event.output),
                  assign({ outputs: ({ context, event }) => [...context.outputs, event.output] }),
                ],
              },
            },
          },
        ]),
      ),
      [`s${Object.keys(actors).length}`]: { type: 'final' },
    },
    output: ({ context }) => context.outputs,
  });

describe('a faulty machine fails its own run, naming the cause', () => {
  const bounce = createMachine({ on: { PING: { actions: sendParent({ type: 'PONG' }) } } });

  test.each([
    ['a throwing action', { entry: throwError('no <b>stock</b>') }, /after state "idle": no <b>stock<\/b>/],
    ['a rejected async action', { entry: async () => throwError('late')() }, /late/],
    ['a throwing guard', { always: { guard: throwError('bad guard'), target: 'idle' } }, /bad guard/],
    [
      'an eventless loop',
      { initial: 'a', states: { a: { always: 'b' }, b: { always: 'a' } } },
      /more than 10000 transitions.*faulty/,
    ],
    [
      'a loop of raised events',
      { entry: raise({ type: 'X' }), on: { X: { actions: raise({ type: 'X' }) } } },
      /more than 10000 transitions/,
    ],
    [
      'a loop between two machines',
      {
        entry: sendTo('peer', { type: 'PING' }),
        invoke: { id: 'peer', src: bounce },
        on: { PONG: { actions: sendTo('peer', { type: 'PING' }) } },
      },
      /more than 10000 transitions/,
    ],
    [
      'a loop of refused invocations',
      { invoke: { src: fromTool('missing'), onError: { target: 'faulty', reenter: true } } },
      /more than 10000 transitions/,
    ],
    [
      'an oversized context',
      { entry: assign({ blob: 'x'.repeat(5_000_000) }) },
      /snapshot is too large.*4194304/,
    ],
    [
      'a function in the context',
      { entry: assign({ client: () => ({ query() {} }) }) },
      /context\.client\.query is of type Function/,
    ],
    [
      'inline spawned logic',
      { entry: spawnChild(fromPromise(async () => 1)) },
      /"faulty".*spawns inline logic/,
    ],
    ['an undefined actor', { invoke: { src: 'missing' } }, /"faulty".*actor "missing"/],
    ['a delay of NaN', { entry: raise({ type: 'X' }, { delay: NaN }) }, /delay of event "X" is NaN/],
    ['a throwing callback actor', { invoke: { src: fromCallback(throwError('no socket')) } }, /no socket/],
    [
      'an unhandled rejection of a step',
      { invoke: { src: fromPromise(() => Promise.reject({ code: 402 })) } },
      /\{"code":402\}/,
    ],
  ])('%s', async (_, faulty, expected) => {
    const gate = createGate();
    const machine = createMachine({
      context: {},
      initial: 'idle',
      invoke: { src: fromPromise(gate.run) },
      states: { idle: { on: { GO: 'faulty', FINISH: 'done' } }, faulty, done: { type: 'final' } },
    });
    const host = await WorkflowHost.open({ workflows: { order: defineWorkflow({ machine }) } });
    const [id, otherId] = [await host.start('order'), await host.start('order')];
    await gate.waitForCalls(2);
    await host.send(id, { type: 'GO' });
    expect(await host.waitForEnd(id)).toMatchObject({
      state: 'failed',
      exit_class: 'workflow_error',
      error: expect.stringMatching(expected),
    });
    expect(gate.calls.map(({ signal }) => signal.aborted)).toEqual([true, false]);
    await host.send(otherId, { type: 'FINISH' });
    expect((await host.waitForEnd(otherId)).state).toBe('succeeded');
  });
});

test('invalid input and events are refused, and an unhandled event is ignored', async () => {
  const machine = createMachine({
    context: { total: 0 },
    on: { ADD: { actions: assign({ total: ({ event }) => event.amount }) } },
  });
  const events = { ADD: z.object({ amount: z.number().default(1) }), NOTE: z.object({}) };
  const host = await WorkflowHost.open({
    workflows: { cart: defineWorkflow({ machine, input: z.object({ id: z.string() }), events }) },
  });
  await expect(host.start('cart', { input: { id: 1 } })).rejects.toThrow(
    /Bad input for workflow "cart". id: /,
  );
  await expect(host.start('carts')).rejects.toThrow('There is no workflow named "carts". Defined: cart.');
  const id = await host.start('cart', { input: { id: 'a' } });
  await expect(host.send(id, { type: 'ADD', amount: '2' })).rejects.toThrow(/Bad event "ADD". amount: /);
  await expect(host.send(id, { type: 'constructor' })).rejects.toThrow('Its events: ADD, NOTE.');
  await expect(host.send(id, { type: 'xstate.stop' })).rejects.toThrow('reserved');
  await expect(host.send(id, 'ADD')).rejects.toThrow('must be an object');
  expect(await host.send(id, { type: 'NOTE' })).toBe('ignored');
  expect(await host.send(id, { type: 'ADD' })).toBe('processed');
  expect(host.getSnapshot(id).context).toEqual({ total: 1 });
});

test("a configured secret is redacted from a run's error, context and log", async () => {
  const secret = 'sk-test-0123456789abcdefghij';
  vi.stubEnv('WORKFLOW_TEST_KEY', secret);
  const machine = createMachine({
    context: { secret },
    on: { NOTE: { actions: () => {} }, GO: { actions: throwError(`bad key ${secret}`) } },
  });
  const provider =
    '[providers.local]\nkind = "openai-compatible"\nbase_url = "http://127.0.0.1:1"\napi_key_env = "WORKFLOW_TEST_KEY"\n[agents.main]\nmodel = "local/model"';
  const host = await WorkflowHost.open({ workflows: { leaky: defineWorkflow({ machine }) } }, provider);
  vi.unstubAllEnvs();
  const id = await host.start('leaky', { input: { secret } });
  await host.send(id, { type: 'NOTE', secret });
  await host.send(id, { type: 'GO' });
  const shown = [
    await host.waitForEnd(id),
    host.getSnapshot(id),
    [...host.runtime.events.selectWhere('work = ?', id)],
  ];
  expect(shown[0].error).toContain('bad key [redacted]');
  expect(JSON.stringify(shown)).not.toContain(secret);
});

test('a retry delivers the results that the failed attempt had, and repeats only what failed', async () => {
  const charge = vi.fn(async () => new Set(['charged']));
  const ship = vi.fn().mockRejectedValueOnce(new Error('no courier')).mockResolvedValue('shipped');
  const reserve = vi.fn(async () => 'reserved');
  const fulfil = defineWorkflow({
    machine: createSequence({ reserve: fromPromise(reserve), ship: fromPromise(ship) }),
  });
  const seen = [];
  const throwOnce = (output) => {
    if (seen.push(output) === 1 || seen.length === 3) throw new Error('a bug');
  };
  const machine = createSequence(
    { charge: fromPromise(charge), shell: fromTool('shell'), fulfil: fromWorkflow(fulfil) },
    throwOnce,
  );
  const host = await WorkflowHost.open({ workflows: { fulfil, order: defineWorkflow({ machine }) } });
  const id = await host.start('order');
  for (const expected of ['after state "s0": a bug', 'after state "s1": a bug', 'no courier']) {
    expect((await host.waitForEnd(id)).error).toContain(expected);
    await host.crash();
    await host.retry(id);
  }
  const { output, attempt } = await host.waitForEnd(id);
  expect([output[0], output[1].trim().split('\n').length, output[2], attempt]).toEqual([
    ['charged'],
    2000,
    ['reserved', 'shipped'],
    4,
  ]);
  expect(seen[1]).toEqual(new Set(['charged']));
  expect([charge, reserve, ship].map(({ mock }) => mock.calls.length)).toEqual([1, 1, 2]);
  expect(host.listChildren(id).filter((row) => row.actor_kind === 'tool_call')).toHaveLength(1);
});

describe('a step that a crash interrupted', () => {
  async function crashDuringStep(repeatable) {
    const gate = createGate();
    const machine = createSequence({ charge: fromPromise(gate.run) });
    const host = await WorkflowHost.open({ workflows: { order: defineWorkflow({ machine, repeatable }) } });
    const id = await host.start('order');
    await gate.waitForCalls(1);
    await host.crash();
    return { gate, host, id };
  }

  test('asks once, and runs again only when the answer is to retry', async () => {
    const { gate, host, id } = await crashDuringStep(['other']);
    const { id: questionId, record } = await host.waitForParked('question');
    expect(record.spec.text).toMatch(/Step "charge".*outcome is unknown.*seq 2000/s);
    await host.crash();
    expect(host.listLive('question').map((question) => question.id)).toEqual([questionId]);
    expect(gate.calls).toHaveLength(1);
    await host.runtime.tree.get(questionId).answer({ action: 'retry' }, 'operator');
    await gate.waitForCalls(2);
    gate.calls[1].resolve('paid');
    expect((await host.waitForEnd(id)).output).toEqual(['paid']);
  });

  test('runs again if it is repeatable, until it has been in five crashes', async () => {
    const { gate, host } = await crashDuringStep(true);
    for (const count of [2, 3, 4, 5]) {
      await gate.waitForCalls(count);
      await host.crash();
    }
    await host.waitForParked('question');
    expect(gate.calls).toHaveLength(5);
  });
});

test('a step that ignores its signal is not reported as killed until it settles', async () => {
  const { promise, resolve } = Promise.withResolvers();
  const run = vi.fn(() => promise);
  const host = await WorkflowHost.open({
    workflows: { order: defineWorkflow({ machine: createSequence({ charge: fromPromise(run) }) }) },
  });
  const id = await host.start('order');
  await expect.poll(() => run.mock.calls.length).toBe(1);
  const report = killWork(host.runtime, OPERATOR, `w${id}`);
  await host.runtime.store.committed();
  expect([host.getDetail(id), ...host.listChildren(id)].map(({ state }) => state)).toEqual([
    'kill_requested',
    'kill_requested',
  ]);
  resolve('late');
  expect((await report).targets.map(({ outcome }) => outcome)).toEqual(['killed', 'killed']);
});

test('a drain waits for the step in flight, and holds the next one', async () => {
  const gate = createGate();
  const machine = createSequence({ charge: fromPromise(gate.run), ship: fromPromise(gate.run) });
  const host = await WorkflowHost.open({ workflows: { order: defineWorkflow({ machine }) } });
  const id = await host.start('order');
  await gate.waitForCalls(1);
  const drained = host.runtime.drain.run(60_000);
  expect(host.listLive('step')[0].hasEffectInFlight).toBe(true);
  gate.calls[0].resolve('paid');
  await drained;
  expect(gate.calls).toHaveLength(1);
  await host.restart();
  await gate.waitForCalls(2);
  gate.calls[1].resolve('shipped');
  expect((await host.waitForEnd(id)).output).toEqual(['paid', 'shipped']);
});

test('an undefined actor of the initial state is named in the error', async () => {
  const machine = createMachine({ invoke: { src: 'missing' } });
  const host = await WorkflowHost.open({ workflows: { typo: defineWorkflow({ machine }) } });
  expect((await host.waitForEnd(await host.start('typo'))).error).toContain('actor "missing"');
});

test('an event that failed the run is delivered once after a retry, despite its idempotency key', async () => {
  const add = vi.fn(({ context }) => context.total + 1).mockImplementationOnce(throwError('bug'));
  const machine = createMachine({ context: { total: 0 }, on: { ADD: { actions: assign({ total: add }) } } });
  const host = await WorkflowHost.open({ workflows: { ledger: defineWorkflow({ machine }) } });
  const id = await host.start('ledger');
  const sendEvent = () => sendWorkflowEvent(host.runtime, OPERATOR, `w${id}`, { type: 'ADD' }, 'payment');
  const receipt = await sendEvent();
  expect(receipt).toMatchObject({ outcome: 'processed', error: expect.stringContaining('bug') });
  await host.crash();
  expect(await sendEvent()).toEqual(receipt);

  await host.retry(id);
  await sendEvent();
  expect(await sendEvent()).toEqual({ outcome: 'processed', snapshot: { value: {}, context: { total: 1 } } });
});
