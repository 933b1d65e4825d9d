import { z } from 'zod';
import type { AgentRecord } from '../../work/agent/record.ts';
import type { OperationContext } from '../../operations/context.ts';
import { truncateWithNote, toHeadline } from '../../lib/text.ts';
import { Case } from './cases.ts';
import { Draft, getLatestDraft } from './drafts.ts';
import type { Evolution } from './evolution.ts';
import { PromptChange, PromptVersion } from './prompts.ts';
import { getUnrecordableReason } from './recording.ts';
import { listComparisons, ComparisonSummary } from './results.ts';

export const EvolutionDashboard = z.object({
  active: z.string().describe('The version that new jobs get.'),
  versions: z.array(PromptVersion),
  history: z.array(PromptChange),
  cases: z.array(Case),
  comparisons: z.array(ComparisonSummary),
  draft: Draft.nullable().describe('The latest.'),
});
export type EvolutionDashboard = z.infer<typeof EvolutionDashboard>;

export function toDashboard({ runtime, prompts, cases }: Evolution, agent: string): EvolutionDashboard {
  return {
    active: prompts.getActiveVersion(agent),
    versions: prompts.listVersions(agent),
    history: prompts.listChanges(agent),
    cases: cases.list(agent),
    comparisons: listComparisons(runtime.store, agent),
    draft: getLatestDraft(runtime, agent),
  };
}

export const RecentRun = z.object({ id: z.string(), task: z.string(), result: z.string() });
export type RecentRun = z.infer<typeof RecentRun>;

const RECENT_RUN_LIMITS = { runs: 30, scannedItems: 5000 };

/** The agent's latest recordable runs, newest first. The query has no index, so the scan is bounded. */
export function listRecentRuns({ records, tree }: OperationContext, agent: string): RecentRun[] {
  const runs: RecentRun[] = [];
  const clause = "id > ? AND kind = 'agent' AND spec ->> 'agent' = ? ORDER BY id DESC";
  for (const record of records.selectWhere(clause, tree.ids.last - RECENT_RUN_LIMITS.scannedItems, agent)) {
    if (getUnrecordableReason(record)) continue;
    const { id, spec, outcome } = record as AgentRecord;
    const run = {
      id: `w${id}`,
      task: toHeadline(spec.task, 200),
      result: truncateWithNote(outcome?.text ?? '', 1000),
    };
    if (runs.push(run) === RECENT_RUN_LIMITS.runs) break;
  }
  return runs;
}
