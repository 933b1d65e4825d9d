import { spawn, type ChildProcess, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, statSync } from 'node:fs';
import type { Readable, Writable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { getErrorMessage } from '../../lib/refusal.ts';
import { createCommandEnvironment } from './environment.ts';
import { appendAccessHints, appendLines, describeSandbox } from './hints.ts';
import { getChildProcessId } from './identity.ts';
import { createMarkStatement } from './limit-marker.ts';
import { findProgram, splitSearchPath } from './lookup.ts';
import { OutputBuffer } from './output.ts';
import { waitForSandboxStart, spawnInSandbox } from './sandbox.ts';
import { prepareQuarantine } from './sandbox/quarantine.ts';
import { ProcessMonitor } from './monitor.ts';
import type { CommandHandle, CommandSpec, ExitStatus } from './types.ts';

/** Models generate bash syntax. */
const SHELL = existsSync('/bin/bash') ? '/bin/bash' : '/bin/sh';
/** Under sshd, or with a socket for its input, bash would run ~/.bashrc, which can export withheld variables. */
const SHELL_OPTIONS = SHELL === '/bin/bash' ? ['--norc'] : [];
/** Linux limits one argument to 128 KiB. */
const MAX_COMMAND_BYTES = 128_000;
/** The maximum wait for a sandbox's processes to exit before its workspace is scanned. */
const TEARDOWN_TIMEOUT_MS = 2000;
const START_ERROR = 'The command could not start';
const SANDBOX_ERROR = 'The command was not run, because its sandbox (bubblewrap) could not start';

type SpawnSpec = Omit<CommandSpec, 'command'>;

/** A process whose stdin and stdout belong to the caller. `getOutput` returns only its stderr. */
export interface ProgramHandle extends CommandHandle {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** A sentence to append to its error messages, with a leading space. Empty outside a sandbox. */
  sandboxHint: string;
}

/** Rejects with the cause if the command cannot start. */
export async function startCommand(spec: CommandSpec): Promise<CommandHandle> {
  assertRunnable(spec.command);
  const quarantine = spec.sandbox && prepareQuarantine(spec.sandbox, spec.cwd);
  // Redirecting stderr preserves the output order. The stderr pipe carries only start-up errors.
  const child = spawnShell(`exec 2>&1; ${spec.command}`, [], spec, 'ignore');
  const command = await waitForStart(child, [child.stdout, child.stderr], spec, quarantine);
  let isKilled = false;
  return {
    ...command,
    getOutput: () =>
      child.exitCode === null || isKilled
        ? command.getOutput()
        : appendAccessHints(command.getOutput(), child.exitCode, spec),
    kill() {
      isKilled = true;
      command.kill();
    },
  };
}

/** Like `startCommand`, but runs `argv` without shell parsing, and exposes its stdio streams. */
export async function startProgram(argv: readonly string[], spec: SpawnSpec): Promise<ProgramHandle> {
  const quarantine = spec.sandbox && prepareQuarantine(spec.sandbox, spec.cwd);
  const child = spawnShell('exec "$@"', argv, spec, 'pipe');
  const command = await waitForStart(child, [child.stderr], spec, quarantine);
  const { stdin, stdout, stderr } = child as ChildProcessWithoutNullStreams;
  return {
    ...command,
    stdin,
    stdout,
    stderr,
    sandboxHint: spec.sandbox ? ` ${describeSandbox(spec.sandbox)}` : '',
  };
}

async function waitForStart(
  child: ChildProcess,
  streams: (Readable | null)[],
  spec: SpawnSpec,
  quarantine?: () => string,
): Promise<CommandHandle> {
  if (child.pid === undefined) {
    const [error] = (await once(child, 'error')) as [Error];
    throw new Error(`${spec.sandbox ? SANDBOX_ERROR : START_ERROR}: ${error.message}`);
  }

  const command = createCommandHandle(
    child,
    child.pid,
    new OutputBuffer(
      streams.filter((stream) => stream !== null),
      spec.keepsFullOutput,
    ),
    spec,
    quarantine,
  );
  if (spec.sandbox && !(await waitForSandboxStart(child))) {
    const { code, signal } = await command.exited;
    throw new Error(
      `${SANDBOX_ERROR}: ${command.getOutput().trim() || `bwrap ended with ${signal ?? code}`}`,
    );
  }
  return command;
}

function assertRunnable(command: string): void {
  if (command.includes('\0')) throw new Error('command must not contain a NUL character.');
  if (Buffer.byteLength(command) > MAX_COMMAND_BYTES) {
    throw new Error(`The command is longer than ${MAX_COMMAND_BYTES} bytes. Put it in a file and run that.`);
  }
}

/** Runs `script` with `args` in a shell that is tagged with `spec.marker`. */
function spawnShell(
  script: string,
  args: readonly string[],
  spec: SpawnSpec,
  stdin: 'ignore' | 'pipe',
): ChildProcess {
  const { cwd, marker, sandbox } = spec;
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Error(`${START_ERROR}: there is no directory ${cwd} to run it in.`);
  }
  const env = createCommandEnvironment(spec);
  const [name] = args;
  const program = name === undefined ? undefined : findProgram(name, splitSearchPath(env), cwd);
  if (name !== undefined && !program) {
    throw new Error(
      `${START_ERROR}: ${name} is not ${name.includes('/') ? 'an executable file' : 'on the PATH'}`,
    );
  }
  const shellArgs = [...SHELL_OPTIONS, '-c', `${createMarkStatement(marker)}; ${script}`, SHELL, ...args];
  if (!sandbox) return spawn(SHELL, shellArgs, { cwd, env, detached: true, stdio: [stdin, 'pipe', 'pipe'] });
  try {
    return spawnInSandbox([SHELL, ...shellArgs], { sandbox, cwd, env, stdin, program });
  } catch (error) {
    throw new Error(`${SANDBOX_ERROR}: ${getErrorMessage(error)}`, { cause: error });
  }
}

function createCommandHandle(
  child: ChildProcess,
  pid: number,
  output: OutputBuffer,
  { marker, sandbox }: SpawnSpec,
  quarantine?: () => string,
): CommandHandle {
  const monitor = new ProcessMonitor({
    marker,
    leader: pid,
    isLeaderVerified: true,
    isChild: true,
    isSandboxed: sandbox !== undefined,
  });
  let notices = '';
  const exited = new Promise<ExitStatus>((resolve) => {
    child.once('exit', (code, signal) => {
      monitor.onLeaderExit();
      void output.drain().then(() => resolve({ code, signal }));
    });
  }).then(async (exit) => {
    if (!quarantine) return exit;
    // The processes exit with the sandbox anyway, but the monitor polls faster after `kill`.
    monitor.kill();
    await Promise.race([monitor.done, delay(TEARDOWN_TIMEOUT_MS, undefined, { ref: false })]);
    notices = quarantine();
    return exit;
  });
  return {
    id: getChildProcessId(pid),
    exited,
    treeExited: Promise.all([exited, monitor.done]).then(() => output.close()),
    getOutput: () => appendLines(output.text(), notices),
    takeFullOutput: () => output.takeFullText(),
    kill: () => monitor.kill(),
  };
}
