import { z } from 'zod';
import { resolveRootBudget, RunRequest, spawnAgent } from '../../work/agent/spawn.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { Case } from './cases.ts';
import { ComparisonWork, type ComparisonProgress } from './comparison.ts';
import type { Evolution } from './evolution.ts';
import { getReplayableAgent } from './prompts.ts';

export const CompareRequest = z.object({
  candidate: z.string().describe('A prompt version.'),
  baseline: z.string().optional().describe('By default, the version in use.'),
  budget_usd: RunRequest.shape.budget_usd.describe('The most that all the replays together may spend.'),
});
export type CompareRequest = z.infer<typeof CompareRequest>;

interface PromptSide {
  side: 'baseline' | 'candidate';
  version: string;
  prompt: string;
}

const REPLAY_LANES = 4;

function spawnReplays(batch: ComparisonWork, { id, agent, name }: Case, sides: PromptSide[]): void {
  const { runtime, record, cases } = batch;
  const { task, earlier } = cases.getRecording({ id });
  for (const { side, version, prompt } of sides) {
    const member = spawnAgent(
      runtime,
      { task, agent, mode: 'task', on_budget: 'fail' },
      {
        parent: batch,
        attribution: { ...record.attribution, role: 'replay' },
        assignment: { prompt, name: `replay of ${version}: ${name}` },
      },
    );
    for (const message of earlier) member.transcript.append(member.id, message);
    record.progress.replays[member.id] = { caseId: id, served: {} };
    runtime.store.write(
      'INSERT INTO replays (work, comparison, case_id, case_name, side, version) VALUES (?, ?, ?, ?, ?, ?)',
      ...[member.id, batch.id, id, name, side, version],
    );
  }
}

/** Starts a batch that replays each of an agent's cases with both prompts. */
export function startComparison(
  evolution: Evolution,
  agent: string,
  request: CompareRequest,
): ComparisonWork {
  const { runtime, prompts } = evolution;
  const { tree, store, settings } = runtime;
  const { model } = getReplayableAgent(runtime, agent);
  const { candidate, baseline = prompts.getActiveVersion(agent) } = request;
  const sides: PromptSide[] = [
    { side: 'baseline', version: baseline, prompt: prompts.getText(agent, baseline) },
    { side: 'candidate', version: candidate, prompt: prompts.getText(agent, candidate) },
  ];
  const cases = evolution.cases.list(agent);
  if (baseline === candidate)
    throw new Refusal('invalid', `baseline and candidate are both version ${baseline}. They must differ.`);
  if (cases.length === 0)
    throw new Refusal('conflict', `"${agent}" has no cases. Save one of its runs first.`);
  tree.assertCapacity(null, settings.config.limits);

  const progress: ComparisonProgress = {
    total: 0,
    ended: { succeeded: 0, failed: 0, cancelled: 0 },
    replays: {},
  };
  const record = tree.createRecord(null, {
    kind: 'batch',
    variant: 'comparison',
    name: `comparison for ${agent}: ${baseline} and ${candidate}`,
    spec: { lanes: REPLAY_LANES },
    progress,
    budget: resolveRootBudget(runtime, undefined, request.budget_usd),
  });
  record.attribution = { batchId: record.ref ?? '' };
  const batch = new ComparisonWork(runtime, record, evolution.cases).spawn();
  try {
    // Interleave the sides, so that both have run the same cases if the budget is exhausted.
    for (const saved of cases) spawnReplays(batch, saved, sides);
  } catch (error) {
    batch.cancel('One of its replays was refused, so none was run.');
    store.write('DELETE FROM replays WHERE comparison = ?', batch.id);
    throw error;
  }
  store.write(
    "INSERT INTO comparisons VALUES (?, ?, ?, ?, ?, ?, 'running')",
    ...[batch.id, agent, baseline, candidate, model, record.startedAt],
  );
  batch.start();
  return batch;
}
