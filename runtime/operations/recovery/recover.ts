import type { AgentWork } from '../../work/agent/agent.ts';
import { logCrash } from '../../work/agent/exit-events.ts';
import type { AgentRecord } from '../../work/agent/record.ts';
import { chargeAgent } from '../../work/agent/call-meter.ts';
import { setPaused } from '../commands/pause.ts';
import { getProcessId, isAlive } from '../../os/processes/identity.ts';
import { reapOrphans } from '../../os/processes/orphans.ts';
import type { ProcessId, ProcessTrace } from '../../os/processes/types.ts';
import type { WorkContext } from '../../work/types.ts';
import type { ProcessRecord } from '../../work/process.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { Work } from '../../tree/work.ts';
import { detectCrashLoops, STRIKE_LIMIT, type CrashLoopVerdict } from './crash-loops.ts';

/** Set while a daemon runs, and cleared by a clean stop. */
const DAEMON_META_KEY = 'daemon';
type DaemonIdentity = ProcessId & { since: number };

/** Every unfinished item and its ancestors, parents first. */
function readUnfinishedRecords({ records }: WorkContext): WorkRecord[] {
  const recordsById = new Map(
    [...records.selectWhere('ended_at IS NULL')].map((record) => [record.id, record]),
  );
  for (const { parent } of recordsById.values()) {
    const ancestor = parent !== null && !recordsById.has(parent) && records.get(parent);
    if (ancestor) recordsById.set(ancestor.id, ancestor);
  }
  return [...recordsById.values()].sort((a, b) => a.id - b.id);
}

function getTraces(record: WorkRecord): ProcessTrace[] {
  if (record.endedAt !== null) return [];
  if (record.kind === 'process') {
    const { trace, node } = (record as ProcessRecord).progress;
    // A remote command is reaped by its node.
    return node ? [] : [trace];
  }
  const worker = record.kind === 'agent' && (record as AgentRecord).progress.worker;
  return worker ? [worker.trace] : [];
}

const CRASH_LOOP_REASON = `the daemon crashed ${STRIKE_LIMIT} times in a row while this run had a call in flight`;

/** Charges for the model call that was in flight under the previous daemon, and clears the worker. */
function finalizeAttempt(agent: AgentWork): void {
  const { progress } = agent.record;
  const { call } = progress;
  if (call) chargeAgent(agent, call, true);
  Object.assign(progress, { call: undefined, worker: undefined });
}

function reportCrash(agent: AgentWork, isPaused: boolean): void {
  const recovery = isPaused
    ? `The run is paused: ${CRASH_LOOP_REASON}, though other runs had too. Release one at a time: "troupe tasks resume w${agent.id}".`
    : `The run continues from its transcript as attempt ${agent.record.attempt + 1}.`;
  logCrash(agent, 'session_vanished', 'The daemon ended without warning.', recovery);
}

/** Rebuilds the tree from the store and resumes it. Returns the number of unfinished items. */
export async function recover(runtime: WorkContext, { paused }: { paused: boolean }): Promise<number> {
  const { store, tree, logger } = runtime;
  const previousDaemon = store.getMeta<DaemonIdentity | null>(DAEMON_META_KEY);
  const records = readUnfinishedRecords(runtime);
  const unfinishedCount = records.filter(({ endedAt }) => endedAt === null).length;

  // In a copy of a running daemon's data directory, the recorded processes still belong to that daemon.
  if (!previousDaemon || !isAlive(previousDaemon)) {
    const { reaped, survivors } = await reapOrphans(records.flatMap(getTraces));
    if (reaped + survivors.length > 0)
      logger.info({ reaped, survivors }, 'reaped the orphan processes of the previous daemon');
  }

  // There is no `await` until the final flush, so the whole recovery is one commit.
  const identity: DaemonIdentity = {
    pid: process.pid,
    startTime: '',
    ...getProcessId(process.pid),
    since: Date.now(),
  };
  store.scheduleFlush({ flush: () => store.putMeta(DAEMON_META_KEY, identity) });
  const verdicts = previousDaemon
    ? detectCrashLoops(records, previousDaemon.since)
    : new Map<number, CrashLoopVerdict>();
  const stops = records.map(({ stop }) => stop);
  const items = records.map((record) => {
    const parent = record.parent === null ? null : (tree.get(record.parent) ?? null);
    return runtime.workKinds.create(record, parent).restore();
  });
  for (const message of [...runtime.receipts.selectWhere("state = 'queued' ORDER BY id")]) {
    const recipient = tree.get(message.target);
    if (recipient?.is('agent')) recipient.inbox.restore(message);
  }

  for (const [index, work] of items.entries()) {
    if (!(work.is('agent') && work.isLive)) continue;
    finalizeAttempt(work);
    const verdict = verdicts.get(work.id);
    if (!work.hasStarted || work.isStopRequested || stops[index] || verdict === 'fail') continue;
    if (previousDaemon) reportCrash(work, verdict === 'pause');
    work.record.attempt++;
  }
  // Stored cancellations are re-sent first, so that no cancelled item starts again.
  for (const [index, stop] of stops.entries()) if (stop) items[index]?.send({ type: 'CANCEL', stop });
  const listByVerdict = (verdict: CrashLoopVerdict) => items.filter(({ id }) => verdicts.get(id) === verdict);
  for (const work of listByVerdict('fail'))
    work.cancel(`Crash loop: ${CRASH_LOOP_REASON}.`, { exitClass: 'process_crash' });
  setPaused(paused ? items : listByVerdict('pause'), true);

  // Items that cannot resume end first, so that their results are in the transcript when an agent resumes.
  const cannotResume = (work: Work) =>
    !(work.is('agent') || work.is('batch') || work.is('job') || work.is('workflow'));
  for (const work of [...items.filter(cannotResume), ...items.filter((work) => !cannotResume(work))]) {
    const startedByBatch = work.parent?.is('batch');
    if (work.isLive && !work.isStopRequested && !startedByBatch) work.recover();
  }
  await store.tryCommit();
  return unfinishedCount;
}

export function markCleanStop({ store }: WorkContext): void {
  store.scheduleFlush({ flush: () => store.putMeta(DAEMON_META_KEY, null) });
}
