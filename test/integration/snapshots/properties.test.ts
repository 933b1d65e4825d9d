import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { OPERATOR } from '../../../runtime/tree/caller.ts';
import { startAgent } from '../../../runtime/operations/commands/jobs.ts';
import { killWork, killAll } from '../../../runtime/operations/commands/kill.ts';
import { setPaused } from '../../../runtime/operations/commands/pause.ts';
import { startDelivery } from '../../../runtime/operations/commands/steer.ts';
import { Runtime } from '../../../runtime/runtime.ts';
import { waitForCallback } from '../../../runtime/lib/async.ts';
import { createToolStep, Daemon, createPlaybookConfig } from '../../support/daemon.ts';

const hold = createToolStep('hold', {});
const spawn = (agent) => createToolStep('sessions_spawn', { task: 'child', agent });
const config = {
  ...createPlaybookConfig({
    lead: [
      createToolStep('sessions_spawn', {
        action: 'spawn_batch',
        agent: 'middle',
        lanes: 2,
        tasks: ['a', 'b', 'c'],
      }),
      createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' }),
      hold,
    ],
    middle: [
      { calls: [...hold.calls, ...spawn('leaf').calls, ...hold.calls] },
      { wait_seconds: 0.002, ...spawn('leaf') },
    ],
    leaf: [hold, { wait_seconds: 0.001, say: 'done' }],
  }),
  limits: { steer_queue: 2 },
};

const pick = fc.nat(50);
const operation = fc.oneof(
  fc.record({ type: fc.constant('spawn'), agent: fc.constantFrom('lead', 'middle', 'leaf') }),
  {
    weight: 3,
    arbitrary: fc.record({
      type: fc.constant('steer'),
      pick,
      mode: fc.constantFrom('interrupt', 'next'),
      count: fc.integer({ min: 1, max: 4 }),
    }),
  },
  fc.record({ type: fc.constant('pause'), pick, paused: fc.boolean() }),
  fc.record({ type: fc.constant('kill'), pick, cascade: fc.boolean() }),
  { weight: 3, arbitrary: fc.record({ type: fc.constant('finish'), pick }) },
);
/** The delay before the next operation: a number of microtasks, one commit, or one timer. */
const delay = fc.oneof(fc.integer({ min: 0, max: 12 }), fc.constantFrom('commit', 'timer'));

async function advanceEventLoop(delay) {
  if (delay === 'commit') await new Promise(setImmediate);
  else if (delay === 'timer') await new Promise((resolve) => setTimeout(resolve, 2));
  else for (let job = 0; job < delay; job++) await null;
}

async function runScript(script, endWithKill) {
  const blockedCalls = new Set();
  const holdTool = {
    name: 'hold',
    description: 'Blocks until the test releases it.',
    input: z.object({}),
    run: (_, { signal }) =>
      waitForCallback(
        signal,
        (resolve) => (blockedCalls.add(resolve), () => blockedCalls.delete(resolve)),
      ).then(() => 'released'),
  };
  const errors = [];
  const { dataDir, configFile } = new Daemon().configure(config);
  const runtime = await Runtime.open({
    dataDir,
    configFile,
    tools: [holdTool],
    logger: { info() {}, error: ({ err }) => errors.push(err) },
  });
  await runtime.start();
  const finalStates = new Map();
  runtime.tree.changeListeners.add(
    ({ id, record }) =>
      record.outcome && finalStates.set(id, (finalStates.get(id) ?? new Set()).add(record.outcome.state)),
  );
  const selectItem = (items, index) => items[index % items.length];
  const sent = [];
  const kills = [];

  try {
    startAgent(runtime, { task: 'root', agent: 'lead' }, { caller: OPERATOR });
    for (const [operation, delay] of script) {
      await advanceEventLoop(delay);
      const live = [...runtime.tree.listLive()];
      const run = selectItem(
        live.filter((work) => work.record.spec.role === 'run' && !work.isStopRequested),
        operation.pick,
      );
      const work = selectItem(operation.cascade ? [...runtime.tree.listAll()] : live, operation.pick);
      if (operation.type === 'spawn')
        startAgent(runtime, { task: 'root', agent: operation.agent }, { caller: OPERATOR });
      if (operation.type === 'finish') selectItem([...blockedCalls], operation.pick)?.();
      if (operation.type === 'pause' && work) setPaused([work], operation.paused);
      for (let count = 0; operation.type === 'steer' && run && count < operation.count; count++) {
        sent.push(
          startDelivery(runtime, run.record, {
            sender: 'operator',
            mode: operation.mode,
            text: `m${sent.length}`,
          }).id,
        );
      }
      if (operation.type === 'kill' && work) {
        const killed = killWork(runtime, OPERATOR, `w${work.id}`, operation).then(({ targets }) => ({
          survivors: targets.filter(({ outcome }) => outcome !== 'killed'),
          descendants: operation.cascade
            ? [...runtime.tree.listLive()]
                .filter((other) => other.getLineage().includes(work))
                .map(({ id }) => id)
            : [],
        }));
        kills.push(killed);
      }
    }
    for (const remaining of await Promise.all(kills))
      expect(remaining).toEqual({ survivors: [], descendants: [] });

    if (endWithKill) await killAll(runtime, OPERATOR);
    for (let turn = 0; [...runtime.tree.listAll()].length > 0; turn++) {
      expect(turn, 'the tree empties once all calls are released').toBeLessThan(2000);
      setPaused([...runtime.tree.listLive()], false);
      for (const resolve of blockedCalls) resolve();
      await advanceEventLoop('timer');
    }
    await runtime.store.tryCommit();
    expect(errors).toEqual([]);
    expectInvariants(runtime, sent, finalStates);
  } finally {
    await runtime.close();
  }
}

function expectInvariants(runtime, sent, finalStates) {
  const events = [...runtime.events.selectWhere('true ORDER BY seq')];
  const count = (types, matches) =>
    events.filter((event) => types.includes(event.type) && matches(event)).length;
  const messages = [...runtime.messages.selectWhere('true ORDER BY id')];

  for (const { id, kind, state } of runtime.records.selectWhere('true')) {
    expect([...finalStates.get(id)], `the final state of w${id}`).toEqual([state]);
    if (kind === 'agent')
      expect(
        count(['agent_exited', 'agent_killed'], ({ work }) => work === id),
        `the exit events of w${id}`,
      ).toBe(1);
  }

  const receipts = [...runtime.receipts.selectWhere('true ORDER BY id')];
  expect(receipts.filter(({ kind }) => kind === 'steer').map(({ id }) => id)).toEqual(sent);
  for (const { ref, state, text } of receipts) {
    expect(['delivered', 'undelivered', 'killed']).toContain(state);
    expect(
      count(['message_delivered', 'message_undelivered'], ({ payload }) => payload.deliveryId === ref),
    ).toBe(1);
    expect(messages.filter(({ message }) => message.text === text && message.origin)).toHaveLength(
      state === 'delivered' ? 1 : 0,
    );
  }

  for (const thread of new Set(messages.map(({ thread }) => thread))) {
    const transcript = messages.filter((stored) => stored.thread === thread).map(({ message }) => message);
    const open = new Set();
    for (const message of transcript) {
      if (message.role === 'tool')
        expect(open.delete(message.callId), 'a result answers an open call').toBe(true);
      else expect([...open], 'nothing comes between a call and its result').toEqual([]);
      for (const { id } of message.calls ?? []) open.add(id);
    }
    expect([...open]).toEqual([]);
    const steered = transcript
      .filter(({ origin }) => origin === 'operator')
      .map(({ text }) => Number(text.slice(1)));
    expect(steered).toEqual(steered.toSorted((a, b) => a - b));
  }
}

test(
  'under any order of spawn, steer, pause, kill and finish, kills are complete, states and receipts final, and calls paired',
  { timeout: 600_000 },
  async () => {
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.tuple(operation, delay), { minLength: 5, maxLength: 60, size: 'max' }),
        fc.boolean(),
        runScript,
      ),
      {
        seed: Number(process.env.SEED ?? 20_270_102),
        numRuns: Number(process.env.RUNS ?? 60),
      },
    );
  },
);
