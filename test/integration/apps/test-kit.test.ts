import { existsSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { assign, fromCallback, fromPromise, setup } from 'xstate';
import { z } from 'zod';
import {
  defineApp,
  defineTool,
  defineWorkflow,
  fromAgent,
  fromBatch,
  fromQuestion,
  fromTool,
  fromWorkflow,
} from '../../../runtime/index.ts';
import {
  callTool,
  checkCrashRecovery,
  createTestRuntime,
  replyInOrder,
} from '../../../runtime/testing/index.ts';

const DAY_MS = 86_400_000;
const storeOutput = (key) => assign({ [key]: ({ event }) => event.output });

const order = defineWorkflow({
  events: { PAY: z.object({ amount: z.number() }) },
  machine: setup({
    actors: { charge: fromPromise(async ({ input }) => `receipt for ${input}`) },
  }).createMachine({
    context: {},
    initial: 'unpaid',
    output: ({ context }) => context.receipt ?? 'expired',
    states: {
      unpaid: { on: { PAY: 'charging' }, after: { [30 * DAY_MS]: 'done' } },
      charging: {
        invoke: {
          src: 'charge',
          input: ({ event }) => event.amount,
          onDone: { target: 'shipping', actions: storeOutput('receipt') },
        },
        after: { 60_000: 'unpaid' },
      },
      shipping: { after: { [DAY_MS]: 'done' } },
      done: { type: 'final' },
    },
  }),
});

const triage = defineWorkflow({
  machine: setup({
    actors: {
      classify: fromAgent({ agent: 'triager', output: z.object({ severity: z.enum(['low', 'high']) }) }),
      investigate: fromBatch({ agent: 'researcher' }),
      confirm: fromQuestion({ answer: z.boolean() }),
    },
  }).createMachine({
    context: { openedAt: new Date(0) },
    initial: 'classifying',
    output: ({ context }) => context,
    states: {
      classifying: {
        invoke: {
          src: 'classify',
          input: { task: 'Login fails' },
          onDone: { target: 'investigating', actions: storeOutput('label') },
        },
      },
      investigating: {
        invoke: {
          src: 'investigate',
          input: { tasks: ['logs', 'metrics'] },
          onDone: { target: 'confirming', actions: storeOutput('findings') },
        },
      },
      confirming: {
        invoke: {
          src: 'confirm',
          input: { text: 'Ship?' },
          onDone: { target: 'done', actions: storeOutput('ship') },
        },
      },
      done: { type: 'final' },
    },
  }),
});

/** A workflow whose output is that of one invocation of `logic`. */
const createSingleStepWorkflow = (logic, input) =>
  defineWorkflow({
    machine: setup({ actors: { step: logic } }).createMachine({
      context: {},
      initial: 'running',
      output: ({ context }) => context.output,
      states: {
        running: {
          invoke: { src: 'step', input, onDone: { target: 'done', actions: storeOutput('output') } },
        },
        done: { type: 'final' },
      },
    }),
  });

const whoami = defineTool({
  name: 'whoami',
  description: 'Returns the user.',
  input: z.object({}),
  repeatable: true,
  run: (_args, { user, metadata }) => ({ user, metadata }),
});

const model = 'anthropic/claude-sonnet-4-5';
const app = defineApp({
  agents: { triager: { model }, researcher: { model, mode: 'remote' } },
  tools: [whoami],
  workflows: {
    order,
    triage,
    deploy: createSingleStepWorkflow(fromTool('shell'), { command: 'deploy' }),
    identify: createSingleStepWorkflow(fromTool(whoami), {}),
  },
});
const models = { triager: { severity: 'high' }, researcher: ({ task }) => `checked ${task}` };
const TRIAGE_OUTPUT = {
  openedAt: new Date(0),
  label: { severity: 'high' },
  findings: ['checked logs', 'checked metrics'],
  ship: true,
};

describe('the clock', () => {
  test('fires a 30-day timer at its deadline, also across a crash', async () => {
    await using troupe = await createTestRuntime({ app, now: 0 });
    const run = await troupe.startWorkflow('order');

    await troupe.advance({ days: 29, hours: 24, milliseconds: -1 });
    await troupe.crash();
    expect(run.getSnapshot().value).toBe('unpaid');
    await troupe.advance(1);

    expect(run.getDetail().state).toBe('succeeded');
    expect(troupe.now()).toBe(30 * DAY_MS);
  });

  test('skips to the timers that a result waits for, but not past a call in flight', async () => {
    const charge = () => new Promise((resolve) => setTimeout(resolve, 50, 'slow receipt'));
    await using troupe = await createTestRuntime({ app, now: 0, actors: { charge } });
    const run = await troupe.startWorkflow('order');

    expect(await run.send({ type: 'PAY', amount: 5 })).toBe('processed');

    expect(await run.getResult()).toBe('slow receipt');
    expect(troupe.now()).toBe(DAY_MS);
  });

  test('moves while a mock hangs, which a timer then aborts', async () => {
    const charge = vi.fn((_amount, { sleep }) => sleep(Infinity));
    await using troupe = await createTestRuntime({ app, now: 0, actors: { charge } });
    const run = await troupe.startWorkflow('order');
    await run.send({ type: 'PAY', amount: 5 });

    await run.waitForState('unpaid');

    expect(troupe.now()).toBe(60_000);
    expect(charge.mock.calls).toMatchObject([[5, { signal: { aborted: true } }]]);
  });

  test("drives an agent's timeout", async () => {
    const triager = ({ sleep }) => sleep({ hours: 2 }).then(() => 'late');
    await using troupe = await createTestRuntime({ app, models: { triager } });
    const run = await troupe.startAgent({ task: 'Hello', timeout_seconds: 3600 });

    await expect(run.getResult()).rejects.toThrow('Timed out after 3600 s.');
  });
});

describe('a run', () => {
  test('uses scripted models in every mode, and returns an output with its types', async () => {
    await using troupe = await createTestRuntime({ app, models });
    const run = await troupe.startWorkflow('triage');

    await expect(run.getResult()).rejects.toThrow('It waits in state "confirming" for an answer to "Ship?".');
    await expect(run.answer('yes')).rejects.toThrow('does not satisfy');
    await run.answer(true);

    expect(await run.getResult()).toEqual(TRIAGE_OUTPUT);
  });

  test('calls mocked tools after their approval', async () => {
    const shell = vi.fn(() => 'clean');
    const triager = replyInOrder(
      callTool('shell', { command: 'git status' }),
      ({ messages }) => `It is ${messages.at(-1).text}.`,
    );
    await using troupe = await createTestRuntime({ app, models: { triager }, tools: { shell } });
    const run = await troupe.startAgent({ task: 'Is it clean?' });
    expect(run.listApprovals()).toMatchObject([{ subject: 'git status' }]);
    expect(shell).not.toHaveBeenCalled();

    await run.approve();

    expect(await run.getResult()).toBe('It is clean.');
  });

  test("passes its user and metadata to a workflow's tools", async () => {
    await using troupe = await createTestRuntime({ app });
    const run = await troupe.startWorkflow('identify', { user: 'ada', metadata: { plan: 'pro' } });

    expect(JSON.parse(await run.getResult())).toEqual({ user: 'ada', metadata: { plan: 'pro' } });
  });

  test('fails if an agent has no script, and can be retried or killed', async () => {
    const triager = vi.fn(() => models.triager).mockRejectedValueOnce(new Error('overloaded'));
    await using troupe = await createTestRuntime({ app, models: { triager } });
    const run = await troupe.startWorkflow('triage');
    await expect(run.getResult()).rejects.toThrow('overloaded');

    await run.retry();
    await expect(run.getResult()).rejects.toThrow('Set models.researcher');

    const other = await troupe.startWorkflow('order');
    await other.kill();
    expect(other.getDetail().state).toBe('cancelled');
  });

  test('waits in real time for a callback actor', async () => {
    const listen = fromCallback(({ sendBack }) => void setTimeout(sendBack, 50, { type: 'READY' }));
    const machine = setup({ actors: { listen } }).createMachine({
      initial: 'waiting',
      output: 'ready',
      states: { waiting: { invoke: { src: 'listen' }, on: { READY: 'done' } }, done: { type: 'final' } },
    });
    await using troupe = await createTestRuntime({
      app: { workflows: { listen: defineWorkflow({ machine }) } },
    });

    expect(await (await troupe.startWorkflow('listen')).getResult()).toBe('ready');
  });

  test('uses the mocks of a workflow that it invokes', async () => {
    const parent = createSingleStepWorkflow(fromWorkflow(triage));
    const actors = { classify: () => 'mocked', investigate: () => [], confirm: () => false };
    await using troupe = await createTestRuntime({ app: { workflows: { parent, triage } }, actors });

    expect(await (await troupe.startWorkflow('parent')).getResult()).toMatchObject({
      label: 'mocked',
      ship: false,
    });
  });

  test('parks after a deploy that removes its workflow, and resumes after a rollback', async () => {
    await using troupe = await createTestRuntime({ app });
    const run = await troupe.startWorkflow('order');

    await troupe.crash({});
    expect(run.getDetail()).toMatchObject({ parked_on: 'version' });
    await troupe.crash(app);

    expect(await run.getResult()).toBe('expired');
  });
});

test('a mock with an unknown name is refused', async () => {
  for (const option of ['models', 'tools', 'actors'])
    await expect(createTestRuntime({ app, [option]: { typo: () => '' } })).rejects.toThrow(
      `${option}.typo matches nothing`,
    );
});

test('a call that never ends is named, and closing deletes the workspace', async () => {
  const charge = (_amount, { signal }) => new Promise((resolve) => signal.addEventListener('abort', resolve));
  const troupe = await createTestRuntime({ app, actors: { charge }, timeoutMs: 3000 });
  const run = await troupe.startWorkflow('order');

  await expect(run.send({ type: 'PAY', amount: 1 })).rejects.toThrow('(step: charge)');
  await troupe.close();

  expect(existsSync(troupe.workspace)).toBe(false);
});

describe('checkCrashRecovery', () => {
  const pay = async (troupe) => {
    const run = await troupe.startWorkflow('order');
    await run.send({ type: 'PAY', amount: 5 });
    return run.getResult();
  };

  test('passes for agents, a batch and a question', async () => {
    const scenario = vi.fn(async (troupe) => {
      const run = await troupe.startWorkflow('triage');
      await run.answer(true);
      return run.getResult();
    });

    const report = await checkCrashRecovery({ app, models }, scenario);

    expect(report).toMatchObject({ result: TRIAGE_OUTPUT, interruptedActors: [] });
    expect(report.commitCount).toBeGreaterThan(3);
    expect(scenario).toHaveBeenCalledTimes(report.commitCount + 1);
  });

  test('passes for events, timers and an idempotent step, which it retries', async () => {
    expect(await checkCrashRecovery({ app }, pay)).toMatchObject({
      result: 'receipt for 5',
      interruptedActors: ['charge'],
    });
  });

  test('finds a step that charges twice, unless the operator supplies its output', async () => {
    let total;
    const actors = { charge: (amount) => ((total += amount), 'receipt') };
    const scenario = async (troupe) => {
      total = 0;
      await pay(troupe);
      return total;
    };

    await expect(checkCrashRecovery({ app, actors }, scenario)).rejects.toThrow(
      /after commit \d+ of \d+ changed the outcome.*in state "charging", step: charge.*result: 10/s,
    );
    const onInterrupted = () => ({ action: 'output', output: 'receipt' });
    expect(await checkCrashRecovery({ app, actors, onInterrupted }, scenario)).toMatchObject({ result: 5 });
  });

  test('finds a tool call whose unknown outcome the workflow does not handle', async () => {
    const scenario = async (troupe) => (await troupe.startWorkflow('deploy')).getResult();

    await expect(checkCrashRecovery({ app, tools: { shell: () => 'ok' } }, scenario)).rejects.toThrow(
      'outcome is unknown',
    );
  });
});
