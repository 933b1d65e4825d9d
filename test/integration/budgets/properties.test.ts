import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createProse } from '../../support/modes.ts';
import {
  requestJoin,
  requestShell,
  requestSpawn,
  requestSpawnBatch,
  startModelDaemon,
} from '../../support/model-daemon.ts';

const PRICE = { usd_per_mtok_in: 3, usd_per_mtok_out: 15 };
const END = '[end of answer]';
const countTokens = (value) => Math.ceil(JSON.stringify(value).length / 4);

const behaviour = fc.record({
  action: fc.constantFrom('answer', 'answer', 'answer', 'command', 'spawn', 'batch'),
  fault: fc.constantFrom(
    ...Array(5).fill('none'),
    'cut off',
    'empty',
    'dropped',
    'no usage',
    'hang',
    'rate limit',
  ),
  hiddenTokens: fc.constantFrom(0, 0, 300, 2500, 9000),
  textBytes: fc.constantFrom(200, 3000, 12_000),
});
const scenario = fc.record({
  budgetUsd: fc.constantFrom(0.15, 0.5, 1.5, 4),
  honoursLimit: fc.boolean(),
  behaviours: fc.array(behaviour, { minLength: 40, maxLength: 40 }),
  /** The operator's action for each call that hangs. */
  interventions: fc.array(fc.constantFrom('steer', 'steer', 'steer', 'crash'), {
    minLength: 3,
    maxLength: 3,
  }),
});

/** A provider that injects the faults of a scenario, and computes its own bill. */
class FaultyProvider {
  billUsd = 0;
  /** The cost of each call that exceeded its output limit. */
  overruns = [];
  hangCount = 0;
  #callCount = 0;

  constructor(scenario) {
    this.scenario = scenario;
  }

  reply({ task, last, body, maxOutputTokens }) {
    const { behaviours, honoursLimit } = this.scenario;
    const index = this.#callCount++;
    const { action = 'answer', fault = 'none', hiddenTokens = 0, textBytes = 200 } = behaviours[index] ?? {};
    if (fault === 'rate limit') return { status: 429, headers: { 'retry-after': '0' } };

    const child = `${task}/${index}`;
    const canDelegate = task.split('/').length < 3;
    let reply = { text: `${createProse(textBytes, index)} ${END}` };
    if (last.text.startsWith('{"batch_id"') && last.text.includes('"requested"')) reply = requestJoin(last);
    else if (action === 'command') reply = requestShell(`seq ${index} 900`);
    else if (canDelegate && (action === 'spawn' || (index === 0 && action === 'answer')))
      reply = requestSpawn(child);
    else if (canDelegate && action === 'batch')
      reply = requestSpawnBatch([`${child}a`, `${child}b`, `${child}c`]);

    const hidden = honoursLimit ? Math.min(hiddenTokens, maxOutputTokens) : hiddenTokens;
    const visibleLimit = honoursLimit ? maxOutputTokens - hidden : maxOutputTokens;
    const output = Math.min(countTokens(reply), visibleLimit);
    if (fault === 'cut off' || output < countTokens(reply))
      reply = { text: createProse(textBytes, index).slice(0, output * 2), truncated: true };
    if (fault === 'empty') reply = { text: '' };

    const usage = { input: countTokens(body), output, hidden };
    const usd = (usage.input * PRICE.usd_per_mtok_in + (output + hidden) * PRICE.usd_per_mtok_out) / 1e6;
    this.billUsd += usd;
    if (output + hidden > maxOutputTokens)
      this.overruns.push({ usd, isReported: !/dropped|no usage|hang/.test(fault) });
    if (fault === 'hang') this.hangCount++;
    return {
      ...reply,
      chunks: 8,
      usage: fault === 'no usage' ? null : usage,
      hang: fault === 'hang',
      destroy: fault === 'dropped' || undefined,
    };
  }
}

test.for(['openai', 'anthropic'])(
  'with a faulty provider, the bill stays within the budget and no incomplete answer succeeds (%s)',
  { timeout: 3_600_000 },
  async (protocol) => {
    let provider;
    const { daemon } = await startModelDaemon((request) => provider.reply(request), {
      protocol,
      model: { ...PRICE, max_output_tokens: 8000 },
      config: { limits: { daily_budget_usd: 1e6 } },
    });
    const outcomes = new Set();

    async function listAgents(id) {
      const children = await daemon.listAllPages(`/api/runtime/tasks/${id}/children`, 'rows');
      const descendants = await Promise.all(children.map((child) => listAgents(child.id)));
      return [await daemon.get(`/api/runtime/tasks/${id}`), ...descendants.flat()].filter(
        ({ agent }) => agent,
      );
    }

    async function runScenario(scenario) {
      provider = new FaultyProvider(scenario);
      const { work_id } = await daemon.startRun('root', { budget_usd: scenario.budgetUsd });
      let handledCount = 0;
      const isFinished = async () => {
        const { hangCount } = provider;
        const rows = await daemon.listRows();
        if (hangCount > handledCount) {
          // A follow-up turn cannot be steered.
          const needsCrash =
            scenario.interventions[handledCount] === 'crash' || rows.some(({ kind }) => kind === 'turn');
          handledCount = hangCount;
          if (needsCrash) await daemon.crashAndRestart();
          else
            for (const { id } of (await daemon.listRows()).filter(({ steerable }) => steerable))
              await daemon.post(`/api/runtime/tasks/${id}/message`, { message: 'Be brief.' });
        }
        return rows.length === 0;
      };
      await expect.poll(isFinished, { timeout: 120_000 }).toBe(true);

      // The bill may exceed the budget only by overruns that were not yet reported when it was exhausted.
      const excessUsd = provider.overruns.reduce((sum, { usd }, index, all) => {
        const isKnown = all.slice(0, index).filter((earlier) => earlier.isReported).length >= 3;
        return sum + (isKnown && all[index].isReported ? 0 : usd);
      }, 0);
      expect(provider.billUsd).toBeLessThanOrEqual(scenario.budgetUsd + excessUsd + 1e-9);
      for (const { state, result, exit_class } of await listAgents(work_id)) {
        outcomes.add(exit_class);
        if (state === 'succeeded') expect(result.slice(-END.length)).toBe(END);
      }
    }

    await fc.assert(fc.asyncProperty(scenario, runScenario), {
      seed: Number(process.env.SEED ?? 20_270_110),
      numRuns: Number(process.env.RUNS ?? 10),
      endOnFailure: true,
    });
    expect([...outcomes]).toEqual(expect.arrayContaining(['completed', 'budget_exhausted']));
  },
);
