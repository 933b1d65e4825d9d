import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { getProcessId, isAlive } from '../../../runtime/os/processes/identity.ts';
import { reapOrphans } from '../../../runtime/os/processes/orphans.ts';
import { mayBeReused } from '../../../runtime/os/processes/procfs.ts';
import {
  countOpenDescriptors,
  runCommand,
  createTempDirectory,
  startTestCommand,
  createUniqueSleep,
} from './fixtures.ts';

afterEach(() => vi.unstubAllEnvs());

/** Spawns a process that no `ProcessMonitor` tracks. */
function spawnUnrelated(script, marker) {
  const env = { ...process.env, TROUPE_MARKERS: marker };
  const child = spawn('sh', ['-c', script], { env, detached: true, stdio: 'ignore' });
  onTestFinished(() => void child.kill('SIGKILL'));
  return child;
}

describe('a command', () => {
  test('returns its exit code and both streams in order, and has a closed stdin', async () => {
    const result = await runCommand('echo a; echo b >&2; cat; echo c; exit 3');
    expect(result).toEqual({ code: 3, signal: null, output: 'a\nb\nc\n' });
  });

  test('reports a syntax error', async () => {
    expect((await runCommand('if (')).output).toMatch(/syntax error/i);
  });

  test('inherits outer markers, and no secret', async () => {
    vi.stubEnv('TROUPE_MARKERS', 'outer').stubEnv('TROUPE_TOKEN', 'token').stubEnv('SOME_KEY', 'key');
    const spec = { marker: 'inner', secretEnv: ['SOME_KEY'], env: { EXTRA: 'extra' } };
    const { output } = await runCommand('echo "$TROUPE_MARKERS/$TROUPE_TOKEN/$SOME_KEY/$EXTRA"', spec);
    expect(output).toBe('outer,inner///extra\n');
  });

  test('that cannot start is rejected with the cause', async () => {
    await expect(startTestCommand('true', { cwd: join(createTempDirectory(), 'absent') })).rejects.toThrow(
      /no directory .*absent/,
    );
    await expect(startTestCommand('echo \0')).rejects.toThrow(/NUL/);
    await expect(startTestCommand('#'.repeat(200_000))).rejects.toThrow(/longer than/);
  });

  test('resolves exited while a descendant holds its stdout, and treeExited when that exits', async () => {
    const cwd = createTempDirectory();
    const command = await startTestCommand('(until [ -e go ]; do sleep 0.02; done; echo late) & echo early', {
      cwd,
    });
    await command.exited;
    expect(command.getOutput()).toBe('early\n');
    await runCommand('touch go', { cwd });
    await command.treeExited;
    expect(command.getOutput()).toBe('early\nlate\n');
  });

  test('leaves no descriptor open', async () => {
    await runCommand('true');
    const before = countOpenDescriptors();
    const commands = await Promise.all(
      Array.from({ length: 50 }, () => startTestCommand('sleep 100 & echo started')),
    );
    await Promise.all(commands.map((command) => command.exited));
    await Promise.all(commands.map((command) => (command.kill(), command.treeExited)));
    expect(countOpenDescriptors()).toBeLessThanOrEqual(before);
  });
});

describe('output', () => {
  test('keeps its head and its last line, and counts the omitted bytes', async () => {
    const { output } = await runCommand('seq 1 500000');
    const [, head, omitted, tail] = /^(1\n2\n.*)\n\[(\d+) bytes left out\]\n(.*\n500000\n)$/s.exec(output);
    expect(head.length + Number(omitted) + tail.length).toBe(3_388_895);
    expect(output.length).toBeLessThan(33_000);
  });

  test.each(['', 'a', 'aa', 'aaa'])(
    'is truncated at character boundaries (padded with "%s")',
    async (pad) => {
      const { output } = await runCommand(`printf '${pad}'; printf '😀%.0s' $(seq 20000); printf '${pad}'`);
      expect(output).toMatch(/^a*😀+\n\[\d+ bytes left out\]\n😀+a*$/u);
    },
  );

  test('that is infinite stays bounded, and blocks neither other commands nor a kill', async () => {
    const floods = await Promise.all([
      startTestCommand('yes'),
      startTestCommand('yes'),
      startTestCommand('yes & echo'),
    ]);
    for (const flood of floods) await expect.poll(flood.getOutput).toMatch(/\[\d{7,} bytes left out/);
    expect((await runCommand('echo fine')).output).toBe('fine\n');
    await Promise.all(floods.map((flood) => (flood.kill(), flood.treeExited)));
    for (const flood of floods) expect(flood.getOutput().length).toBeLessThan(33_000);
  });
});

describe('a kill', () => {
  test.each([
    ['in the background', '% & wait'],
    ['under setsid and nohup', 'setsid nohup % >/dev/null 2>&1 &'],
    ['after a double fork', '(setsid sh -c "% &" &)'],
    ['with no environment', 'env -i % &'],
    ['with no environment, in a session of its own', 'env -i setsid % & wait'],
    [
      'with no environment or parent, in a session that the command made',
      `setsid sh -c '(env -i % &); sleep 99' &`,
    ],
    ['with no environment, session or parent', 'env -i setsid -f %'],
    ['in a group of its own', 'set -m; env -i % &'],
    ['that ignores SIGTERM and loses its parent to it', `env -i setsid sh -c 'trap "" TERM; exec %' & wait`],
    ['of a nested daemon', 'TROUPE_MARKERS=$TROUPE_MARKERS,inner setsid % &'],
  ])('reaches a process %s', async (_, script) => {
    const { sleep, count, waitForCount } = createUniqueSleep();
    const command = await startTestCommand(script.replace('%', sleep));
    await waitForCount(1);
    command.kill();
    await command.treeExited;
    expect(count()).toBe(0);
  });

  test('never misses a process that detaches just as the command exits', async () => {
    const { sleep, count } = createUniqueSleep();
    let gone = 0;
    const commands = [];
    for (let i = 0; i < 40; i++) {
      const command = await startTestCommand(`setsid -f nohup env nice setsid -f ${sleep}`);
      void command.treeExited.then(() => gone++);
      await command.exited;
      commands.push(command);
    }
    await expect.poll(count).toBe(40);
    expect(gone).toBe(0);
    await Promise.all(commands.map((command) => (command.kill(), command.treeExited)));
    expect(count()).toBe(0);
  });

  test('sends SIGKILL to a command that ignores SIGTERM', async () => {
    const cwd = createTempDirectory();
    const command = await startTestCommand('trap "" TERM; echo ready; sleep 30; touch late', { cwd });
    await expect.poll(command.getOutput).toBe('ready\n');
    command.kill();
    await command.treeExited;
    expect(await command.exited).toEqual({ code: null, signal: 'SIGKILL' });
    expect(existsSync(join(cwd, 'late'))).toBe(false);
  });

  test('lets a command clean up, even a stopped one', async () => {
    const command = await startTestCommand(
      `trap 'sleep 0.05 && echo tidied; exit 7' TERM; echo ready; kill -STOP $$; sleep 9`,
    );
    await expect
      .poll(async () => (await runCommand(`cat /proc/${command.id.pid}/stat`)).output)
      .toContain(') T ');
    command.kill();
    expect((await command.exited).code).toBe(7);
    expect(command.getOutput()).toBe('ready\ntidied\n');
  });

  test('ends a command that keeps forking while it is killed', async () => {
    const { sleep, count } = createUniqueSleep();
    const command = await startTestCommand(`trap "" TERM; while :; do setsid ${sleep} & sleep 0.01; done`);
    await expect.poll(count).toBeGreaterThan(2);
    command.kill();
    await command.treeExited;
    expect(count()).toBe(0);
  });

  test("does not affect other commands, unrelated processes or another daemon's processes", async () => {
    const { sleep, count, waitForCount } = createUniqueSleep();
    const marker = randomUUID();
    const command = await startTestCommand(sleep, { marker });
    await startTestCommand(`setsid ${sleep} &`);
    spawnUnrelated(`exec ${sleep}`, `${marker}-2`);
    spawnUnrelated(`exec env OTHER_TROUPE_MARKERS=${marker} ${sleep}`, '');
    await waitForCount(4);
    command.kill();
    await command.treeExited;
    expect(count()).toBe(3);
  });
});

describe('orphans', () => {
  test('are found by marker or by identity, and counted', async () => {
    const { sleep, count, waitForCount } = createUniqueSleep();
    const marker = randomUUID();
    spawnUnrelated(`setsid ${sleep} &`, `outer,${marker}`);
    const unmarked = spawnUnrelated(`${sleep} & exec ${sleep}`, '');
    await waitForCount(3);
    // This command's scan caches all three as unrelated.
    await (
      await startTestCommand('true')
    ).treeExited;
    const traces = [{ marker }, { marker: randomUUID(), id: getProcessId(unmarked.pid) }];
    expect(await reapOrphans(traces)).toEqual({ reaped: 3, survivors: [] });
    expect(count()).toBe(0);
  });

  test('do not include the daemon itself, when one of them has started it', async () => {
    const [marker, report] = [randomUUID(), join(createTempDirectory(), 'report')];
    const module = new URL('../../../dist/runtime/os/processes/orphans.js', import.meta.url);
    const reap = `import('${module}').then((m) => m.reapOrphans([{ marker: '${marker}' }])).then(console.log)`;
    spawnUnrelated(`trap '' TERM; '${process.execPath}' -e "${reap}" > ${report}; true`, marker);
    await expect.poll(() => readFileSync(report, 'utf8')).toBe('{ reaped: 1, survivors: [] }\n');
  });

  test('do not include an unrelated process that has reused the pid', async () => {
    const unrelated = getProcessId(spawnUnrelated('exec sleep 100', '').pid);
    const id = { pid: unrelated.pid, startTime: getProcessId(process.pid).startTime };
    expect(await reapOrphans([{ marker: randomUUID(), id }])).toEqual({ reaped: 0, survivors: [] });
    expect([isAlive(unrelated), isAlive(id)]).toEqual([true, false]);
  });
});

test('a process that has exited has no identity', async () => {
  const child = spawnUnrelated('exec sleep 100', '');
  const id = getProcessId(child.pid);
  child.kill();
  await once(child, 'exit');
  expect([getProcessId(id.pid), isAlive(id)]).toEqual([undefined, false]);
});

test('a pid is checked again whenever the kernel may have reused it', () => {
  const listReusable = (lastPid, forks) =>
    [400, 31_000, 32_500].filter((pid) =>
      mayBeReused(pid, { lastPid: 32_000, forkCount: 1 }, { lastPid, forkCount: forks }),
    );
  expect(listReusable(32_600, 601)).toEqual([32_500]);
  expect(listReusable(500, 1000)).toEqual([400, 32_500]);
  expect(listReusable(32_001, 33_000)).toEqual([400, 31_000, 32_500]);
});
