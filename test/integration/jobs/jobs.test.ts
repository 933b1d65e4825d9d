import { createHmac } from 'node:crypto';
import { expect, test } from 'vitest';
import { createToolStep, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { createLatch, HANG, startModelDaemon } from '../../support/model-daemon.ts';

const waitForJob = (daemon, url) =>
  waitUntil(async () => {
    const job = await daemon.get(url);
    return job.status !== 'running' && job;
  });

test('a waiting caller gets the result, and the job is listed with it', async () => {
  const daemon = await startDaemon();
  const { status, body } = await daemon.post('/webhook', {
    message: 'hello',
    agent: 'echo',
    reply_target: 'ops',
  });

  expect(status).toBe(200);
  expect(body).toEqual({ response: 'hello', model: 'playbook/echo', response_id: expect.any(String) });
  expect(await daemon.get('/api/jobs')).toMatchObject({
    total: 1,
    jobs: [
      {
        job_id: body.response_id,
        kind: 'webhook',
        label: 'gateway:webhook:ops',
        work_id: 'w1',
        status: 'succeeded',
        http_status: 200,
        result: body,
      },
    ],
  });
});

test('a null field is treated as omitted', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [{ say: 'ok' }] }));
  const nulls = { agent: null, budget_usd: null, timeout_seconds: null, reply_target: null };

  expect((await daemon.post('/webhook', { message: 'hi', ...nulls })).body.response).toBe('ok');
  expect(
    (
      await daemon.post('/mcp/v1/tools/call', {
        name: 'shell',
        arguments: { command: 'true', background: null },
      })
    ).body.is_error,
  ).toBe(false);
  expect((await daemon.post('/webhook', { message: null })).status).toBe(400);
});

test('a job outlives the connection that started it', async () => {
  const reply = createLatch();
  const { daemon, server } = await startModelDaemon(() => reply.opened);
  const controller = new AbortController();
  const request = daemon.post('/webhook', { message: 'hi' }, { signal: controller.signal });
  await waitUntil(() => server.open === 1);

  controller.abort();
  await expect(request).rejects.toThrow();
  const [job] = (await daemon.get('/api/jobs')).jobs;
  expect(job.status).toBe('running');
  expect(await daemon.listRows()).toMatchObject([
    {
      id: job.work_id,
      kind: 'sub_agent',
      run_id: job.job_id,
      name: 'gateway:webhook:anonymous',
      steerable: false,
    },
  ]);
  reply.open({ text: 'still here' });

  expect(await waitForJob(daemon, `/api/jobs/${job.job_id}`)).toMatchObject({
    status: 'succeeded',
    result: { response: 'still here' },
  });
});

test('every form of async request returns 202 on every job route', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [{ say: 'ok' }] }));
  const { session_id } = (await daemon.post('/api/sessions')).body;
  const routes = [
    ['/webhook', { message: 'hi' }, 'webhook', { response: 'ok' }],
    [
      `/api/sessions/${session_id}/message`,
      { message: 'hi' },
      'session_message',
      { status: 'ok', reply: 'ok' },
    ],
    [
      '/mcp/v1/tools/call',
      { name: 'shell', arguments: { command: 'printf ok' } },
      'mcp_tool_call',
      { content: [{ type: 'text', text: 'ok' }], is_error: false, tool_name: 'shell' },
    ],
  ];
  const forms = [['?mode=async'], ['?mode=ASYNC'], ['', 'respond-async'], ['', 'wait=10, Respond-Async']];
  for (const [path, request, kind, result] of routes) {
    for (const [query, prefer] of forms) {
      const { status, body } = await daemon.post(path + query, request, { headers: prefer && { prefer } });
      const poll_url = `/api/jobs/${body.job_id}`;
      expect(status).toBe(202);
      expect(body).toEqual({
        status: 'accepted',
        job_id: body.job_id,
        work_id: body.work_id,
        kind,
        poll_url,
        cancel_url: `${poll_url}/cancel`,
      });
      expect(await waitForJob(daemon, poll_url)).toMatchObject({ status: 'succeeded', result });
    }
  }
});

test('a failure is a 500 and a cancellation a 503, to the caller and in the job', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: [{ wait_seconds: 600 }], broken: [{ fail: 'no luck' }] }),
  );
  const failed = await daemon.post('/webhook', { message: 'hi', agent: 'broken' });
  const waiting = daemon.post('/webhook', { message: 'hi' });
  const { id, run_id } = await daemon.waitForRow({ kind: 'sub_agent' });

  expect((await daemon.post(`/api/jobs/${run_id}/cancel`)).body).toEqual({
    job_id: run_id,
    work_id: id,
    targets: [`${id}:killed`],
  });
  expect(failed).toMatchObject({ status: 500, body: { error: expect.stringContaining('no luck') } });
  expect(await waiting).toMatchObject({
    status: 503,
    body: { status: 'cancelled', error: expect.any(String) },
  });
  expect((await daemon.get('/api/jobs')).jobs).toMatchObject([
    { status: 'cancelled', http_status: 503 },
    { status: 'failed', http_status: 500, error: failed.body.error },
  ]);
  expect((await daemon.post(`/api/jobs/${run_id}/cancel`)).body.targets).toEqual([]);
  expect((await daemon.post('/api/jobs/missing/cancel')).status).toBe(404);
});

test('cancelling a finished job kills the batch that it spawned', async () => {
  const launch = [
    createToolStep('sessions_spawn', { action: 'spawn_batch', agent: 'waiter', tasks: ['a', 'b'] }),
    { say: 'launched' },
  ];
  const daemon = await startDaemon(createPlaybookConfig({ launch, waiter: [{ wait_seconds: 600 }] }));
  const { response_id } = (await daemon.post('/webhook', { message: 'go' })).body;
  const members = await daemon.listRows();

  expect((await daemon.post(`/api/jobs/${response_id}/cancel`)).body.targets).toEqual(
    members.map(({ id }) => `${id}:killed`),
  );
  expect(members).toHaveLength(2);
  expect((await daemon.get(`/api/jobs/${response_id}`)).status).toBe('succeeded');
});

test("a tool's failure is returned as a result, and an invalid call is rejected", async () => {
  const daemon = await startDaemon();
  const callTool = (name, args) => daemon.post('/mcp/v1/tools/call', { name, arguments: args });

  expect(await callTool('shell', { command: 'echo oops; exit 3' })).toMatchObject({
    status: 200,
    body: { is_error: true, content: [{ text: 'oops\n[exit code 3]' }] },
  });
  expect(await callTool('teleport', {})).toMatchObject({
    status: 404,
    body: { error: expect.stringContaining('teleport') },
  });
  expect(await callTool('shell', { command: 7 })).toMatchObject({
    status: 400,
    body: { error: expect.stringContaining('command') },
  });
});

test('jobs are paged newest first, with a Link to the next page', async () => {
  const daemon = await startDaemon();
  for (let index = 0; index < 5; index++)
    await daemon.post('/webhook', { message: `${index}`, agent: 'echo' });

  const jobs = await daemon.listAllPages('/api/jobs?limit=2', 'jobs');

  expect(jobs.map(({ result }) => result.response)).toEqual(['4', '3', '2', '1', '0']);
  expect((await daemon.get('/api/jobs?limit=2')).total).toBe(5);
});

test('a repeated idempotency key returns the same job, and is rejected with a different body', async () => {
  const daemon = await startDaemon();
  const send = (message, key = 'k') =>
    daemon.post('/webhook', { message, agent: 'echo' }, { headers: { 'x-idempotency-key': key } });
  const [first, second] = await Promise.all([send('hi'), send('hi')]);

  expect(second.body).toEqual(first.body);
  expect((await send('hi')).body).toEqual(first.body);
  expect((await send('other')).status).toBe(409);
  expect((await send('hi', 'k'.repeat(257))).status).toBe(400);
  expect((await daemon.get('/api/jobs')).total).toBe(1);
});

test('with a webhook secret, only a correctly signed body is accepted', async () => {
  const daemon = await startDaemon({ webhook_secret_env: 'HOOK' }, { env: { HOOK: 's3cret' } });
  const body = '{ "message": "héllo", "agent": "echo" }';
  const signature = createHmac('sha256', 's3cret').update(body).digest('hex');
  const send = async (text, signed) =>
    (await daemon.post('/webhook', text, { headers: signed && { 'x-webhook-signature': signed } })).status;

  expect([await send(body, signature), await send(body, `sha256=${signature}`)]).toEqual([200, 200]);
  expect([await send(body), await send(`${body} `, signature)]).toEqual([401, 401]);
});

test('turns of a session run sequentially, each with the previous turns in its transcript', async () => {
  const first = createLatch();
  const { daemon, server } = await startModelDaemon(
    async ({ last }) => (last.text === 'one' && (await first.opened), { text: `re: ${last.text}` }),
  );
  const { status, body } = await daemon.post('/api/sessions');
  const say = async (message) =>
    (await daemon.post(`/api/sessions/${body.session_id}/message?mode=async`, { message })).body;
  const jobs = [await say('one'), await say('two'), await say('three')];

  await daemon.waitForRow({ id: jobs[0].work_id, state: 'running' });
  expect((await daemon.listRows()).map(({ state }) => state)).toEqual(['running', 'queued', 'queued']);
  first.open();
  await waitForJob(daemon, jobs[2].poll_url);

  const expectedTexts = ['one', 're: one', 'two', 're: two', 'three', 're: three'];
  expect(status).toBe(201);
  expect(server.requests.at(-1).messages.map(({ text }) => text)).toEqual(expectedTexts.slice(0, -1));
  expect(
    (await daemon.get(`/api/sessions/${body.session_id}/messages`)).map(({ content }) => content),
  ).toEqual(expectedTexts);
  expect(await daemon.get(`/api/sessions/${body.session_id}/messages?offset=1&limit=1`)).toMatchObject([
    { role: 'assistant', content: 're: one' },
  ]);
  expect(await daemon.get('/api/sessions')).toMatchObject([
    { session_id: body.session_id, status: 'idle', message_count: 6, last_message_preview: 're: three' },
  ]);
  expect((await daemon.post('/api/sessions/missing/message', { message: 'hi' })).status).toBe(404);
});

test('a message with interrupt ends the running turn first', async () => {
  const { daemon, server } = await startModelDaemon(({ last }) =>
    last.text === 'slow' ? HANG : { text: 'quick' },
  );
  const { session_id } = (await daemon.post('/api/sessions')).body;
  const slow = daemon.post(`/api/sessions/${session_id}/message`, { message: 'slow' });
  await waitUntil(() => server.open === 1);

  const quick = await daemon.post(`/api/sessions/${session_id}/message`, { message: 'now', interrupt: true });

  expect(quick.body.reply).toBe('quick');
  expect((await slow).body.status).toBe('cancelled');
});
