import { closeSync, existsSync, openSync, readdirSync, readFileSync, readSync } from 'node:fs';

export const hasProcfs = process.platform === 'linux';

export interface ProcessStat {
  pid: number;
  parent: number;
  group: number;
  session: number;
  /** Clock ticks since boot. */
  startTicks: number;
  /** The process has exited, and may be a zombie. */
  isDead: boolean;
  /** A kernel thread, or a program that was started with an empty environment. */
  hasNoEnvironment: boolean;
}

const KERNEL_THREAD = 0x200000;

// An environment is read in one call, because an exec between two calls would truncate it.
// Only the pages that a read touches use memory.
const readBuffer = Buffer.allocUnsafeSlow(6 << 20);

/** Returns '' if the process has exited, and undefined if permission is denied. */
function readProcFile(path: string, limit = 4000): string | undefined {
  let fd: number | undefined;
  try {
    fd = openSync(`/proc/${path}`, 'r');
    return readBuffer.toString('latin1', 0, readSync(fd, readBuffer, 0, limit, null));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ESRCH') return '';
    if (code === 'EACCES' || code === 'EPERM') return undefined;
    // An error such as EMFILE must not be treated as an exit.
    throw error;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

export function readStat(pid: number): ProcessStat | undefined {
  const text = readProcFile(`${pid}/stat`);
  if (!text) return undefined;
  // The preceding `comm` field can contain spaces and parentheses. Field numbers follow proc_pid_stat(5).
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
  const getField = (fieldNumber: number) => Number(fields[fieldNumber - 3]);
  const [flags, threads, codeStart] = [getField(9), getField(20), getField(26)];
  return {
    pid,
    parent: getField(4),
    group: getField(5),
    session: getField(6),
    startTicks: getField(22),
    // A process whose main thread has ended shows as a zombie while its other threads run.
    isDead: (fields[0] === 'Z' || fields[0] === 'X') && threads <= 1,
    hasNoEnvironment: (flags & KERNEL_THREAD) !== 0 || (codeStart !== 0 && getField(50) === getField(51)),
  };
}

/** NUL-separated. It is also briefly empty during an exec or an exit. */
export const readEnvironment = (pid: number): string | undefined =>
  readProcFile(`${pid}/environ`, readBuffer.length);

export const readLimits = (pid: number): string | undefined => readProcFile(`${pid}/limits`);

/** Much cheaper than the exception of a failed read, when most pids have exited. */
export const hasProcEntry = (pid: number): boolean => existsSync(`/proc/${pid}`);

export const listPids = (): number[] => readdirSync('/proc').map(Number).filter(Boolean);

/** The paths to which Unix sockets in this network namespace are bound. */
export const listSocketPaths = (): string[] => [
  ...new Set(readFileSync('/proc/net/unix', 'utf8').match(/(?<=^\S+:(?: +\w+){6} )\/.*/gm)),
];

export const readBootId = (): string => readProcFile('sys/kernel/random/boot_id')?.trim() ?? '';

/** The position of the kernel's pid allocator. */
export interface PidCursor {
  lastPid: number;
  forkCount: number;
}

export function readPidCursor(): PidCursor {
  return {
    lastPid: Number(readProcFile('loadavg')?.split(' ')[4]),
    forkCount: Number(readProcFile('stat', 1 << 18)?.match(/^processes (\d+)/m)?.[1]),
  };
}

/** Whether `pid` may have been reallocated between `from` and `to`. Pid allocation wraps around. */
export function mayBeReused(pid: number, from: PidCursor, to: PidCursor): boolean {
  const isBeforeWraparound = to.forkCount > 0 && to.forkCount - from.forkCount < 2000;
  if (!isBeforeWraparound) return true;
  return from.lastPid <= to.lastPid
    ? pid > from.lastPid && pid <= to.lastPid
    : pid > from.lastPid || pid <= to.lastPid;
}
