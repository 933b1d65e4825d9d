import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { waitUntil } from '../../support/daemon.ts';
import { requestTool, startModelDaemon } from '../../support/model-daemon.ts';

export const MAIN_AGENT_PATH = '/api/evolution/agents/main';
export const PROMPTS = {
  first: 'Quote prices.',
  better: 'Quote prices.\nName the "currency".',
  worse: 'Be rude.',
};
export const requireSubstring = (value) => [{ kind: 'contains', value }];

/** A model script that reads a price from a file, and formats its answer according to its system prompt. */
export function replyWithPrice({ system, task, step, last }) {
  if (system.includes('<prompt>')) return { text: `Here it is.\n<prompt>\n${PROMPTS.better}\n</prompt>` };
  if (system.startsWith(PROMPTS.worse)) return { text: 'Go away.' };
  if (task === 'Hello') return { text: 'Welcome!' };
  if (step === 0) return requestTool('read_file', { path: 'price.txt' });
  return { text: `It costs ${/\d\d/.exec(last.text)}${system.includes('currency') ? ' euros' : ''}.` };
}

export async function startEvolutionRig(reply = replyWithPrice, { agent = {}, ...options } = {}) {
  const model = { usd_per_mtok_in: 1, usd_per_mtok_out: 5, max_output_tokens: 1000 };
  const rig = await startModelDaemon(reply, {
    agent: { prompt: PROMPTS.first, ...agent },
    model,
    ...options,
  });
  const { daemon } = rig;
  writeFileSync(join(daemon.workspace, 'price.txt'), '42');

  async function postOk(path, body) {
    const answer = await daemon.post(path, body);
    expect(answer.body.error).toBeUndefined();
    return answer.body;
  }
  async function finishRun(task) {
    const { work_id } = await daemon.startRun(task);
    await daemon.waitForEnd(work_id);
    return work_id;
  }
  const addVersion = async (prompt) => (await postOk(`${MAIN_AGENT_PATH}/versions`, { prompt })).version;
  const startComparison = async (prompt, fields = {}) =>
    (await postOk(`${MAIN_AGENT_PATH}/comparisons`, { candidate: await addVersion(prompt), ...fields }))
      .work_id;
  const waitForConclusion = (id) =>
    waitUntil(async () => {
      const comparison = await daemon.get(`/api/evolution/comparisons/${id}`);
      return comparison.conclusion !== 'running' && comparison;
    });
  return {
    ...rig,
    postOk,
    finishRun,
    addVersion,
    startComparison,
    waitForConclusion,
    saveCase: async (task, expectations) =>
      postOk('/api/evolution/cases', { run: await finishRun(task), expectations }),
    compare: async (prompt, fields = {}) => waitForConclusion(await startComparison(prompt, fields)),
  };
}
