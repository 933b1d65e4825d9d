import { spawnSync } from 'node:child_process';
import { hasProcfs, readBootId, readStat } from './procfs.ts';
import type { ProcessId } from './types.ts';

let bootId: string | undefined;

function getStartTime(pid: number): string | undefined {
  if (!hasProcfs) {
    const env = { LC_ALL: 'C', TZ: 'UTC' };
    const ps = spawnSync('/bin/ps', ['-o', 'lstart=', '-p', String(pid)], { encoding: 'utf8', env });
    return ps.status === 0 ? ps.stdout.trim() : undefined;
  }
  const stat = readStat(pid);
  // Ticks and pids both restart at boot, so the value includes the boot id.
  return stat && !stat.isDead ? `${(bootId ??= readBootId())}/${stat.startTicks}` : undefined;
}

/** Returns the identity of the live process with `pid`, if there is one. */
export function getProcessId(pid: number): ProcessId | undefined {
  const startTime = getStartTime(pid);
  return startTime === undefined ? undefined : { pid, startTime };
}

export const isAlive = (id: ProcessId): boolean => getStartTime(id.pid) === id.startTime;

/** For a child that was just spawned. If it has already exited, the result matches no process. */
export const getChildProcessId = (pid: number): ProcessId =>
  getProcessId(pid) ?? { pid, startTime: 'exited' };
