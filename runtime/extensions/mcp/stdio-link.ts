import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { ReadBuffer, serializeMessage, type Transport } from '@modelcontextprotocol/client';
import { readSecret } from '../../config/secrets.ts';
import { createChildEnvironment } from '../../os/processes/environment.ts';
import { getChildProcessId } from '../../os/processes/identity.ts';
import { createMarkStatement } from '../../os/processes/limit-marker.ts';
import { OutputBuffer } from '../../os/processes/output.ts';
import { KILL_GRACE_MS, ProcessMonitor } from '../../os/processes/monitor.ts';
import type { ProcessTrace } from '../../os/processes/types.ts';
import { getErrorMessage } from '../../lib/refusal.ts';
import type { McpServerConfig } from './config.ts';
import { type McpLink, MAX_MESSAGE_BYTES } from './link.ts';

/** A server is third-party code, so it inherits only these variables. */
const INHERITED_VARIABLES = /^(HOME|LANG|LC_\w+|LOGNAME|PATH|SHELL|TERM|TMPDIR|TZ|USER|TROUPE_MARKERS)$/;

/**
 * Starts the server with a watchdog. Only the daemon holds the other end of descriptor 3, so the
 * watchdog's `read` returns on any exit of the daemon, and it then kills the process group.
 */
const WATCHDOG_SCRIPT = `(read -r _ <&3; trap '' TERM; kill -TERM 0; sleep ${KILL_GRACE_MS / 1000}; kill -KILL 0) >/dev/null 2>&1 &
exec "$@" 3<&-`;

function buildEnvironment({ env, secrets_env = [] }: McpServerConfig, marker: string) {
  const excluded = Object.keys(process.env).filter((name) => !INHERITED_VARIABLES.test(name));
  const secrets = Object.fromEntries(secrets_env.map((name) => [name, readSecret(name)]));
  return createChildEnvironment(marker, excluded, { ...env, ...secrets });
}

/** The SDK's own transport signals only the process that it started, which is often just a launcher. */
export async function openStdioLink(
  command: string,
  config: McpServerConfig,
  cwd: string,
  trace: ProcessTrace,
): Promise<McpLink> {
  const script = `${createMarkStatement(trace.marker)}; ${WATCHDOG_SCRIPT}`;
  const child = spawn('/bin/sh', ['-c', script, 'troupe-mcp', command, ...(config.args ?? [])], {
    cwd,
    detached: true,
    env: buildEnvironment(config, trace.marker),
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  });
  const { pid } = child;
  if (pid === undefined) {
    const [error] = (await once(child, 'error')) as [NodeJS.ErrnoException];
    throw new Error(error.code === 'ENOENT' ? `The working directory ${cwd} does not exist.` : error.message);
  }
  trace.id = getChildProcessId(pid);

  const monitor = new ProcessMonitor({ marker: trace.marker, leader: pid, isLeaderVerified: true });
  const stderr = new OutputBuffer([child.stderr]);
  let exitReason: string | undefined;
  const exited = once(child, 'exit').then(async ([code, signal]: unknown[]) => {
    exitReason ??=
      code === null ? `It was killed by ${String(signal)}.` : `It exited with code ${Number(code)}.`;
    monitor.kill();
    await Promise.all([monitor.done, stderr.close()]);
    for (const stream of child.stdio) stream?.destroy();
    transport.onclose?.();
  });
  const end = () => {
    monitor.kill();
    return exited;
  };

  const buffer = new ReadBuffer({ maxBufferSize: MAX_MESSAGE_BYTES });
  const handleChunk = (chunk: Buffer) => {
    try {
      buffer.append(chunk);
    } catch {
      exitReason ??= `It sent a message of more than ${MAX_MESSAGE_BYTES} bytes, and was terminated.`;
      return void end();
    }
    for (;;) {
      try {
        const message = buffer.readMessage();
        if (!message) return;
        transport.onmessage?.(message);
      } catch (error) {
        transport.onerror?.(new Error(getErrorMessage(error)));
      }
    }
  };

  // A write fails only after the server has exited, which the `exit` handler reports.
  child.stdin.on('error', () => {});
  const transport: Transport = {
    start: () => Promise.resolve(void child.stdout.on('data', handleChunk)),
    send: (message) => Promise.resolve(void child.stdin.write(serializeMessage(message))),
    close: end,
  };
  return { transport, pid, getExitReason: () => exitReason, readStderr: () => stderr.text(), end };
}
