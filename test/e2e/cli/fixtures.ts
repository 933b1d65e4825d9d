import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { cleanEnv, MAIN } from '../../support/daemon.ts';

/** Spawns `troupe` on the daemon's data directory. Its output accumulates in `stdout` and `stderr`. */
export function spawnCli(daemon, ...args) {
  const child = spawn(process.execPath, [MAIN, ...args, '--data-dir', daemon.dataDir], { env: cleanEnv });
  const command = { child, stdout: '', stderr: '', code: once(child, 'close').then(([code]) => code) };
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => (command[name] += text));
  onTestFinished(() => void child.kill('SIGKILL'));
  return command;
}

export const parseJsonLines = (text) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
