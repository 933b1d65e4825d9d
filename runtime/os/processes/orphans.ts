import { waitWithTimeout } from '../../lib/async.ts';
import { clearUnrelatedProcesses } from './process-tree.ts';
import { isAlive } from './identity.ts';
import { KILL_GRACE_MS, ProcessMonitor } from './monitor.ts';
import type { ProcessTrace } from './types.ts';

const REAP_TIMEOUT_MS = KILL_GRACE_MS + 2000;

/** Kills the process trees that a previous daemon left running. `survivors` keep being signalled. */
export async function reapOrphans(traces: ProcessTrace[]): Promise<{ reaped: number; survivors: number[] }> {
  clearUnrelatedProcesses();
  const monitors = traces.map(
    ({ marker, id }) =>
      new ProcessMonitor({ marker, leader: id?.pid, isLeaderVerified: id !== undefined && isAlive(id) }),
  );
  for (const monitor of monitors) monitor.kill();
  await waitWithTimeout(REAP_TIMEOUT_MS, Promise.all(monitors.map((monitor) => monitor.done)));

  const survivors = monitors.flatMap((monitor) => monitor.pids);
  const signalledCount = monitors.reduce((sum, monitor) => sum + monitor.signalledCount, 0);
  return { reaped: Math.max(0, signalledCount - survivors.length), survivors };
}
