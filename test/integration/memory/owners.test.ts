import { expect, test } from 'vitest';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { callJsonTool } from './fixtures.ts';

/** Starts a daemon whose agent stores each message as a memory, and replies with a search for "pie". */
async function startWithTokens() {
  const main = [
    createToolStep('memory_store', { content: '{{message}}', category: 'private' }),
    createToolStep('memory_search', { query: 'pie' }),
    { say: '{{result}}' },
  ];
  const daemon = await startDaemon(createPlaybookConfig({ main }));
  const createToken = async (request) => ({ token: (await daemon.post('/api/tokens', request)).body.token });
  return {
    daemon,
    ada: await createToken({ name: 'ada', role: 'client', agents: ['main'] }),
    bob: await createToken({ name: 'bob', role: 'client', agents: ['main'] }),
    viewer: await createToken({ name: 'eve', role: 'viewer' }),
  };
}

test('the routes restrict a client to its own memories, and show all to a viewer', async () => {
  const { daemon, ada, bob, viewer } = await startWithTokens();
  await daemon.post('/webhook', { message: 'secret pie' }, ada);
  const [{ id }] = (await daemon.get('/api/memory', ada)).memories;

  for (const path of ['/api/memory?', '/api/memory/search?q=pie&', '/api/memory/counts?']) {
    const read = async (reader) => JSON.stringify(await daemon.get(`${path}owner=token:ada`, reader));
    expect(await read(bob)).not.toMatch(/ada|private/);
    expect(await read(viewer)).toContain('private');
  }
  const change = (method, caller) =>
    daemon.request(method, `/api/memory/${id}`, method === 'PATCH' ? { content: 'mine' } : {}, caller);
  for (const method of ['PATCH', 'DELETE']) {
    expect([(await change(method, bob)).status, (await change(method, viewer)).status]).toEqual([404, 403]);
  }
  expect((await change('PATCH', ada)).body).toMatchObject({ content: 'mine' });
});

test("an operator's turn in a client's conversation has the client's memories, not the operator's", async () => {
  const { daemon, ada } = await startWithTokens();
  await callJsonTool(daemon, 'memory_store', { content: 'secret pie' });
  const { session_id } = (await daemon.post('/api/sessions', {}, ada)).body;
  const { body } = await daemon.post(`/api/sessions/${session_id}/message`, { message: 'Ada likes pie' });
  expect(JSON.parse(body.reply).memories.map(({ content }) => content)).toEqual(['Ada likes pie']);
  expect((await daemon.get('/api/memory', ada)).memories).toMatchObject([{ content: 'Ada likes pie' }]);
});
