import { INITIAL_LOOP_STATE } from '../../../machines/agent.ts';
import { getBackoffMs } from '../../lib/backoff.ts';
import { type AgentRecord, isAgent } from '../../work/agent/record.ts';
import type { WorkRecord } from '../../tree/record.ts';

export const STRIKE_LIMIT = 5;
/** From this strike count on, runs resume at intervals, to isolate the one that causes the crash. */
const STRIKES_TO_STAGGER = 2;
/** The initial interval between resumes. It doubles with each further strike. */
const STAGGER_MS = 1000;
const MAX_STAGGER_MS = 10_000;
/** A run that was still active this long after a restart was not in a crash loop. */
const STRIKE_EXPIRY_MS = 15 * 60_000;

/** For a run at `STRIKE_LIMIT`: `fail` if it was the only suspect in the last crash, otherwise `pause`. */
export type CrashLoopVerdict = 'fail' | 'pause';

const getStrikeCount = ({ progress }: AgentRecord) => progress.strikes ?? 0;

function staggerResumes(resumeOrder: AgentRecord[]): void {
  const maxStrikes = resumeOrder.reduce((maxStrikes, run) => Math.max(maxStrikes, getStrikeCount(run)), 0);
  const intervalMs = getBackoffMs(maxStrikes - STRIKES_TO_STAGGER, {
    baseMs: STAGGER_MS,
    maxMs: MAX_STAGGER_MS,
  });
  for (const [index, { progress }] of resumeOrder.entries()) {
    const loop = { ...INITIAL_LOOP_STATE, ...progress.loop };
    const retryAt = Date.now() + Math.min(index * intervalMs, MAX_STAGGER_MS);
    progress.loop = { ...loop, retryAt: Math.max(loop.retryAt, retryAt) };
  }
}

/**
 * Adds a strike to every run that had an effect in flight at the crash, since it may have caused it.
 * Returns a verdict, by work id, for each run that has reached `STRIKE_LIMIT`.
 */
export function detectCrashLoops(
  records: WorkRecord[],
  daemonStartedAt: number,
): Map<number, CrashLoopVerdict> {
  const live = records.filter(({ endedAt }) => endedAt === null);
  const runningCalls = live.filter(({ kind, state }) => kind === 'tool_call' && state === 'running');
  const toolActiveAt = new Map(runningCalls.map(({ parent, activeAt }) => [parent, activeAt]));
  const getLastActiveAt = ({ id, activeAt }: WorkRecord) => toolActiveAt.get(id) ?? activeAt;
  const isSuspect = ({ id, progress }: AgentRecord) => progress.call !== undefined || toolActiveAt.has(id);

  const runs = live.filter(isAgent);
  const suspects = runs.filter(isSuspect).sort((a, b) => getLastActiveAt(b) - getLastActiveAt(a));
  for (const suspect of suspects) {
    const hasExpired = getLastActiveAt(suspect) - daemonStartedAt > STRIKE_EXPIRY_MS;
    suspect.progress.strikes = hasExpired ? 1 : getStrikeCount(suspect) + 1;
  }

  // The most recently active run resumes first. If it crashes the daemon again, the others have not started.
  const resumeOrder = [...suspects, ...runs.filter((run) => !isSuspect(run))];
  staggerResumes(
    resumeOrder.filter(
      (run) => getStrikeCount(run) >= STRIKES_TO_STAGGER && getStrikeCount(run) < STRIKE_LIMIT,
    ),
  );

  const verdict = suspects.length === 1 ? 'fail' : 'pause';
  return new Map(
    suspects.filter((run) => getStrikeCount(run) >= STRIKE_LIMIT).map(({ id }) => [id, verdict]),
  );
}
