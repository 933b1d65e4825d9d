import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { kill, startBatch } from '../harness/batches.js';
import { createPlaybookConfig, startDaemon } from '../harness/daemon.js';
import { listProcessesIn } from '../harness/procfs.js';
import { sampleAlternately, assertCount, measureMs, waitUntil } from '../harness/timing.js';

/** A shell with two children, which reports all three pids once they exist. */
const TREE = 'sleep 600 & first=$!; sleep 600 & echo $$ $first $! >> pids; wait';

export async function measure(context) {
  const trees = context.selectSize(200, 5);
  const daemon = await startDaemon(
    context,
    createPlaybookConfig({ tree: [{ calls: [{ tool: 'shell', args: { command: TREE } }] }] }),
  );
  const file = join(daemon.workspace, 'pids');
  const readPids = () => new Set(readFileSync(file, 'utf8').match(/\d+/g));
  const countAlive = (pids) => listProcessesIn(daemon.workspace).filter((pid) => pids.has(pid)).length;

  /** `start` starts the trees, and returns the function that kills them. */
  const timeKill = (start) => async () => {
    writeFileSync(file, '');
    const end = await start();
    await waitUntil('every tree to start', () => readPids().size === trees * 3, 50);
    const pids = readPids();
    assertCount('processes before the kill', countAlive(pids), trees * 3);
    const ms = await measureMs(end);
    assertCount('processes after the kill', countAlive(pids), 0);
    return ms;
  };

  const shells = new Set();
  // The children hold the shell's pipes, so `close` means that the whole tree has ended.
  const killShells = () =>
    Promise.all(
      [...shells].map((shell) => {
        if (shell.exitCode === null && shell.signalCode === null) process.kill(-shell.pid, 'SIGTERM');
        return once(shell, 'close');
      }),
    );
  context.defer(killShells);

  const samples = await sampleAlternately(context.selectSize(7, 1), {
    troupe: timeKill(async () => {
      const batch = await startBatch(daemon, trees, 'tree');
      return () => kill(daemon, batch);
    }),
    peer: timeKill(() => {
      while (shells.size < trees) {
        const shell = spawn('sh', ['-c', TREE], { cwd: daemon.workspace, detached: true });
        shells.add(shell.on('close', () => shells.delete(shell)));
      }
      return killShells;
    }),
  });

  const work = `Kill ${trees} process trees`;
  return [{ work, unit: 'ms', peerName: 'A bare signal-and-reap loop', ...samples, goal: { within: 3 } }];
}
