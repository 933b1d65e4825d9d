import { expect, test } from 'vitest';
import { assign, createMachine, fromPromise, setup } from 'xstate';
import { defineWorkflow, fromQuestion } from '../../../runtime/index.ts';
import { killWork } from '../../../runtime/operations/commands/kill.ts';
import { OPERATOR } from '../../../runtime/tree/caller.ts';
import { WorkflowHost } from './host-fixtures.ts';

function createApp({ state = 'review', delay = 100, ...definition } = {}) {
  const machine = setup({ actors: { ask: fromQuestion() } }).createMachine({
    id: 'order',
    context: { total: 5 },
    initial: state,
    states: {
      [state]: {
        invoke: {
          src: 'ask',
          input: { text: 'Ship?' },
          onDone: { target: 'done', actions: assign({ answer: ({ event }) => event.output }) },
        },
        after: { [delay]: 'done' },
      },
      done: { type: 'final' },
    },
    output: ({ context }) => context,
  });
  return { workflows: { order: defineWorkflow({ machine, ...definition }) } };
}

const throwError = () => {
  throw new Error('no such field');
};

test.each([
  ['a removed workflow', {}, 'There is no workflow named "order"'],
  ['a removed state', createApp({ version: 2, state: 'approval' }), "State 'review' does not exist"],
  [
    'an edited delay',
    createApp({ version: 2, delay: 200 }),
    'Timer "xstate.after.100.order.review" is running',
  ],
  ['a throwing migrate', createApp({ version: 3, migrate: throwError }), 'migrate failed: no such field'],
  ['an async migrate', createApp({ version: 3, migrate: async (snapshot) => snapshot }), 'synchronously'],
  ['a migration to a final state', createApp({ version: 3, migrate: () => ({ value: 'done' }) }), 'is final'],
  ['an earlier version', createApp({ version: 1 }), 'the earlier version 1'],
])('%s parks a run, which loses nothing and continues on the old code', async (_, newApp, reason) => {
  const oldApp = createApp({ version: 2 });
  const host = await WorkflowHost.open(oldApp);
  const [id, killedId] = [await host.start('order'), await host.start('order')];
  await host.crash(newApp);
  expect(host.getDetail(id)).toMatchObject({
    state: 'parked',
    parked_on: 'version',
    workflow_state: 'review',
    waits_for: expect.stringContaining(reason),
  });
  await expect(host.send(id, { type: 'GO' })).rejects.toThrow(reason);
  expect(
    (await killWork(host.runtime, OPERATOR, `w${killedId}`)).targets.map(({ outcome }) => outcome),
  ).toEqual(['killed', 'killed']);
  await host.listLive('question')[0].answer('yes', 'operator');
  await host.restart(oldApp);
  expect((await host.waitForEnd(id)).output).toEqual({ total: 5, answer: 'yes' });
});

test('a migration that renames a state keeps its question and its deadline, and runs once', async () => {
  const host = await WorkflowHost.open(createApp());
  const id = await host.start('order');
  const questionId = host.listLive('question')[0].id;
  await host.advance(60);
  const migrate = (snapshot, fromVersion) => ({
    ...snapshot,
    value: 'approval',
    context: { cents: snapshot.context.total * 100, fromVersion },
  });
  await host.crash(createApp({ state: 'approval', version: 2, migrate }));
  await host.crash();
  expect(host.getDetail(id)).toMatchObject({
    state: 'running',
    workflow_version: 2,
    workflow_state: 'approval',
    wake_at_unix_ms: 100,
  });
  await host.runtime.tree.get(questionId).answer('yes', 'operator');
  expect((await host.waitForEnd(id)).output).toEqual({ cents: 500, fromVersion: 1, answer: 'yes' });
});

test("a migration to another state stops the old state's actors and timers, and starts the new one's", async () => {
  const host = await WorkflowHost.open(createApp());
  const id = await host.start('order');
  await host.advance(60);
  const machine = createMachine({
    id: 'order',
    initial: 'shipping',
    states: {
      shipping: {
        invoke: {
          src: fromPromise(async ({ input }) => input * 2),
          input: ({ context }) => context.total,
          onDone: { actions: assign({ total: ({ event }) => event.output }) },
        },
        after: { 500: 'done' },
      },
      done: { type: 'final' },
    },
  });
  const migrate = (snapshot) => ({ ...snapshot, value: 'shipping' });
  await host.crash({ workflows: { order: defineWorkflow({ machine, version: 2, migrate }) } });
  await expect.poll(() => host.getSnapshot(id).context).toEqual({ total: 10 });
  expect(host.listChildren(id).map(({ state }) => state)).toEqual(['cancelled', 'succeeded']);
  expect(host.getDetail(id).wake_at_unix_ms).toBe(560);
  await host.advance(500);
  expect(host.getDetail(id).state).toBe('succeeded');
});
