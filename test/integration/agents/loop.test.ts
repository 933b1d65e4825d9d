import { readFileSync, writeFileSync } from 'node:fs';
import { join as joinPath } from 'node:path';
import { expect, test } from 'vitest';
import { waitUntil, startDaemon } from '../../support/daemon.ts';
import {
  requestTool,
  createLatch,
  HANG,
  isRunning,
  requestJoin,
  requestShell,
  requestSpawn,
  requestSpawnBatch,
  startModelDaemon,
} from '../../support/model-daemon.ts';
import { startModelServer } from '../../support/model-server.ts';

const listToolResults = ({ messages }) =>
  messages.filter(({ role }) => role === 'tool').map(({ text }) => text);

test.for(['openai', 'anthropic'])(
  'a provider on the %s protocol drives a turn that launches a batch, joins it and answers',
  async (protocol) => {
    const { daemon } = await startModelDaemon(
      ({ task, step, last }) => {
        if (task === 'broken') return { status: 400, error: 'bad request' };
        if (task !== 'parent') return { text: task.toUpperCase() };
        return step === 0
          ? requestSpawnBatch([
              'a',
              { task: 'b' },
              { task: 'silent', agent: 'silent' },
              'broken',
              { task: 'c', agent: 'nobody' },
            ])
          : step === 1
            ? requestJoin(last)
            : { text: last.text };
      },
      {
        protocol,
        config: {
          playbooks: { silent: { steps: [{ say: '' }] } },
          agents: { silent: { model: 'playbook/silent' } },
        },
      },
    );

    const { body } = await daemon.post('/webhook', { message: 'parent' });

    expect(body.model).toBe('local/small');
    expect(JSON.parse(body.response)).toMatchObject({
      total: 4,
      completed: [
        { task: 'a', output: 'A' },
        { task: 'b', output: 'B' },
      ],
      failed: [{ task: 'broken', exit_class: 'api_error' }],
      killed: [],
      no_result: [{ task: 'silent' }],
    });
    const { messages } = await daemon.get('/api/runtime/tasks/w1/transcript');
    expect(JSON.parse(messages[2].content)).toMatchObject({
      requested: 5,
      started: 4,
      rejected: [{ task: 'c', error: expect.stringContaining('nobody') }],
    });
  },
);

test('the bundled example fans out real commands, and says that no language model is in use', async () => {
  const daemon = await startDaemon();
  const job = daemon.post('/webhook', { message: 'hello' });
  await waitUntil(
    async () =>
      (await daemon.listRows()).filter(({ kind, pid }) => kind === 'process' && isRunning(pid)).length === 3,
  );

  await daemon.post(
    `/api/runtime/tasks/${(await daemon.get('/api/runtime/tasks')).batches[0].batch_id}/kill`,
  );

  expect(daemon.output).toMatch(/No language model is in use[^]*ANTHROPIC_API_KEY/);
  expect((await job).body.response).toMatch(/no language model[^]*ANTHROPIC_API_KEY/i);
});

test('an invalid tool call returns an error result, and reused call ids are made unique', async () => {
  const invalidCalls = [
    { name: 'teleport' },
    { name: 'shell', args: '{"command": ' },
    { name: 'shell', args: { command: 5 } },
    { name: 'sessions_spawn', args: { action: 'join' } },
  ];
  const { daemon, server } = await startModelDaemon(({ step }) =>
    step < 4 ? { calls: [{ ...invalidCalls[step], id: 'call_0' }] } : { text: 'sorry' },
  );

  expect((await daemon.post('/webhook', { message: 'go' })).body.response).toBe('sorry');
  expect(listToolResults(server.requests.at(-1))).toEqual([
    expect.stringContaining('no tool named "teleport"'),
    expect.stringContaining('not valid JSON'),
    expect.stringContaining('command: '),
    expect.stringContaining('needs "batch_id"'),
  ]);
});

test('file tools write, edit and read in the workspace, and commands see no secret', async () => {
  const steps = [
    requestTool('write_file', { path: 'notes/a.txt', content: 'one two' }),
    requestTool('edit_file', { path: 'notes/a.txt', old_text: 'two', new_text: 'three' }),
    requestTool('read_file', { path: 'notes/a.txt' }),
    requestTool('read_file', { path: '../data/token' }),
    requestShell('echo "[$LOCAL_KEY$TROUPE_TOKEN]"'),
  ];
  const { daemon, server } = await startModelDaemon(({ step }) => steps[step] ?? { text: 'done' });

  await daemon.post('/webhook', { message: 'go' });

  expect(readFileSync(joinPath(daemon.workspace, 'notes/a.txt'), 'utf8')).toBe('one three');
  expect(listToolResults(server.requests.at(-1)).slice(2)).toEqual([
    expect.stringContaining('one three'),
    expect.stringContaining('workspace'),
    '[]\n',
  ]);
});

test('a background command returns immediately, survives a steer, and reports when it ends', async () => {
  const { daemon } = await startModelDaemon(({ step, last }) =>
    step === 0
      ? requestTool('shell', {
          command: 'until [ -e go ]; do sleep 0.02; done; echo built',
          background: true,
        })
      : last.text === 'release it'
        ? requestShell('touch go; until [ -e ended ]; do sleep 0.02; done')
        : last.text.startsWith('Background')
          ? { text: last.text }
          : HANG,
  );
  const { run_id, work_id } = await daemon.startRun('task');
  const background = await daemon.waitForRow({ kind: 'process', parent: work_id });

  await daemon.post(`/api/runtime/tasks/${run_id}/message`, { message: 'release it' });
  await daemon.waitForEnd(background.id);
  writeFileSync(joinPath(daemon.workspace, 'ended'), '');

  expect((await daemon.waitForEnd(run_id)).result).toMatch(/^Background command w\d+ .* finished:\nbuilt\n$/);
});

test("the list and history actions return an agent's own children", async () => {
  const { daemon, listRequests } = await startModelDaemon(({ task, step, last, messages }) => {
    if (task === 'child') return { text: 'child answer' };
    if (step === 0) return requestSpawnBatch(['child']);
    if (step === 1) return requestJoin(last);
    if (step === 2) return requestTool('sessions_spawn', { action: 'list' });
    return step === 3
      ? requestTool('sessions_spawn', {
          action: 'history',
          run_id: JSON.parse(messages[2].text).spawned[0].run_id,
        })
      : { text: 'done' };
  });

  await daemon.post('/webhook', { message: 'parent' });

  const [, , list, history] = listToolResults(listRequests('parent').at(-1)).map((text) => JSON.parse(text));
  expect(list.runs).toMatchObject([{ task: 'child', state: 'succeeded' }]);
  expect(history.messages).toEqual([
    { role: 'user', content: 'child' },
    { role: 'assistant', content: 'child answer' },
  ]);
});

test('a rate limit parks the run for the duration of Retry-After', async () => {
  const calledAt = [];
  const { daemon } = await startModelDaemon(() =>
    calledAt.push(Date.now()) === 1 ? { status: 429, headers: { 'retry-after': '2' } } : { text: 'ok' },
  );
  const { run_id } = await daemon.startRun('task');

  await daemon.waitForRow({ state: 'parked', parked_on: 'backoff' });
  expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: 'ok' });

  expect(calledAt[1] - calledAt[0]).toBeGreaterThanOrEqual(2000);
  expect((await daemon.listEvents(run_id)).filter(({ type }) => type.startsWith('retry'))).toMatchObject([
    { type: 'retry_started', payload: { retry: 1 } },
    { type: 'retry_finished', payload: { success: true } },
  ]);
});

test.for([
  [401, 'model_access_error', 1],
  [500, 'api_error', 3],
])('a provider that keeps answering %i ends the run as %s', async ([status, exit_class, requests]) => {
  const { daemon, server } = await startModelDaemon(() => ({ status, headers: { 'retry-after': '0' } }), {
    config: { limits: { model_retries: 2 } },
  });
  expect(await daemon.waitForEnd((await daemon.startRun('task')).run_id)).toMatchObject({
    state: 'failed',
    exit_class,
  });
  expect(server.requests).toHaveLength(requests);
});

test('a failing model fails over to its fallback, and is skipped once it is marked as down', async ({
  onTestFinished,
}) => {
  const spare = await startModelServer({ protocol: 'openai', reply: () => ({ text: 'from the spare' }) });
  onTestFinished(() => spare.close());
  const { daemon, server } = await startModelDaemon(() => ({ status: 503 }), {
    agent: { fallback: ['spare/any'] },
    config: { providers: { spare: { kind: 'openai-compatible', base_url: spare.url } } },
  });

  for (let job = 0; job < 5; job++) {
    expect((await daemon.post('/webhook', { message: 'hi' })).body).toMatchObject({
      response: 'from the spare',
      model: 'spare/any',
    });
  }
  expect(server.requests).toHaveLength(3);
});

test("model permits are shared fairly: one job's wide batch does not starve another job", async () => {
  const first = createLatch();
  const { daemon, server } = await startModelDaemon(
    async ({ task }) => (task === 'member' && (await first.opened), { text: 'ok' }),
    { config: { limits: { model_calls: 1 } } },
  );
  await daemon.post('/mcp/v1/tools/call', {
    name: 'sessions_spawn',
    arguments: { action: 'spawn_batch', tasks: Array(20).fill('member') },
  });
  const { run_id, work_id } = await daemon.startRun('latecomer');
  await daemon.waitForRow({ id: work_id, parked_on: 'queue_full' });

  first.open();
  await daemon.waitForEnd(run_id);

  expect(server.requests.findIndex(({ messages }) => messages[0].text === 'latecomer')).toBe(2);
});

test('a worker that dies fails its run as process_crash, with diagnostics', async () => {
  const { daemon } = await startModelDaemon(({ step }) =>
    step === 0 ? requestSpawn('child', { mode: 'task' }) : HANG,
  );
  const { run_id, work_id } = await daemon.startRun('task', { mode: 'process' });
  await daemon.waitForRow({ parent: work_id, kind: 'sub_agent' });
  const { pid, name } = await daemon.waitForRow({ id: work_id });

  process.kill(pid, 'SIGKILL');

  expect(name).toBe('sub-agent (process): task');
  expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'failed', exit_class: 'process_crash' });
  expect(await daemon.listRows()).toEqual([]);
  expect((await daemon.get('/api/diagnostics')).events).toMatchObject([
    {
      type: 'agent_crashed',
      workId: work_id,
      payload: {
        exitClass: 'process_crash',
        signal: 'SIGKILL',
        stderrPath: expect.stringContaining('stderr'),
        lastTool: expect.stringContaining('sessions_spawn'),
        recovery: expect.any(String),
      },
    },
  ]);
});

test('with restarts, a run survives a worker crash as a new attempt, and its cost accumulates', async () => {
  let requests = 0;
  const { daemon, server } = await startModelDaemon(
    () => (++requests === 1 ? HANG : { text: 'second wind', usage: { input: 1000, output: 0 } }),
    {
      agent: { mode: 'process', restarts: 1 },
      model: { usd_per_mtok_in: 1, usd_per_mtok_out: 1 },
    },
  );
  const { run_id } = await daemon.startRun('task');
  await waitUntil(() => server.open === 1);

  process.kill((await daemon.listRows())[0].pid, 'SIGKILL');

  const run = await daemon.waitForEnd(run_id);
  expect(run).toMatchObject({ result: 'second wind', attempt: 2 });
  const usage = await daemon.listEvents(run_id, 'usage_delta');
  expect(usage.map(({ payload }) => payload.estimated)).toEqual([true, false]);
  expect(run.cost_usd).toBeCloseTo(usage[0].payload.costUsd + 0.001, 9);
  expect((await daemon.listEvents(run_id, 'agent_started')).map(({ attempt }) => attempt)).toEqual([1, 2]);
});

test('a worker that cannot be spawned fails the run as spawn_failure, with the cause', async () => {
  const daemon = await startDaemon();
  await daemon.post('/mcp/v1/tools/call', {
    name: 'shell',
    arguments: { command: `touch ${daemon.dataDir}/stderr` },
  });

  const { run_id } = await daemon.startRun('task', { agent: 'echo', mode: 'process' });

  expect(await daemon.waitForEnd(run_id)).toMatchObject({
    exit_class: 'spawn_failure',
    error: expect.stringContaining('stderr'),
  });
  expect((await daemon.listEvents(run_id)).map(({ type }) => type)).toEqual(['agent_crashed']);
});
