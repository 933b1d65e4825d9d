import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import {
  ASYNC,
  waitForFirstLine,
  startManualModel,
  isRunning,
  readLines,
  shell,
  callSpawn,
  getTranscript,
  withDatabase,
} from './fixtures.ts';

const HANG = { wait_seconds: 600 };
const createCall = (name, args) => ({ name, args });
const getTexts = (request, role) =>
  request.messages.filter((message) => message.role === role).map(({ text }) => text);

async function startWithModel(agent = {}, config = {}) {
  const model = await startManualModel(agent);
  const daemon = await startDaemon({ ...model.config, ...config });
  /** Discards the old daemon's model requests, so that `model.next` returns one from the new daemon. */
  const restart = async (signal = 'SIGKILL', ...flags) => {
    await daemon.stop(signal);
    await expect.poll(() => model.server.open).toBe(0);
    model.held.length = 0;
    await daemon.start(...flags);
  };
  return { model, daemon, restart };
}

describe.each(['SIGKILL', 'SIGTERM'])('after %s', (signal) => {
  test('a job id resolves to the result of a new attempt, whose events have the next attempt number', async () => {
    const { model, daemon, restart } = await startWithModel();
    const { body: job } = await daemon.post('/webhook', { message: 'hello' }, ASYNC);
    await model.next('hello');
    await restart(signal);

    expect(await daemon.waitForRow({ id: job.work_id })).toMatchObject({ attempt: 2 });
    const request = await model.next('hello');
    expect(getTexts(request, 'user')).toEqual(['hello']);
    request.answer({ text: 'done' });
    await daemon.waitForEnd(job.job_id);
    expect(await daemon.get(job.poll_url)).toMatchObject({
      status: 'succeeded',
      result: { response: 'done' },
    });
    const starts = await daemon.listEvents(job.job_id, 'agent_started');
    expect(starts.map(({ attempt, payload }) => [attempt, payload.resumed])).toEqual([
      [1, false],
      [2, true],
    ]);
    const crashes = await daemon.listEvents(job.job_id, 'agent_crashed');
    expect(crashes.map(({ payload }) => payload.exitClass)).toEqual(
      signal === 'SIGKILL' ? ['session_vanished'] : [],
    );
  });

  test('an interrupted model call is charged an estimate exactly once', async () => {
    const { model, daemon, restart } = await startWithModel();
    const { run_id } = await daemon.startRun('hello');
    await model.next('hello');
    await restart(signal);
    (await model.next('hello')).answer({ text: 'done', usage: { input: 1000, output: 100 } });
    const { cost_usd } = await daemon.waitForEnd(run_id);

    const charges = await daemon.listEvents(run_id, 'usage_delta');
    expect(charges.map(({ attempt, payload }) => [attempt, payload.estimated])).toEqual([
      [1, true],
      [2, false],
    ]);
    expect(charges[0].payload.costUsd).toBeGreaterThan(0);
    expect(cost_usd).toBeCloseTo(charges[0].payload.costUsd + 0.0045, 9);
  });

  test.each(['task', 'process'])(
    'of three parallel calls, the finished one keeps its result and the others are reaped, not run again (%s mode)',
    async (mode) => {
      const { model, daemon, restart } = await startWithModel({ mode });
      const { run_id } = await daemon.startRun('work');
      (await model.next('work')).answer({
        calls: [
          createCall('shell', { command: 'echo quick' }),
          createCall('shell', { command: 'echo $$ >> plain; sleep 600' }),
          createCall('shell', {
            command: `setsid nohup sh -c 'trap "" TERM; echo $$ >> hidden; sleep 600' & wait`,
          }),
        ],
      });
      const pids = [await waitForFirstLine(daemon, 'plain'), await waitForFirstLine(daemon, 'hidden')];
      await waitUntil(async () => (await daemon.listEvents(run_id, 'tool_result')).length);
      if (mode === 'process') pids.push((await daemon.waitForRow({ run_id })).pid);
      await restart(signal);

      expect(pids.filter(isRunning)).toEqual([]);
      const request = await model.next('work');
      const unknown = expect.stringContaining('outcome is unknown');
      expect(getTexts(request, 'tool')).toEqual(['quick\n', unknown, unknown]);
      request.answer({ text: 'done' });
      expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'succeeded' });
      expect([...readLines(daemon, 'plain'), ...readLines(daemon, 'hidden')]).toHaveLength(2);
      expect(model.server.rejected).toEqual([]);
    },
  );

  test('queued messages arrive once and in order, and a parked one is undelivered', async () => {
    const { model, daemon, restart } = await startWithModel({}, { limits: { steer_queue: 2 } });
    const { run_id } = await daemon.startRun('work');
    await model.next('work');
    const send = (message) => daemon.post(`/api/runtime/tasks/${run_id}/message`, { message, mode: 'next' });
    const queued = [await send('one'), await send('two')].map(({ body }) => body.delivery_id);
    send('three').catch(() => {});
    const parked = await daemon.waitForRow({ parked_on: 'queue_full', kind: 'tool_call' });
    await restart(signal);
    expect(getTexts(await model.next('work'), 'user').join()).toMatch(/^work.*one.*two$/s);
    await restart(signal);

    (await model.next('work')).answer({ text: 'done' });
    await daemon.waitForEnd(run_id);
    expect((await getTranscript(daemon, run_id)).map(({ content }) => content)).toEqual([
      'work',
      'one',
      'two',
      'done',
    ]);
    const receipts = await Promise.all(
      [...queued, parked.delivery_id].map((id) => daemon.get(`/api/deliveries/${id}`)),
    );
    expect(receipts.map(({ state }) => state)).toEqual(['delivered', 'delivered', 'undelivered']);
  });
});

describe('after kill -9', () => {
  test("a parent gets each child's result once, finished or running, also after a second restart", async () => {
    const { model, daemon, restart } = await startWithModel();
    const { run_id } = await daemon.startRun('parent');
    (await model.next('parent')).answer({
      calls: [
        createCall('sessions_spawn', { task: 'first' }),
        createCall('sessions_spawn', { task: 'second' }),
      ],
    });
    await Promise.all([model.next('parent'), model.next('second')]);
    (await model.next('first')).answer({ text: 'result one' });
    await waitUntil(async () => (await daemon.listEvents(run_id, 'message_queued')).length);
    await restart();
    await model.next('parent');
    (await model.next('second')).answer({ text: 'result two' });
    await expect.poll(async () => (await daemon.listEvents(run_id, 'message_queued')).length).toBe(2);
    await restart();
    (await model.next('parent')).answer({ text: 'done' });
    await daemon.waitForEnd(run_id);

    const results = (await getTranscript(daemon, run_id)).filter(({ origin }) => origin === 'child');
    expect(results.map(({ content }) => content.split('\n').at(-1))).toEqual(['result one', 'result two']);
    expect(await daemon.listRows()).toEqual([]);
  });

  test('the result of a child that outlived its parent starts one follow-up turn', async () => {
    const { model, daemon, restart } = await startWithModel();
    const { job_id: run_id } = await daemon.startTurn('parent');
    (await model.next('parent')).answer({ calls: [createCall('sessions_spawn', { task: 'child' })] });
    (await model.next('parent')).answer({ text: 'started' });
    await daemon.waitForEnd(run_id);
    await restart();
    (await model.next('child')).answer({ text: 'late result' });
    await model.next('parent');
    await restart();
    (await model.next('parent')).answer({ text: 'noted' });
    await expect.poll(() => daemon.listRows()).toEqual([]);
    const messages = (await getTranscript(daemon, run_id)).slice(3).map(({ content }) => content);
    expect(messages).toEqual(['started', expect.stringContaining('late result'), 'noted']);
  });

  test('a paused batch keeps its lanes and its pause, and its join gets every member once', async () => {
    const { model, daemon, restart } = await startWithModel();
    const { run_id } = await daemon.startRun('parent');
    const tasks = ['a', 'b', 'c', 'd'];
    (await model.next('parent')).answer({
      calls: [createCall('sessions_spawn', { action: 'spawn_batch', tasks, lanes: 2 })],
    });
    const spawned = await model.next('parent');
    const { batch_id } = JSON.parse(getTexts(spawned, 'tool')[0]);
    spawned.answer({ calls: [createCall('sessions_spawn', { action: 'join', batch_id })] });
    (await model.next('a')).answer({ text: 'A' });
    await Promise.all([model.next('b'), model.next('c'), daemon.waitForRow({ run_id, parked_on: 'join' })]);
    await daemon.post(`/api/runtime/tasks/${batch_id}/pause`);
    await restart();

    const getMemberStates = async () =>
      (await daemon.listRows())
        .filter((row) => row.batch_id === batch_id)
        .map((row) => row.parked_on ?? row.state);
    expect(await getMemberStates()).toEqual(['paused', 'paused', 'queued']);
    await daemon.waitForRow({ run_id, parked_on: 'join' });
    await daemon.post(`/api/runtime/tasks/${batch_id}/resume`);
    expect(await getMemberStates()).toEqual(['running', 'running', 'queued']);
    for (const task of tasks.slice(1)) (await model.next(task)).answer({ text: task.toUpperCase() });
    const { completed } = JSON.parse(getTexts(await model.next('parent'), 'tool')[1]);
    expect(completed.map(({ output }) => output)).toEqual(['A', 'B', 'C', 'D']);
  });

  test("a session's turns still run one at a time, in order", async () => {
    const { model, daemon, restart } = await startWithModel();
    const { session_id } = (await daemon.post('/api/sessions')).body;
    for (const message of ['1', '2', '3'])
      await daemon.post(`/api/sessions/${session_id}/message`, { message }, ASYNC);
    await model.next('1');
    await restart();
    for (const text of ['one', 'two', 'three']) (await model.next('1')).answer({ text });
    await expect.poll(() => daemon.listRows()).toEqual([]);
    const messages = await daemon.get(`/api/sessions/${session_id}/messages`);
    expect(messages.map(({ content }) => content)).toEqual(['1', 'one', '2', 'two', '3', 'three']);
  });

  test('a backoff fires once: on time, or at once if it is overdue', async () => {
    const { model, daemon, restart } = await startWithModel();
    const { run_id } = await daemon.startRun('work');
    (await model.next('work')).answer({ status: 429, headers: { 'retry-after': '60' } });
    const { retry_at_unix_ms } = await daemon.waitForRow({ run_id, parked_on: 'backoff' });
    await restart();
    expect(await daemon.waitForRow({ run_id })).toMatchObject({ parked_on: 'backoff', retry_at_unix_ms });

    // Changing the stored deadline simulates the time that passes while the daemon is down.
    const restartWithDeadline = async (time) => {
      await daemon.stop('SIGKILL');
      const update = "UPDATE work SET data = json_set(data, '$.progress.loop.retryAt', ?) WHERE ref = ?";
      withDatabase(daemon, (db) => db.prepare(update).run(time, run_id));
      await daemon.start();
    };
    const soon = Date.now() + 2000;
    await restartWithDeadline(soon);
    const onTime = await model.next('work');
    expect(Date.now()).toBeGreaterThanOrEqual(soon - 5);
    onTime.answer({ status: 429, headers: { 'retry-after': '60' } });
    await daemon.waitForRow({ run_id, parked_on: 'backoff' });
    await restartWithDeadline(Date.now() - 30_000);
    (await model.next('work')).answer({ text: 'done' });
    await daemon.waitForEnd(run_id);
    expect(model.server.requests).toHaveLength(3);
  });

  test('one idempotency key, sent twice at once and again afterwards, is one job', async () => {
    const daemon = await startDaemon(createPlaybookConfig({ main: [HANG] }));
    const headers = { ...ASYNC.headers, 'x-idempotency-key': 'k' };
    const send = (message = 'hello') => daemon.post('/webhook', { message }, { headers });
    const replies = await Promise.all([send(), send()]);
    await daemon.crashAndRestart();
    replies.push(await send());
    expect(replies.map(({ status }) => status)).toEqual([202, 202, 202]);
    expect(new Set(replies.map(({ body }) => body.job_id)).size).toBe(1);
    expect((await send('another')).status).toBe(409);
    expect((await daemon.get('/api/jobs')).total).toBe(1);
  });

  test('an approval three levels down is still shown, is answered once, and is withdrawn by a kill', async () => {
    const delegateTo = (agent) => [callSpawn({ task: 'go', agent }), HANG];
    const steps = {
      top: delegateTo('middle'),
      middle: delegateTo('low'),
      low: delegateTo('leaf'),
      leaf: [shell('echo ran >> log'), shell('echo never >> log')],
    };
    const daemon = await startDaemon(createPlaybookConfig(steps, { approval: 'ask' }));
    const approvals = async () => (await daemon.get('/api/approvals')).approvals;
    const { run_id } = await daemon.startRun('go');
    const before = await waitUntil(async () => (await approvals())[0]);
    await daemon.crashAndRestart();
    expect(await approvals()).toEqual([before]);
    expect(before.lineage).toHaveLength(4);

    const approve = async ({ id }) =>
      (await daemon.post(`/api/approvals/${id}`, { decision: 'approve' })).status;
    expect([await approve(before), await approve(before)]).toEqual([200, 409]);
    const second = await waitUntil(async () => (await approvals())[0]);
    await daemon.crashAndRestart();
    await daemon.post(`/api/runtime/tasks/${run_id}/kill`);
    expect(await approvals()).toEqual([]);
    expect(await approve(second)).toBe(409);
    expect(readLines(daemon, 'log')).toEqual(['ran']);
  });

  test('a direct tool call answers that its outcome is unknown', async () => {
    const daemon = await startDaemon();
    const command = 'echo $$ >> log; sleep 600';
    const { body: job } = await daemon.post(
      '/mcp/v1/tools/call',
      { name: 'shell', arguments: { command } },
      ASYNC,
    );
    const pid = await waitForFirstLine(daemon, 'log');
    await daemon.crashAndRestart();
    const { result } = await daemon.get(job.poll_url);
    expect(result).toMatchObject({ is_error: true, content: [{ text: expect.stringContaining('unknown') }] });
    expect(isRunning(pid)).toBe(false);
    expect(readLines(daemon, 'log')).toEqual([pid]);
  });

  test('a kill in progress completes', async () => {
    const ignoreSigterm = shell('trap "" TERM; echo $$ >> log; sleep 600');
    const daemon = await startDaemon(
      createPlaybookConfig({
        main: [callSpawn({ task: 'go', agent: 'child' }), HANG],
        child: [ignoreSigterm, shell('echo after >> log')],
      }),
    );
    const { run_id } = await daemon.startRun('go');
    const pid = await waitForFirstLine(daemon, 'log');
    daemon.post(`/api/runtime/tasks/${run_id}/kill`).catch(() => {});
    await daemon.waitForRow({ run_id, state: 'kill_requested' });
    await daemon.crashAndRestart();
    expect(await daemon.listRows()).toEqual([]);
    expect(await daemon.waitForEnd(run_id)).toMatchObject({
      state: 'cancelled',
      exit_class: 'user_killed',
      attempt: 1,
    });
    expect(isRunning(pid)).toBe(false);
    expect(readLines(daemon, 'log')).toEqual([pid]);
  });

  test('a timeout keeps its deadline', async () => {
    const daemon = await startDaemon(createPlaybookConfig({ main: [HANG] }));
    const { run_id } = await daemon.startRun('go', { timeout_seconds: 1.5 });
    const deadline = Date.now() + 1500;
    await daemon.stop('SIGKILL');
    await expect.poll(() => Date.now()).toBeGreaterThan(deadline);
    await daemon.start();
    expect(await daemon.get(`/api/runs/${run_id}`)).toMatchObject({
      state: 'failed',
      exit_class: 'wall_clock_timeout',
    });
    expect(await daemon.listEvents(run_id, 'agent_timeout')).toHaveLength(1);
  });

  test('serve --paused restores work as parked, until it is resumed', async () => {
    const { model, daemon, restart } = await startWithModel();
    const { run_id } = await daemon.startRun('work');
    await model.next('work');
    await restart('SIGKILL', '--paused');
    expect(await daemon.listRows()).toMatchObject([{ run_id, parked_on: 'paused' }]);
    await restart();
    expect(await daemon.listRows()).toMatchObject([{ run_id, parked_on: 'paused' }]);
    expect(model.server.requests).toHaveLength(1);
    await daemon.post('/api/runtime/resume');
    (await model.next('work')).answer({ text: 'done' });
    expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: 'done' });
  });

  test('a failed job is retried from its transcript, and the retry survives too', async () => {
    const { model, daemon, restart } = await startWithModel();
    const { body: job } = await daemon.post('/webhook', { message: 'work' }, ASYNC);
    (await model.next('work')).answer({
      calls: [createCall('shell', { command: 'echo once | tee -a log' })],
    });
    (await model.next('work')).answer({ status: 401 });
    expect(await daemon.waitForEnd(job.job_id)).toMatchObject({ state: 'failed' });
    await restart();
    expect(await daemon.post(`/api/jobs/${job.job_id}/retry`)).toMatchObject({
      status: 202,
      body: { attempt: 2 },
    });
    await restart();
    const request = await model.next('work');
    expect(getTexts(request, 'tool')).toEqual(['once\n']);
    request.answer({ text: 'done' });
    expect(await daemon.waitForEnd(job.job_id)).toMatchObject({ state: 'succeeded', attempt: 3 });
    expect(readLines(daemon, 'log')).toEqual(['once']);
    expect((await daemon.post(`/api/jobs/${job.job_id}/retry`)).status).toBe(409);
  });

  test('a run that repeatedly crashes the daemon fails, and an unrelated run succeeds', async () => {
    const { model, daemon } = await startWithModel();
    const unrelated = await daemon.startRun('unrelated');
    await model.next('unrelated');
    const crashing = await daemon.startRun('crashing');
    for (let crash = 0; crash < 5; crash++) {
      const exited = once(daemon.process, 'exit');
      (await model.next('crashing')).answer({
        calls: [createCall('shell', { command: `kill -9 ${daemon.process.pid}` })],
      });
      await exited;
      await expect.poll(() => model.server.open).toBe(0);
      model.held.length = 0;
      await daemon.start();
    }
    expect(await daemon.waitForEnd(crashing.run_id)).toMatchObject({
      state: 'failed',
      exit_class: 'process_crash',
      error: expect.stringContaining('crashed 5 times in a row'),
    });
    (await model.next('unrelated')).answer({ text: 'done' });
    expect(await daemon.waitForEnd(unrelated.run_id)).toMatchObject({ state: 'succeeded' });
  });

  test.each([
    ['count when the previous daemon had just started', 0, 'failed'],
    ['expire when the previous daemon had run for an hour', 3_600_000, 'running'],
  ])('earlier crashes %s', async (_, uptime, state) => {
    const { model, daemon } = await startWithModel();
    const { run_id } = await daemon.startRun('work');
    await model.next('work');
    await daemon.stop('SIGKILL');
    withDatabase(daemon, (db) =>
      db.exec(`UPDATE work SET data = json_set(data, '$.progress.strikes', 4);
               UPDATE meta SET value = json_set(value, '$.since', (value ->> 'since') - ${uptime}) WHERE key = 'daemon'`),
    );
    await daemon.start();
    await expect.poll(async () => (await daemon.get(`/api/runs/${run_id}`)).state).toBe(state);
  });
});

test('SIGTERM answers a waiting caller, and exits with 0', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [HANG] }));
  const waiting = daemon.post('/webhook', { message: 'hello' });
  await daemon.waitForRow({ state: 'running' });
  await daemon.stop();
  expect((await waiting).status).toBe(503);
  expect(daemon.process.exitCode).toBe(0);
});
