import { expect, test } from 'vitest';
import { createToolStep, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { spawnCli } from './fixtures.ts';

const waits = [{ wait_seconds: 600, say: 'Waited.' }];
const createFanOutSteps = (width) => [
  createToolStep('sessions_spawn', {
    action: 'spawn_batch',
    tasks: Array(width).fill({ task: 'member', agent: 'waits' }),
  }),
  ...waits,
];
const runJsonCommand = async (daemon, ...args) => JSON.parse((await daemon.runCli(...args, '--json')).stdout);

async function startBatch(width) {
  const daemon = await startDaemon(createPlaybookConfig({ main: createFanOutSteps(width), waits }));
  const run = await daemon.startRun('lead');
  await waitUntil(async () => {
    const { total, running } = await daemon.get('/api/runtime/tasks');
    return total === width + 1 && running.every(({ kind }) => kind === 'sub_agent');
  });
  return { daemon, run };
}

test('list groups the members of a batch under its id', async () => {
  const { daemon, run } = await startBatch(2);
  const [, first, second] = await daemon.listRows();
  const { stdout } = await daemon.runCli('tasks', 'list');
  expect(
    stdout
      .replace(/ +/g, ' ')
      .replace(/ \d+s /g, ' 0s ')
      .split('\n'),
  ).toEqual([
    'Running work items (3):',
    'ID KIND ELAPSED STATE NAME',
    `w1 sub_agent 0s running sub-agent: lead (run ${run.run_id})`,
    `batch ${first.batch_id} — 2 member(s):`,
    ...[first, second].map(
      (row) => `${row.id} sub_agent 0s running sub-agent: member (parent ${row.parent}) (run ${row.run_id})`,
    ),
    '',
  ]);
});

test('list fetches every page, and exits silently when stdout is closed early', async () => {
  const { daemon } = await startBatch(1500);
  const { running, batches, total } = await runJsonCommand(daemon, 'tasks', 'list');
  expect([new Set(running.map(({ id }) => id)).size, batches.length, total]).toEqual([1501, 1, 1501]);

  const head = spawnCli(daemon, 'tasks', 'list');
  head.child.stdout.destroy();
  expect([await head.code, head.stderr]).toEqual([0, '']);
});

test('kill --no-cascade skips descendants, a batch id kills its members, and --all kills the rest', async () => {
  const { daemon, run } = await startBatch(2);
  expect(await daemon.runCli('tasks', 'kill', run.run_id, '--no-cascade')).toMatchObject({
    code: 0,
    stdout: 'w1  sub_agent  killed  sub-agent: lead\n',
  });
  const [member] = await daemon.listRows();
  const other = await daemon.startRun('other', { agent: 'waits' });
  expect((await runJsonCommand(daemon, 'tasks', 'kill', member.batch_id.slice(0, 14))).targets).toHaveLength(
    2,
  );
  expect((await runJsonCommand(daemon, 'tasks', 'kill', '--all')).targets).toMatchObject([
    { id: other.work_id },
  ]);
  expect(await daemon.runCli('tasks', 'kill', 'w1')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already ended'),
  });
});

test('kill with a missing or ambiguous target kills nothing', async () => {
  const { daemon } = await startBatch(1200);
  const ids = (await runJsonCommand(daemon, 'tasks', 'list')).running
    .map(({ run_id }) => run_id.slice(0, 4))
    .sort();
  const shared = ids.find((prefix, index) => prefix === ids[index + 1]);
  for (const [args, expectedError] of [
    [[], 'either an id or --all'],
    [['w1', '--all'], 'either an id or --all'],
    [['--all', '--no-cascade'], 'cannot be used with'],
    [[''], 'is empty'],
    [[shared], 'fits more than one item'],
  ])
    expect(await daemon.runCli('tasks', 'kill', ...args)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(expectedError),
    });
  expect((await daemon.get('/api/runtime/tasks')).total).toBe(1201);
});

test('send reports queued, or delivered with --wait, and is rejected for a job', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ waits }));
  const { run_id } = await daemon.startRun('listen');
  const prefix = run_id.slice(0, 8).toUpperCase();
  expect((await daemon.runCli('tasks', 'send', prefix, 'later', '--mode', 'next')).stdout).toMatch(
    /^Message queued for w1/,
  );
  expect((await daemon.runCli('tasks', 'send', prefix, 'now', '--wait')).stdout).toMatch(/^Delivered to w1/);
  expect((await daemon.listEvents('w1', 'message_queued')).map(({ payload }) => payload.mode)).toEqual([
    'next',
    'interrupt',
  ]);

  const { body } = await daemon.post('/webhook?mode=async', { message: 'job' });
  expect(await daemon.runCli('tasks', 'send', body.work_id, 'hello')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('only sub-agents can be steered'),
  });
});

test('pause parks an agent, resume releases it, and top-up raises its budget', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ waits }));
  await daemon.startRun('steady', { budget_usd: 1 });
  await daemon.runCli('tasks', 'pause', '--all');
  expect((await daemon.runCli('tasks')).stdout).toContain('(pausing)');
  await daemon.runCli('tasks', 'send', '1', 'end this step');
  await daemon.waitForRow({ parked_on: 'paused' });
  expect((await daemon.runCli('tasks')).stdout).toMatch(/parked +sub-agent: steady .*\(on paused\)/);
  expect((await daemon.runCli('tasks', 'resume', 'w1')).stdout).toBe('w1  resumed  sub-agent: steady\n');
  await daemon.waitForRow({ state: 'running' });
  expect((await daemon.runCli('tasks', 'top-up', 'w1', '2.50')).stdout).toBe(
    'The budget of w1 is now $3.5.\n',
  );
});

test('the jobs table is limited to the newest 100 with a notice, and JSON output is unlimited', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ answers: [{ say: 'Forty-two.' }] }));
  await Promise.all(Array.from({ length: 101 }, () => daemon.post('/webhook', { message: 'a' })));

  const { stdout, stderr } = await daemon.runCli('jobs');
  expect(stdout).toMatch(/^Jobs \(100 of 101\):\n.*\n\S+ +w101 /);
  expect(stderr).toContain('--limit 101');
  expect(await daemon.runCli('jobs', '--limit', '101')).toMatchObject({
    stdout: expect.stringContaining('Jobs (101):'),
    stderr: '',
  });
  expect((await runJsonCommand(daemon, 'jobs')).jobs).toHaveLength(101);
});

test('jobs are listed, shown by a prefix after they end, retried and cancelled', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ answers: [{ say: 'Forty-two.' }], fails: [{ fail: 'No luck.' }], waits }),
  );
  const done = (await daemon.post('/webhook', { message: 'a' })).body.response_id;
  const failed = (await daemon.post('/webhook', { message: 'b', agent: 'fails' })).body.job_id;
  const running = (await daemon.post('/webhook?mode=async', { message: 'c', agent: 'waits' })).body.job_id;

  expect((await daemon.runCli('jobs')).stdout).toMatch(
    new RegExp(`${running}.*running.*\n${failed}.*failed.*\n${done}.*succeeded`),
  );
  expect((await daemon.runCli('jobs', 'list', '--limit', '1')).stdout).toContain('Jobs (1 of 3):');
  expect((await daemon.runCli('jobs', 'show', done.slice(0, 8))).stdout).toMatch(
    /succeeded[^]*\n\nForty-two\.\n$/,
  );
  expect((await daemon.runCli('diagnostics')).stdout).toMatch(/w2 +agent_exited +api_error: .*No luck/);
  expect(await runJsonCommand(daemon, 'jobs', 'retry', failed)).toMatchObject({ attempt: 2 });
  expect(await daemon.runCli('jobs', 'cancel', running)).toMatchObject({ code: 0, stdout: 'w3  killed\n' });
});
