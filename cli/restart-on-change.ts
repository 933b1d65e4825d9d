import { statSync } from 'node:fs';
import { setInterval } from 'node:timers/promises';

const POLL_MS = 200;

const getChangeTime = (file: string) => statSync(file, { throwIfNoEntry: false })?.ctimeMs ?? 0;

/**
 * Resolves with the first of `files` that has changed since this process started, or with undefined when
 * `signal` aborts. Polling also sees an edit during start-up, a save by rename, and a file that is created later.
 */
export async function waitForChange(files: string[], signal: AbortSignal): Promise<string | undefined> {
  for await (const startedAt of setInterval(POLL_MS, performance.timeOrigin)) {
    if (signal.aborted) break;
    const changed = files.find(
      (file) => getChangeTime(file) > startedAt && getChangeTime(file) <= Date.now(),
    );
    if (changed) return changed;
  }
  return undefined;
}

/** Node cannot unload a module, so the process is replaced. It keeps its pid, terminal and signals. */
export function restartProcess(args: string[]): never {
  const execve = process.execve as NonNullable<typeof process.execve>;
  return execve(process.execPath, [process.execPath, ...process.execArgv, ...args]);
}
