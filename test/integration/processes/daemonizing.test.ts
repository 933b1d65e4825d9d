import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { getProcessId, isAlive } from '../../../runtime/os/processes/identity.ts';
import { createToolStep, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { useNats } from '../../support/nats.ts';
import { requireProgram } from '../../support/programs.ts';
import { createTempDirectory, startTestCommand, createUniqueSleep } from './fixtures.ts';

requireProgram('redis-server');

/** Redis detaches, and overwrites its environment with its process title. */
const REDIS = 'redis-server --daemonize yes --port 0 --unixsocket redis.sock --pidfile redis.pid --save ""';
const CONFIG = createPlaybookConfig({
  main: [
    createToolStep('shell', { command: REDIS }),
    createToolStep('shell', { command: 'sleep 600' }),
    { say: 'Done.' },
  ],
});

async function waitForRedis(directory) {
  const file = join(directory, 'redis.pid');
  const id = getProcessId(await waitUntil(() => existsSync(file) && Number(readFileSync(file, 'utf8'))));
  onTestFinished(() => void (isAlive(id) && process.kill(id.pid, 'SIGKILL')));
  return id;
}

/** Starts a run, and waits until its first command has returned and left Redis running. */
async function startRedisRun(daemon, workspace, fields = {}) {
  const { work_id } = await daemon.startRun('go', fields);
  const redis = await waitForRedis(workspace);
  await daemon.waitForRow({ kind: 'process', name: 'sleep 600' });
  return { work_id, redis };
}

async function killRun(daemon, id) {
  expect((await daemon.post(`/api/runtime/tasks/${id}/kill`)).body.targets).toContainEqual(
    expect.objectContaining({ outcome: 'killed' }),
  );
}

test("a daemonized server is listed until it is killed, and other daemons' servers keep running", async () => {
  const [daemon, other] = await Promise.all([startDaemon(CONFIG), startDaemon(CONFIG)]);
  const cwd = createTempDirectory();
  execFileSync('sh', ['-c', REDIS], { cwd });
  const otherRun = await startRedisRun(other, other.workspace);
  const unrelated = [await waitForRedis(cwd), otherRun.redis];
  const { work_id, redis } = await startRedisRun(daemon, daemon.workspace);
  expect((await daemon.listRows()).filter(({ name }) => name.startsWith('redis-server'))).toHaveLength(1);

  await killRun(daemon, work_id);

  expect([redis, ...unrelated].map(isAlive)).toEqual([false, true, true]);
  await killRun(other, otherRun.work_id);
});

test('a daemonized server is killed by the next daemon after a crash', async () => {
  const daemon = await startDaemon(CONFIG);
  const { redis } = await startRedisRun(daemon, daemon.workspace);
  await daemon.crashAndRestart('--paused');
  expect(isAlive(redis)).toBe(false);
});

describe('on a node', () => {
  const { startFleet } = useNats();

  test.each(['a kill', 'a crash of the node'])('a daemonized server is ended after %s', async (cause) => {
    const daemon = await startFleet(CONFIG);
    const node = await daemon.addNode('a');
    const { work_id, redis } = await startRedisRun(daemon, node.workspace, { mode: 'remote' });
    if (cause === 'a kill') await killRun(daemon, work_id);
    else await node.stop('SIGKILL').then(() => node.start());
    expect(isAlive(redis)).toBe(false);
  });
});

test("a nested daemon's kill reaches only its own command, and the outer kill reaches all", async () => {
  const [killed, survivor, outer] = [createUniqueSleep(), createUniqueSleep(), createUniqueSleep()];
  const module = new URL('../../../dist/runtime/os/processes/command.js', import.meta.url);
  const script = `
    const { startCommand } = await import('${module}');
    const detach = async (sleep) => {
      const command = await startCommand({ command: 'env -i setsid -f ' + sleep, cwd: '.', marker: crypto.randomUUID(), secretEnv: [] });
      await command.exited;
      return command;
    };
    const [first] = [await detach('${killed.sleep}'), await detach('${survivor.sleep}')];
    first.kill();
    await first.treeExited;
    process.exit();`;
  const env = { SCRIPT: script, NODE: process.execPath };
  const command = await startTestCommand(
    `env -i setsid -f ${outer.sleep}; "$NODE" --input-type=module -e "$SCRIPT"`,
    {
      env,
    },
  );
  expect(await command.exited).toMatchObject({ code: 0 });
  await Promise.all([survivor.waitForCount(1), outer.waitForCount(1)]);
  expect(killed.count()).toBe(0);

  command.kill();
  await command.treeExited;

  expect([survivor.count(), outer.count()]).toEqual([0, 0]);
});
