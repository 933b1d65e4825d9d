import { expect, onTestFinished, test } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';
import { defineApp, defineWorkflow, fromQuestion, openTroupe } from '../../../dist/runtime/index.js';
import { Daemon, waitUntil } from '../../support/daemon.ts';

const Range = z
  .object({ from: z.int(), to: z.int() })
  .refine(({ from, to }) => from < to, 'from must be less than to');
const machine = setup({ actors: { ask: fromQuestion({ answer: Range }) } }).createMachine({
  initial: 'asking',
  states: {
    asking: { invoke: { src: 'ask', input: { text: 'Which range?' }, onDone: 'done' } },
    done: { type: 'final' },
  },
});
const app = defineApp({ workflows: { range: defineWorkflow({ machine }) } });

test("the library answers a workflow's question, whose refinement still applies after a restart", async () => {
  const { dataDir, configFile } = new Daemon().configure({});
  let troupe = await openTroupe({ dataDir, configFile, app });
  onTestFinished(() => troupe.close());
  const run = await troupe.run({ workflow: 'range' });
  const { id } = await waitUntil(() => troupe.questions()[0]);
  await troupe.close();
  troupe = await openTroupe({ dataDir, configFile, app });

  expect(troupe.questions()).toMatchObject([{ id, text: 'Which range?', lineage: [{ id: run.id }] }]);
  await expect(troupe.answer(id, { from: 1 })).rejects.toThrow("must have required property 'to'");
  await expect(troupe.answer(id, { from: 2, to: 1 })).rejects.toThrow('from must be less than to');
  await troupe.answer(id, { from: 1, to: 2 });
  await expect(troupe.answer(id, { from: 1, to: 2 })).rejects.toMatchObject({ kind: 'conflict' });
  expect((await troupe.wait(run.id)).state).toBe('succeeded');
});
