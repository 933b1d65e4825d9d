import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { startCommand } from '../../os/processes/command.ts';
import { createChildEnvironment } from '../../os/processes/environment.ts';
import { getChildProcessId } from '../../os/processes/identity.ts';
import { KILL_GRACE_MS } from '../../os/processes/monitor.ts';
import type { ExitStatus } from '../../os/processes/types.ts';
import { type Crash, describeExit, type Executor } from './executor.ts';
import { startHeartbeat } from './heartbeat.ts';
import { createEffectClient } from './protocol.ts';
import { StderrFile } from './stderr-file.ts';

interface WorkerOptions {
  marker: string;
  stderrPath: string;
  /** Called at most once, before the calls in flight settle, and never after `close`. */
  onCrash: (crash: Crash) => void;
}

/** How long `close` waits for aborted calls to report their usage. */
const ABORT_TIMEOUT_MS = 250;
const HEARTBEAT_TIMEOUT_MS = 60_000;

/** Starts an executor in a child process. Rejects with the cause if the worker fails to start. */
export async function openWorker(options: WorkerOptions): Promise<Executor> {
  const { marker, stderrPath, onCrash } = options;
  const child = forkWorker(marker);
  if (child.pid === undefined || !child.stderr) {
    const [error] = (await once(child, 'error')) as [Error];
    throw new Error(`The worker could not be spawned: ${error.message}`);
  }
  const trace = { marker, id: getChildProcessId(child.pid) };
  const stderr = new StderrFile(stderrPath, child.stderr);
  const effects = createEffectClient({
    // A send fails only after the worker has exited, which the `exit` event reports.
    send: (request) => child.send(request, () => {}),
    listen: (receive) => child.on('message', receive),
  });

  let phase: 'starting' | 'serving' | 'closing' = 'starting';
  let hasTimedOut = false;
  const stopHeartbeat = startHeartbeat(
    effects.ping,
    HEARTBEAT_TIMEOUT_MS,
    () => (hasTimedOut = child.kill('SIGKILL')),
  );

  const exited = new Promise<ExitStatus>((resolve) =>
    child.once('exit', (code, signal) => resolve({ code, signal })),
  );
  const ended = exited.then(async (exit) => {
    stopHeartbeat();
    const stderrTail = (await stderr.close({ keepEmpty: phase !== 'closing' })) || null;
    const message = `The worker ${hasTimedOut ? `did not respond for ${HEARTBEAT_TIMEOUT_MS / 1000} s and was killed` : describeExit(exit)}`;
    const crash: Crash = {
      exitClass: hasTimedOut ? 'session_vanished' : 'process_crash',
      message: `${message}.`,
      exitCode: exit.code,
      signal: exit.signal,
      stderrPath,
      stderrTail,
    };
    try {
      if (phase === 'serving') onCrash(crash);
    } finally {
      effects.disconnect(`${message}, so the outcome is unknown.`);
    }
    return `${message} before it was ready.${stderrTail ? `\n${stderrTail}` : ''}`;
  });

  if (!(await effects.ping())) throw new Error(await ended);
  phase = 'serving';

  async function terminate(): Promise<void> {
    phase = 'closing';
    const killTimer = setTimeout(() => child.kill('SIGKILL'), KILL_GRACE_MS);
    await Promise.race([effects.abortAll(), sleep(ABORT_TIMEOUT_MS, undefined, { ref: false })]);
    child.kill('SIGTERM');
    await ended;
    clearTimeout(killTimer);
  }

  let closed: Promise<void> | undefined;
  return {
    trace,
    stderrPath,
    callModel: effects.callModel,
    runFileTool: effects.runFileTool,
    // Commands belong to the daemon, so that they and their output outlive the worker.
    startCommand,
    close: () => (closed ??= terminate()),
  };
}

function forkWorker(marker: string): ChildProcess {
  return fork(new URL('./worker-main.js', import.meta.url), {
    // A separate session isolates it from the terminal's SIGINT, which would be reported as a crash.
    detached: true,
    env: createChildEnvironment(marker),
    execArgv: [],
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
}
