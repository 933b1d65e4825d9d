import { expect, test } from 'vitest';
import { createToolStep, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import {
  requestTool,
  createLatch,
  HANG,
  requestJoin,
  requestSpawn,
  requestSpawnBatch,
  startModelDaemon,
} from '../../support/model-daemon.ts';

const steer = (daemon, id, message, mode = 'next', query = '') =>
  daemon.post(`/api/runtime/tasks/${id}/message${query}`, { message, mode });
const getReceipt = (daemon, { body }) => daemon.get(`/api/deliveries/${body.delivery_id}`);

/** Starts a run that is blocked until `release`, with its queue of capacity 1 full. */
async function startWithFullQueue() {
  const busy = createLatch();
  const rig = await startModelDaemon(
    async ({ step }) => (step === 0 && (await busy.opened), { text: 'ok' }),
    {
      config: { limits: { steer_queue: 1 } },
    },
  );
  const run = await rig.daemon.startRun('task');
  await waitUntil(() => rig.server.open === 1);
  const queued = await steer(rig.daemon, run.run_id, 'fits');
  const parked = steer(rig.daemon, run.run_id, 'waits');
  const row = await rig.daemon.waitForRow({ parked_on: 'queue_full' });
  const getLastUserTexts = () =>
    rig.server.requests
      .at(-1)
      .messages.filter(({ role }) => role === 'user')
      .map(({ text }) => text);
  return { ...rig, run, queued, parked, row, release: busy.open, lastRequest: getLastUserTexts };
}

test('a full queue parks the delivery as a row under its target, until capacity is free', async () => {
  const { daemon, run, parked, row, release, lastRequest } = await startWithFullQueue();
  expect(row).toMatchObject({
    kind: 'tool_call',
    state: 'parked',
    name: `steer → ${run.work_id} sub-agent: task`,
    parent: run.work_id,
  });
  expect(await daemon.get(`/api/deliveries/${row.delivery_id}`)).toMatchObject({ state: 'parked' });

  release();

  expect(await parked).toMatchObject({ status: 200, body: { outcome: 'queued' } });
  await daemon.waitForEnd(run.run_id);
  expect(lastRequest()).toEqual(['task', 'fits', 'waits']);
});

test('a killed delivery never reaches its target', async () => {
  const { daemon, run, parked, row, release, lastRequest } = await startWithFullQueue();

  expect((await daemon.post(`/api/runtime/tasks/${row.id}/kill`)).body.targets).toMatchObject([
    { id: row.id, outcome: 'killed' },
  ]);

  expect(await parked).toMatchObject({ status: 409, body: { outcome: 'killed' } });
  expect(await getReceipt(daemon, await parked)).toMatchObject({ state: 'killed' });
  release();
  await daemon.waitForEnd(run.run_id);
  expect(lastRequest()).toEqual(['task', 'fits']);
});

test.for(['true', 'false'])(
  'a target that ends first closes the channel, and unread messages become undelivered (cascade=%s)',
  async (cascade) => {
    const { daemon, run, queued, parked } = await startWithFullQueue();

    await daemon.post(`/api/runtime/tasks/${run.run_id}/kill?cascade=${cascade}`);

    expect(await parked).toMatchObject({ status: 409, body: { outcome: 'channel_closed' } });
    expect(await getReceipt(daemon, queued)).toMatchObject({
      state: 'undelivered',
      reason: expect.stringContaining('stopped'),
    });
    expect(await daemon.listRows()).toEqual([]);
  },
);

test('a job, a tool call and a process reject a message as not_steerable', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: [createToolStep('shell', { command: 'sleep 60' })] }),
  );
  await daemon.post('/webhook?mode=async', { message: 'go' });
  await daemon.waitForRow({ kind: 'process' });

  const responses = await Promise.all((await daemon.listRows()).map(({ id }) => steer(daemon, id, 'hello')));

  expect(responses).toMatchObject(Array(3).fill({ status: 409, body: { outcome: 'not_steerable' } }));
  expect((await steer(daemon, 'w999', 'hello')).status).toBe(404);
});

test('a repeated idempotency key sends one message', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [{ wait_seconds: 600 }] }));
  const { run_id } = await daemon.startRun('task');
  const send = () =>
    daemon.post(
      `/api/runtime/tasks/${run_id}/message`,
      { message: 'once', mode: 'next' },
      { headers: { 'x-idempotency-key': 'k' } },
    );

  expect((await send()).body.delivery_id).toBe((await send()).body.delivery_id);
  expect((await daemon.get('/api/deliveries')).deliveries).toHaveLength(1);
});

test('interrupting a join ends the wait and not the members', async () => {
  const { daemon } = await startModelDaemon(({ task, step, last }) =>
    task === 'member'
      ? HANG
      : [() => requestSpawnBatch(['member']), () => requestJoin(last), () => ({ text: last.text })][step](),
  );
  const { run_id, work_id } = await daemon.startRun('parent');
  await daemon.waitForRow({ id: work_id, parked_on: 'join' });

  expect((await steer(daemon, run_id, 'stop waiting', 'interrupt', '?wait=delivered')).body.state).toBe(
    'delivered',
  );

  expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: 'stop waiting' });
  expect(await daemon.listRows()).toMatchObject([{ name: 'sub-agent: member', state: 'running' }]);
});

test("a parent steers its child with sessions_send, and reads the child's result in the same turn", async () => {
  const childEnded = createLatch();
  const { daemon, listRequests } = await startModelDaemon(async ({ task, step, last }) => {
    if (task === 'child') return last.text === 'child' ? HANG : { text: `child heard ${last.text}` };
    if (step === 0) return requestSpawn('child');
    if (step === 1)
      return requestTool('sessions_send', { run_id: JSON.parse(last.text).run_id, message: 'psst' });
    await childEnded.opened;
    return { text: last.text };
  });
  const job = daemon.post('/webhook', { message: 'parent' });
  await waitUntil(async () =>
    (await daemon.get('/api/deliveries')).deliveries.some(({ kind }) => kind === 'result'),
  );
  childEnded.open();

  expect((await job).body.response).toMatch(/^Sub-agent .* finished:\nchild heard psst$/);
  expect(
    listRequests('parent')
      .at(-1)
      .messages.filter(({ text }) => text.includes('child heard')),
  ).toHaveLength(1);
});

/** Starts a session whose first turn has spawned a child and ended. */
async function startWithDetachedChild() {
  const child = createLatch();
  const rig = await startModelDaemon(
    ({ task, step, last }) =>
      task === 'child'
        ? child.opened
        : {
            usage: { input: 1000, output: 0 },
            ...(step === 0
              ? requestSpawn('child')
              : { text: step === 1 ? 'started' : `later: ${last.text}` }),
          },
    { model: { usd_per_mtok_in: 1, usd_per_mtok_out: 0 } },
  );
  const { session_id } = (await rig.daemon.post('/api/sessions')).body;
  await rig.daemon.post(`/api/sessions/${session_id}/message`, { message: 'parent' });
  const [job] = (await rig.daemon.get('/api/jobs')).jobs;
  const getLastMessage = async () =>
    (await rig.daemon.get(`/api/sessions/${session_id}/messages`)).at(-1).content;
  return {
    ...rig,
    job,
    finishChild: () => child.open({ text: 'forty-two', usage: { input: 1000, output: 0 } }),
    lastSaid: getLastMessage,
  };
}

test("a detached child's result starts a follow-up turn in the session, on the job's budget", async () => {
  const { daemon, job, finishChild, lastSaid } = await startWithDetachedChild();

  finishChild();

  await expect.poll(lastSaid).toMatch(/^later: Sub-agent .*\nforty-two$/);
  expect((await daemon.get(`/api/runtime/tasks/${job.work_id}/children`)).rows.at(-1)).toMatchObject({
    kind: 'turn',
    state: 'succeeded',
  });
  expect(await daemon.get(`/api/jobs/${job.job_id}`)).toMatchObject({
    result: { reply: 'started' },
    cost_usd: 0.004,
  });
});

test.for(['job', 'child'])(
  'no follow-up turn starts after a kill of the %s, and the receipt has a reason',
  async (target) => {
    const { daemon, job, listRequests } = await startWithDetachedChild();
    const [child] = await daemon.listRows();

    await daemon.post(`/api/runtime/tasks/${target === 'job' ? job.work_id : child.id}/kill`);

    expect(await daemon.listRows()).toEqual([]);
    expect((await daemon.get('/api/deliveries')).deliveries).toMatchObject([
      { kind: 'result', state: 'undelivered', reason: expect.any(String) },
    ]);
    expect(listRequests('parent')).toHaveLength(2);
  },
);

test('a result that arrives during a pause starts its follow-up turn paused', async () => {
  const { daemon, server, finishChild, lastSaid } = await startWithDetachedChild();
  await waitUntil(() => server.open === 1);
  await daemon.post('/api/runtime/pause');

  finishChild();

  await daemon.waitForRow({ kind: 'turn', parked_on: 'paused' });
  await daemon.post('/api/runtime/resume');
  await expect.poll(lastSaid).toMatch(/forty-two$/);
});

test("a sub-agent's follow-up turn that fails is reported to its parent", async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      top: [createToolStep('sessions_spawn', { task: 'middle', agent: 'middle' }), { wait_seconds: 600 }],
      middle: [createToolStep('sessions_spawn', { task: 'leaf', agent: 'leaf' }), { fail: 'no luck' }],
      leaf: [{ wait_seconds: 0.3, say: 'late' }],
    }),
  );
  const { work_id } = await daemon.startRun('top');

  const listPreviews = async () =>
    (await daemon.get(`/api/deliveries?to=${work_id}`)).deliveries.map(({ preview }) => preview);
  await expect
    .poll(listPreviews)
    .toEqual([
      expect.stringMatching(/follow-up.*failed.*no luck/s),
      expect.stringMatching(/^Sub-agent.*failed.*no luck/s),
    ]);
});

test('the follow-up turn of a child that fails with a parked delivery can still be killed through the job', async () => {
  const failure = createLatch();
  const { daemon } = await startModelDaemon(
    ({ task, step }) =>
      task === 'child' ? failure.opened : ([requestSpawn('child'), { text: 'started' }][step] ?? HANG),
    {
      config: { limits: { steer_queue: 1 } },
    },
  );
  const { job_id } = await daemon.startTurn('parent');
  await daemon.waitForEnd(job_id);
  const child = await daemon.waitForRow({ step: 'thinking' });
  await steer(daemon, child.id, 'fits');
  const parked = steer(daemon, child.id, 'waits');
  await daemon.waitForRow({ parked_on: 'queue_full' });

  failure.open({ status: 400 });

  expect((await parked).body.outcome).toBe('channel_closed');
  const turn = await daemon.waitForRow({ kind: 'turn' });
  expect((await daemon.post(`/api/jobs/${job_id}/cancel`)).body.targets).toEqual([`${turn.id}:killed`]);
});
