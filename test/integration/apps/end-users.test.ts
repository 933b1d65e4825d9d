import { expect, test } from 'vitest';
import { startDaemon } from '../../support/daemon.ts';
import { createProject, inspectToolContext } from './fixtures.ts';

const request = { user: 'ada', metadata: { tenant: 7, roles: ['admin'] } };

test('tools receive the user and metadata of a run, a webhook, a session and their sub-agents', async () => {
  const daemon = await startDaemon({ app: createProject().appFile });

  const context = await inspectToolContext(daemon, request);
  expect(context).toMatchObject(request);
  const { body: job } = await daemon.post('/webhook', { message: 'Go', agent: 'inspector', ...request });
  expect(JSON.parse(job.response)).toEqual(context);
  const { run_id } = await daemon.startRun('Go', { agent: 'delegator', ...request });
  expect((await daemon.waitForEnd(run_id)).result).toContain('"user":"ada"');
  expect((await inspectToolContext(daemon, { user: 'Ada' })).workspace).not.toBe(context.workspace);

  const { session_id } = (await daemon.post('/api/sessions', { agent: 'inspector', user: 'ada' })).body;
  await daemon.crashAndRestart();
  const sendMessage = (fields) =>
    daemon.post(`/api/sessions/${session_id}/message`, { message: 'Go', ...fields });
  const { body: turn } = await sendMessage({ metadata: request.metadata });
  expect(JSON.parse(turn.reply)).toEqual({ ...context, pid: daemon.process.pid });
  expect((await sendMessage({ user: 'bob' })).status).toBe(409);
  expect(await daemon.get(`/api/runs/${run_id}`)).toMatchObject(request);

  for (const invalid of [
    { user: '' },
    { user: 'a\nb' },
    { metadata: [] },
    { metadata: { text: 'x'.repeat(20_000) } },
  ])
    expect((await daemon.post('/api/runs', { task: 'Go', ...invalid })).status).toBe(400);
});

test("each user of a token has their own memories, which only that token's client can manage", async () => {
  const daemon = await startDaemon({ app: createProject().appFile });
  const createToken = async (name) =>
    (await daemon.post('/api/tokens', { name, role: 'client', agents: ['rememberer', 'recaller'] })).body
      .token;
  const [shop, other] = [await createToken('shop'), await createToken('other')];
  const run = async (token, agent, message, user) =>
    JSON.parse((await daemon.post('/webhook', { agent, message, user }, { token })).body.response);
  const recall = async (token, user) =>
    (await run(token, 'recaller', 'Go', user)).memories.map(({ content }) => content);

  const { id } = await run(shop, 'rememberer', 'tea', 'ada');

  expect(await recall(shop, 'ada')).toEqual(['Likes tea']);
  expect([await recall(shop, 'bob'), await recall(shop), await recall(other, 'ada')]).toEqual([[], [], []]);
  const list = async (token) =>
    (await daemon.get('/api/memory?owner=token:shop/user:ada', { token })).memories;
  const forget = async (token) =>
    (await daemon.request('DELETE', `/api/memory/${id}`, undefined, { token })).status;
  expect([await list(other), await list(shop)]).toMatchObject([[], [{ id }]]);
  expect([await forget(other), await forget(shop)]).toEqual([404, 200]);
});
