import { z } from 'zod';
import { Refusal } from '../../lib/refusal.ts';
import type { Store } from '../../store/store.ts';
import { toHeadline } from '../../lib/text.ts';
import { Evaluation } from './expectations.ts';

/** The replay of one case with one prompt. All fields but `run` are null until it ends. */
const ReplayResult = z.object({
  run: z.string(),
  verdict: Evaluation.shape.verdict.nullable(),
  reason: z.string().nullable(),
  cost_usd: z.number().nullable(),
  elapsed_ms: z.number().nullable(),
  answer: z.string().nullable(),
});
export type ReplayResult = z.infer<typeof ReplayResult>;

const CaseComparison = z.object({
  case_id: z.number(),
  name: z.string(),
  baseline: ReplayResult,
  candidate: ReplayResult,
});
type CaseComparison = z.infer<typeof CaseComparison>;

const SideScore = z.object({
  version: z.string(),
  passed: z.number(),
  failed: z.number(),
  inconclusive: z.number(),
  cost_usd: z.number().nullable().describe('Over the cases that both sides decided. Null if unpriced.'),
  elapsed_ms: z.number().describe('Over the same cases.'),
});

export const ComparisonSummary = z.object({
  id: z.string().describe('The batch, which is killed, paused and topped up like any other.'),
  agent: z.string(),
  model: z.string(),
  started_at_unix_ms: z.number(),
  conclusion: z
    .enum(['running', 'killed', 'better', 'worse', 'tie', 'inconclusive'])
    .describe('On the candidate.'),
  total: z.number(),
  decided: z.number().describe('Cases that each side passed or failed.'),
  fixed: z.number(),
  broken: z.number(),
  baseline: SideScore,
  candidate: SideScore,
});
export type ComparisonSummary = z.infer<typeof ComparisonSummary>;

export const ComparisonView = ComparisonSummary.extend({ cases: z.array(CaseComparison) });
export type ComparisonView = z.infer<typeof ComparisonView>;

type ComparisonSide = 'baseline' | 'candidate';
type ComparisonRow = Record<ComparisonSide | 'agent' | 'model' | 'state', string> & {
  id: number;
  started_at: number;
};

type CaseVerdicts = Record<ComparisonSide, Pick<ReplayResult, 'verdict'>>;

const isDecided = ({ baseline, candidate }: CaseVerdicts) =>
  [baseline, candidate].every(({ verdict }) => verdict === 'pass' || verdict === 'fail');

/** A side wins if it passes more of the other's failures than it misses of the other's passes. */
export function computeConclusion(pairs: readonly CaseVerdicts[]) {
  const isWinner = (side: ComparisonSide, other: ComparisonSide) => {
    const wins = pairs.filter((pair) => pair[side].verdict === 'pass' && pair[other].verdict === 'fail');
    const losses = pairs.filter((pair) => pair[other].verdict === 'pass' && pair[side].verdict !== 'pass');
    return wins.length > losses.length;
  };
  if (isWinner('candidate', 'baseline')) return 'better';
  if (isWinner('baseline', 'candidate')) return 'worse';
  return pairs.every(isDecided) ? 'tie' : 'inconclusive';
}

function listCaseComparisons(store: Store, comparison: number, withAnswers: boolean): CaseComparison[] {
  const listResults = (side: ComparisonSide) =>
    store
      .prepare<ReplayResult & { case_id: number; name: string }>(
        `SELECT case_id, case_name AS name, 'w' || work AS run, verdict, reason, cost_usd, elapsed_ms,
         ${withAnswers ? '' : 'NULL AS'} answer FROM replays WHERE comparison = ? AND side = ? ORDER BY work`,
      )
      .all(comparison, side)
      .map(({ case_id, name, ...result }) => ({ case_id, name, result }));
  const candidates = listResults('candidate');
  return listResults('baseline').flatMap(({ result: baseline, ...identity }, index) => {
    const candidate = candidates[index]?.result;
    return candidate ? { ...identity, baseline, candidate } : [];
  });
}

function summarizeComparison(row: ComparisonRow, pairs: CaseComparison[]): ComparisonSummary {
  // Totals exclude inconclusive replays, whose early end would understate the cost and time of their side.
  const decided = pairs.filter(isDecided);
  const computeScore = (side: ComparisonSide) => {
    const countVerdicts = (verdict: ReplayResult['verdict']) =>
      pairs.filter((pair) => pair[side].verdict === verdict).length;
    const sumField = (field: 'cost_usd' | 'elapsed_ms') =>
      decided.reduce((total, pair) => total + (pair[side][field] ?? 0), 0);
    return {
      version: row[side],
      passed: countVerdicts('pass'),
      failed: countVerdicts('fail'),
      inconclusive: countVerdicts('inconclusive'),
      cost_usd: decided.some((pair) => pair[side].cost_usd === null) ? null : sumField('cost_usd'),
      elapsed_ms: sumField('elapsed_ms'),
    };
  };
  const changed = decided.filter(({ baseline, candidate }) => baseline.verdict !== candidate.verdict);
  const fixed = changed.filter(({ candidate }) => candidate.verdict === 'pass').length;
  const { id, agent, model, state, started_at } = row;
  return {
    id: `w${id}`,
    agent,
    model,
    started_at_unix_ms: started_at,
    conclusion: state === 'running' ? state : state === 'succeeded' ? computeConclusion(pairs) : 'killed',
    total: pairs.length,
    decided: decided.length,
    fixed,
    broken: changed.length - fixed,
    baseline: computeScore('baseline'),
    candidate: computeScore('candidate'),
  };
}

/** Newest first. */
export const listComparisons = (store: Store, agent: string): ComparisonSummary[] =>
  store
    .prepare<ComparisonRow>('SELECT * FROM comparisons WHERE agent = ? ORDER BY id DESC LIMIT 20')
    .all(agent)
    .map((row) => summarizeComparison(row, listCaseComparisons(store, row.id, false)));

export function toComparisonView(store: Store, address: string): ComparisonView {
  const row = store
    .prepare<ComparisonRow>('SELECT * FROM comparisons WHERE id = ?')
    .get(address.replace(/^w/i, ''));
  if (!row) throw new Refusal('unknown', `There is no comparison "${toHeadline(address)}".`);
  const cases = listCaseComparisons(store, row.id, true);
  return { ...summarizeComparison(row, cases), cases };
}
