import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createToolStep, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { parseJsonLines, spawnCli } from './fixtures.ts';

const waits = [{ wait_seconds: 600, say: 'Waited.' }];

test('run shows progress on stderr, and the whole result once on stdout', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      main: [
        { say: 'Looking.', ...createToolStep('shell', { command: 'echo found' }) },
        { say: '{{message}}' },
      ],
    }),
  );
  const task = 'long '.repeat(1000).trim();
  const run = spawnCli(daemon, 'run', '-');
  run.child.stdin.end(`\ufeff${task}\r\n`);
  expect([await run.code, run.stdout]).toEqual([0, `${task}\n`]);
  expect(run.stderr).toMatch(/Started w1[^]*Looking\.[^]*tool_call +shell[^]*tool_result +shell: found/);
  expect(run.stderr).not.toContain('long long');
});

test('a run that fails, times out or is refused exits non-zero with the cause', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ fails: [{ fail: 'No luck.' }], waits }));
  for (const [flags, cause] of [
    [[], /w1 failed \(api_error\): .*No luck/],
    [['--agent', 'waits', '--timeout', '0.2s'], /wall_clock_timeout/],
    [['--agent', 'nobody'], /nobody/],
    [['--budget', 'lots'], /US dollars/],
    [['--timeout', '0'], /above zero/],
  ])
    expect(await daemon.runCli('run', 'try', ...flags)).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(cause),
    });
  const { code, stdout } = await daemon.runCli('run', 'try', '--json');
  expect([code, JSON.parse(stdout).exit_class]).toEqual([1, 'api_error']);
});

test('--detach prints the run id, and Ctrl-C does not cancel a run', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ waits }));
  const { stdout } = await daemon.runCli('run', 'first', '--detach', '--mode', 'process', '--budget', '$2');
  await daemon.waitForRow({ run_id: stdout.trim(), mode: 'process', budget_usd: 2 });

  const run = spawnCli(daemon, 'run', 'second');
  await expect.poll(() => run.stderr).toContain('Started w2');
  run.child.kill('SIGINT');
  expect(await run.code).toBe(130);
  expect(run.stderr).toContain('troupe tasks kill w2');
  expect(await daemon.get('/api/runs/w2')).toMatchObject({ state: 'running' });
});

test('logs --follow and a waiting run survive a crash and a port change, with no gap or duplicate', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: [createToolStep('shell', { command: 'echo one' }), ...waits] }),
  );
  const run = spawnCli(daemon, 'run', 'endure');
  await expect.poll(() => run.stderr).toContain('tool_result');
  const logs = spawnCli(daemon, 'logs', 'w1', '--follow', '--json');
  await expect.poll(() => logs.stdout).toContain('tool_result');

  daemon.port = 0;
  await daemon.crashAndRestart();
  await expect.poll(() => logs.stdout).toContain('"resumed":true');
  await daemon.post('/api/runtime/tasks/w1/kill');

  expect([await logs.code, await run.code]).toEqual([0, 1]);
  expect(parseJsonLines(logs.stdout)).toEqual(await daemon.listEvents('w1'));
  expect(run.stderr).toMatch(/Lost the daemon[^]*w1 was cancelled/);
  expect((await daemon.runCli('logs', 'w1', '--follow', '--json')).stdout).toBe(logs.stdout);
});

test("a waiting run announces its descendant's approval, which --for-job grants for the rest of the job", async () => {
  const touch = createToolStep('shell', { command: 'touch made' });
  const main = [
    createToolStep('sessions_spawn', { action: 'spawn_batch', tasks: [{ task: 'make', agent: 'maker' }] }),
    createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' }),
  ];
  const daemon = await startDaemon(
    createPlaybookConfig({ main, maker: [touch, touch] }, { approval: 'ask' }),
  );
  const run = spawnCli(daemon, 'run', 'delegate');
  const [, id] = await waitUntil(() =>
    /│ touch made\n.*rules that would allow it.*\n.*approvals approve (w\d+)/.exec(run.stderr),
  );
  expect((await daemon.runCli('approvals', 'approve', id, '--for-job')).code).toBe(0);
  expect(await run.code).toBe(0);
  expect(existsSync(join(daemon.workspace, 'made'))).toBe(true);
});

test('escapes and bidi overrides never reach the terminal, and an approval shows all of its command', async () => {
  const hostile = 'a\x1b[2J\x1b]0;title\x07\x9b1m\r\u202eb';
  const command = `echo ${hostile}\u200b\n${'x'.repeat(5000)} end`;
  const steps = [{ say: hostile, ...createToolStep('shell', { command }) }, { say: '{{message}}' }];
  const daemon = await startDaemon(createPlaybookConfig({ main: steps }, { approval: 'ask' }));
  const run = spawnCli(daemon, 'run', hostile);
  const { id } = await daemon.waitForRow({ parked_on: 'approval', kind: 'tool_call' });

  const approvals = await daemon.runCli('approvals');
  const escaped = String.raw`a\u001b[2J\u001b]0;title\u0007\u009b1m\u000d\u202eb`;
  expect(approvals.stdout).toContain(`  │ echo ${escaped}\\u200b\n  │ ${'x'.repeat(5000)} end\n`);
  const asJson = await daemon.runCli('approvals', '--json');
  expect(JSON.parse(asJson.stdout).approvals[0].subject).toBe(command);

  const outputs = [
    approvals,
    asJson,
    await daemon.runCli('tasks'),
    await daemon.runCli('tasks', 'kill', hostile),
  ];
  outputs.push(await daemon.runCli('approvals', 'deny', id, '--reason', 'Too odd.'));
  await run.code;
  outputs.push(run, await daemon.runCli('logs', 'w1'));
  expect(run.stdout).toBe(`${escaped}\n`);
  expect(run.stderr).toContain('Too odd.');
  for (const { stdout, stderr } of outputs) expect(stdout + stderr).not.toMatch(/(?!\n)[\p{Cc}\u202e]/u);
});

test('logs --follow on archived work prints its events and ends', async () => {
  const config = createPlaybookConfig({ main: [{ say: 'Done.' }] });
  const daemon = await startDaemon(config);
  await daemon.runCli('run', 'long ago');
  const { stdout } = await daemon.runCli('logs', 'w1');
  expect(stdout).toContain('agent_exited');

  await daemon.stop();
  await daemon.configure({ ...config, retention: { max_age_days: 1e-9 } }).start();
  await expect.poll(async () => (await daemon.get('/api/runtime/history')).rows).toEqual([]);
  expect(await daemon.runCli('logs', 'w1', '--follow')).toEqual({ code: 0, stdout, stderr: '' });
});
