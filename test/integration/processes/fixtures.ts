import { randomUUID } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { startCommand } from '../../../runtime/os/processes/command.ts';

/** Creates a directory that is removed after the test. */
export function createTempDirectory(parent = tmpdir()) {
  const directory = realpathSync(mkdtempSync(join(parent, 'troupe-')));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** Starts a command that is killed after the test. */
export async function startTestCommand(command, spec = {}) {
  const cwd = spec.cwd ?? createTempDirectory();
  const handle = await startCommand({ command, cwd, marker: randomUUID(), secretEnv: [], ...spec });
  onTestFinished(() => (handle.kill(), handle.treeExited));
  return handle;
}

export async function runCommand(command, spec = {}) {
  const handle = await startTestCommand(command, spec);
  const exit = await handle.exited;
  return { ...exit, output: handle.getOutput() };
}

/** Creates a `sleep` command with a unique argument. `count` finds its processes without Troupe's code. */
export function createUniqueSleep() {
  const seconds = `120.${String(Math.random()).slice(2)}`;
  const pids = () =>
    readdirSync('/proc')
      .map(Number)
      .filter((pid) => {
        try {
          return readFileSync(`/proc/${pid}/cmdline`, 'utf8') === `sleep\0${seconds}\0`;
        } catch {
          return false;
        }
      });
  onTestFinished(() => pids().forEach((pid) => process.kill(pid, 'SIGKILL')));
  const count = () => pids().length;
  const waitForCount = (expected) => expect.poll(count).toBe(expected);
  return { sleep: `sleep ${seconds}`, pids, count, waitForCount };
}

export const countOpenDescriptors = () => readdirSync('/proc/self/fd').length;
