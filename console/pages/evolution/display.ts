import type { Expectation, Evaluation } from '../../../runtime/extensions/evolution/expectations.ts';
import type { ComparisonSummary } from '../../../runtime/extensions/evolution/results.ts';
import type { StateBadge } from '../../ui/tones.ts';

export const EXPECTATION_LABELS: Record<Expectation['kind'], string> = {
  contains: 'Contains',
  not_contains: 'Does not contain',
  equals: 'Equals',
  matches: 'Matches regex',
  calls: 'Calls tool',
  not_calls: 'Does not call tool',
};

export const VERDICT_BADGES: Record<Evaluation['verdict'], StateBadge> = {
  pass: { label: 'Pass', tone: 'succeeded' },
  fail: { label: 'Fail', tone: 'failed' },
  inconclusive: { label: 'Inconclusive', tone: 'parked' },
};

export const CONCLUSION_BADGES: Record<ComparisonSummary['conclusion'], StateBadge> = {
  running: { label: 'Running', tone: 'running' },
  killed: { label: 'Killed', tone: 'cancelled' },
  better: { label: 'Candidate wins', tone: 'succeeded' },
  worse: { label: 'Candidate loses', tone: 'failed' },
  tie: { label: 'Tie', tone: 'queued' },
  inconclusive: { label: 'Inconclusive', tone: 'parked' },
};

export const describeExpectations = (expectations: Expectation[]): string =>
  expectations.map(({ kind, value }) => `${EXPECTATION_LABELS[kind]} “${value}”`).join(' · ');
