import { expect, test } from 'vitest';
import { assign, createMachine, fromCallback, fromPromise, raise, sendTo, setup, stopChild } from 'xstate';
import { z } from 'zod';
import {
  defineWorkflow,
  fromAgent,
  fromBatch,
  fromQuestion,
  fromTool,
  fromWorkflow,
} from '../../../runtime/index.ts';
import { setPausedByAddress } from '../../../runtime/operations/commands/pause.ts';
import { OPERATOR } from '../../../runtime/tree/caller.ts';
import { createGate, WorkflowHost } from './host-fixtures.ts';

const DAY_MS = 86_400_000;
const append = assign({ results: ({ context, event }) => [...context.results, event.output] });

test('runs a step, a tool, a child workflow, a 30-day timer and a question across crashes', async () => {
  const double = defineWorkflow({
    machine: createMachine({
      context: ({ input }) => ({ input }),
      initial: 'done',
      states: { done: { type: 'final' } },
      output: ({ context }) => context.input * 2,
    }),
  });
  const machine = setup({
    actors: {
      load: fromPromise(async () => new Map([['at', new Date(0)]])),
      shell: fromTool('shell'),
      double: fromWorkflow(double),
      confirm: fromQuestion({ answer: z.object({ ship: z.boolean() }) }),
    },
  }).createMachine({
    context: { results: [] },
    initial: 'loading',
    states: {
      loading: { invoke: { src: 'load', onDone: { target: 'printing', actions: append } } },
      printing: {
        invoke: {
          src: 'shell',
          input: { command: 'printf hi' },
          onDone: { target: 'doubling', actions: append },
        },
      },
      doubling: { invoke: { src: 'double', input: 21, onDone: { target: 'waiting', actions: append } } },
      waiting: { after: { [30 * DAY_MS]: 'asking' } },
      asking: {
        invoke: { src: 'confirm', input: { text: 'Ship?' }, onDone: { target: 'done', actions: append } },
      },
      done: { type: 'final' },
    },
    output: ({ context: { results } }) => [results[0].get('at').getTime(), ...results.slice(1)],
  });
  const host = await WorkflowHost.open({ workflows: { double, release: defineWorkflow({ machine }) } });
  const id = await host.start('release');
  await expect.poll(() => host.getSnapshot(id).value).toBe('waiting');
  await host.crash();
  await host.advance(30 * DAY_MS - 1);
  expect(host.getDetail(id)).toMatchObject({ workflow_state: 'waiting', wake_at_unix_ms: 30 * DAY_MS });
  await host.advance(1);
  await host.crash();
  await (await host.waitForParked('question')).answer({ ship: true }, 'operator');
  expect(await host.waitForEnd(id)).toMatchObject({
    state: 'succeeded',
    result: '[0,"hi",42,{"ship":true}]',
  });
  expect(host.listChildren(id).map((row) => row.actor_kind)).toEqual([
    'step',
    'tool_call',
    'workflow',
    'question',
  ]);
});

const CLIENT = { role: 'client', owner: 'shop', token: 'shop' };
const agents = {
  echo: { model: 'playbook/echo' },
  flaky: { model: 'playbook/fail' },
  builder: { model: 'playbook/build', approval: 'auto' },
  reader: { model: 'playbook/wait', tools: ['read_file'] },
};
const playbooks = {
  build: {
    steps: [{ calls: [{ tool: 'shell', args: { command: 'printf built' } }] }, { say: '{{result}}' }],
  },
  fail: { steps: [{ fail: 'overloaded' }] },
  wait: { steps: [{ wait_seconds: 600 }] },
};

/** A workflow that passes its input to `src`, and outputs what that does. */
const defineCall = (src) =>
  defineWorkflow({
    machine: createMachine({
      context: ({ input }) => ({ input, results: [] }),
      initial: 'calling',
      states: {
        calling: {
          invoke: { src, input: ({ context }) => context.input, onDone: { target: 'done', actions: append } },
        },
        done: { type: 'final' },
      },
      output: ({ context }) => context.results[0],
    }),
  });

const openHost = (actors, config) =>
  WorkflowHost.open(
    {
      agents,
      playbooks,
      workflows: Object.fromEntries(Object.entries(actors).map(([name, src]) => [name, defineCall(src)])),
    },
    config,
  );

const run = async (host, workflow, input, options) =>
  host.waitForEnd(await host.start(workflow, { input }, options));

test("an agent's output is parsed by its schema, and bad input names the field", async () => {
  const output = z.object({
    count: z
      .number()
      .refine((count) => count !== 13, 'is unlucky')
      .transform((count) => count + 1),
  });
  const host = await openHost({ count: fromAgent({ agent: 'echo', output }) });
  expect((await run(host, 'count', { task: '{"count":1}' })).output).toEqual({ count: 2 });
  expect((await run(host, 'count', { task: '{"count":13}' })).error).toContain('count: is unlucky');
  expect((await run(host, 'count', { prompt: 'x' })).error).toMatch(/Bad input for actor.*prompt/);
});

test('a batch outputs in input order across a crash, and a retry runs only the members that failed', async () => {
  const output = z.number();
  const host = await openHost({
    all: fromBatch({ agent: 'echo', output }),
    settled: fromBatch({ agent: 'echo', output, settled: true }),
  });
  const values = Array.from({ length: 200 }, (_, index) => index);
  const id = await host.start('all', {
    input: {
      tasks: values
        .with(150, { task: '150', agent: 'flaky' })
        .map((task) => (task.agent ? task : String(task))),
      lanes: 20,
    },
  });
  await host.crash();
  expect((await host.waitForEnd(id)).error).toMatch(
    /1 of 200 tasks did not succeed. The first is tasks\[150\].*overloaded/,
  );
  expect((await run(host, 'settled', { tasks: ['1', { task: '2', agent: 'flaky' }] })).output).toMatchObject([
    { status: 'fulfilled', value: 1 },
    { status: 'rejected', reason: { name: 'InvocationError' } },
  ]);
  expect((await run(host, 'all', { tasks: [] })).output).toEqual([]);
  await host.restart({ ...host.app, agents: { ...agents, flaky: agents.echo } });
  await host.retry(id);
  expect((await host.waitForEnd(id)).output).toEqual(values);
  expect(host.listChildren(id).map(({ members }) => members.total)).toEqual([200, 1]);
});

test("a client's tool call waits for approval in its own workspace, and its agents keep their permissions", async () => {
  const host = await openHost({ shell: fromTool('shell'), build: fromAgent({ agent: 'builder' }) });
  const id = await host.start('shell', { input: { command: 'pwd' } }, { caller: CLIENT });
  await host.crash();
  (await host.waitForParked('tool_call')).approve(false);
  expect((await host.waitForEnd(id)).output).toMatch(/workspaces\/shop-/);
  expect((await run(host, 'build', { task: 'Build.' }, { caller: CLIENT })).output).toBe('built');
});

test("a workflow under an agent has only that agent's tools, and counts towards max_depth", async () => {
  const host = await openHost(
    { read: fromAgent({ agent: 'reader' }), shell: fromTool('shell'), recurse: fromWorkflow('recurse') },
    'max_depth = 3',
  );
  await host.start('read', { input: { task: 'Wait.' } });
  const [parent] = host.listLive('agent');
  expect((await run(host, 'shell', { command: 'pwd' }, { parent })).error).toContain(
    'There is no tool named "shell". Available: read_file.',
  );
  expect((await run(host, 'recurse')).error).toContain('limits.max_depth');
});

test('a finished machine ends the commands that it left running', async () => {
  const host = await openHost({ shell: fromTool('shell') });
  const { id, state } = await run(host, 'shell', { command: 'sleep 600', background: true });
  expect([state, ...host.listChildren(Number(id.slice(1))).map((row) => row.state)]).toEqual([
    'succeeded',
    'succeeded',
    'cancelled',
  ]);
});

test('a pause holds invocations and timers across a restart, and events are still processed', async () => {
  const gate = createGate();
  const machine = createMachine({
    initial: 'idle',
    states: {
      idle: { on: { GO: 'working' } },
      working: {
        invoke: { src: fromPromise(gate.run) },
        initial: 'early',
        states: { early: { after: { 10: 'late' } }, late: {} },
      },
    },
  });
  const host = await WorkflowHost.open({ workflows: { order: defineWorkflow({ machine }) } });
  const id = await host.start('order');
  setPausedByAddress(host.runtime, OPERATOR, `w${id}`, true, false);
  expect(await host.send(id, { type: 'GO' })).toBe('processed');
  await host.crash();
  await host.advance(100);
  expect(host.getDetail(id)).toMatchObject({ parked_on: 'paused', workflow_state: { working: 'early' } });
  expect(host.listChildren(id)).toEqual([]);
  setPausedByAddress(host.runtime, OPERATOR, `w${id}`, false, false);
  await host.advance(0);
  await gate.waitForCalls(1);
  expect(host.getDetail(id)).toMatchObject({ state: 'running', workflow_state: { working: 'late' } });
});

test("a callback actor's events are stored, and it starts again after a crash", async () => {
  const listeners = new Set();
  const subscribe = fromCallback(({ sendBack }) => {
    listeners.add(sendBack);
    return () => listeners.delete(sendBack);
  });
  const machine = createMachine({
    context: { results: [] },
    invoke: { src: subscribe },
    on: { TICK: { actions: append } },
  });
  const host = await WorkflowHost.open({ workflows: { feed: defineWorkflow({ machine }) } });
  const id = await host.start('feed');
  for (const output of [1, 2]) {
    for (const sendBack of listeners) sendBack({ type: 'TICK', output });
    await expect.poll(() => host.getSnapshot(id).context.results.at(-1)).toBe(output);
    await host.crash();
  }
  expect([host.getSnapshot(id).context.results, listeners.size]).toEqual([[1, 2], 1]);
});

test('a loop of child workflows that end at once does not block other work', async () => {
  const instant = defineWorkflow({
    machine: createMachine({ initial: 'done', states: { done: { type: 'final' } } }),
  });
  const machine = createMachine({
    initial: 'looping',
    states: {
      looping: {
        invoke: { src: fromWorkflow(instant), onDone: { target: 'looping', reenter: true } },
        on: { STOP: 'done' },
      },
      done: { type: 'final' },
    },
  });
  const host = await WorkflowHost.open({ workflows: { instant, loop: defineWorkflow({ machine }) } });
  const id = await host.start('loop');
  await expect.poll(() => host.listChildren(id).length).toBeGreaterThan(3);
  await host.send(id, { type: 'STOP' });
  expect((await host.waitForEnd(id)).state).toBe('succeeded');
});

test('a reference to a stopped actor keeps its id and receives nothing, across several crashes', async () => {
  const machine = setup({ actors: { worker: createMachine({}) } }).createMachine({
    context: ({ spawn }) => ({ worker: spawn('worker', { id: 'first' }) }),
    on: {
      STOP: { actions: stopChild('first') },
      FORWARD: { actions: sendTo(({ context }) => context.worker, { type: 'PING' }) },
      PING: { actions: assign({ isMisdelivered: true }) },
    },
  });
  const host = await WorkflowHost.open({ workflows: { pool: defineWorkflow({ machine }) } });
  const id = await host.start('pool');
  await host.send(id, { type: 'STOP' });
  await host.crash();
  await host.crash();
  await host.send(id, { type: 'FORWARD' });
  expect(host.getSnapshot(id).context).toEqual({ worker: { xstate$$type: 1, id: 'first' } });
});

test('a delay of Infinity sets no timer', async () => {
  const machine = createMachine({ entry: raise({ type: 'EXPIRE' }, { delay: Infinity }) });
  const host = await WorkflowHost.open({ workflows: { lease: defineWorkflow({ machine }) } });
  expect(host.getSnapshot(await host.start('lease')).timers).toEqual([]);
});

test('fromWorkflow runs the given definition when another shares its machine', async () => {
  const shared = createMachine({
    context: ({ input }) => ({ input }),
    initial: 'done',
    states: { done: { type: 'final' } },
    output: ({ context }) => context.input,
  });
  const [euro, yen] = ['EUR', 'JPY'].map((currency) =>
    defineWorkflow({ machine: shared, input: z.string().default(currency) }),
  );
  const machine = createMachine({
    context: { results: [] },
    initial: 'pricing',
    states: {
      pricing: { invoke: { src: fromWorkflow(yen), onDone: { target: 'done', actions: append } } },
      done: { type: 'final' },
    },
  });
  const host = await WorkflowHost.open({ workflows: { euro, yen, quote: defineWorkflow({ machine }) } });
  const id = await host.start('quote');
  await host.waitForEnd(id);
  expect(host.getSnapshot(id).context.results).toEqual(['JPY']);
});
