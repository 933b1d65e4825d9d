import { expect, test } from 'vitest';
import { countRows, withDatabase } from '../recovery/fixtures.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { callJsonTool } from './fixtures.ts';

const getContents = ({ memories }) => memories.map(({ content }) => content);

test('an agent finds what it has just stored, and can forget it', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig(
      {
        main: [
          createToolStep('memory_store', { content: '{{message}}', category: ' Ops ' }),
          createToolStep('memory_search', { query: 'who is on call?' }),
          { say: '{{result.memories.0.category}}: {{result.memories.0.content}}' },
        ],
        deleter: [
          createToolStep('memory_store', { content: 'a temporary note' }),
          createToolStep('memory_forget', { id: '{{result.id}}' }),
          createToolStep('memory_search', { query: 'temporary' }),
          { say: '{{result}}' },
        ],
      },
      {},
    ),
  );
  const { body } = await daemon.post('/webhook', { message: 'The night shift is on call' });
  expect(body.response).toBe('ops: The night shift is on call');
  expect((await daemon.post('/webhook', { message: 'go', agent: 'deleter' })).body.response).toBe(
    '{"memories":[]}',
  );
  expect((await daemon.get('/api/memory')).memories).toMatchObject([
    { owner: null, agent: 'main', work_id: 'w1' },
  ]);
});

test('a crash neither loses nor duplicates an acknowledged memory', async () => {
  const steps = Array.from({ length: 40 }, (_, step) => ({
    wait_seconds: 0.01,
    ...createToolStep('memory_store', { content: `{{message}} step ${step}` }),
  }));
  const daemon = await startDaemon(createPlaybookConfig({ main: [...steps, { say: 'done' }] }));
  const runs = await Promise.all(['a', 'b', 'c', 'd'].map((task) => daemon.startRun(task)));
  await expect.poll(() => countRows(daemon, 'memories'), { interval: 5 }).toBeGreaterThan(10);
  await daemon.stop('SIGKILL');
  const results = withDatabase(daemon, (db) =>
    db.prepare("SELECT count(*) FROM events WHERE type = 'tool_result'").pluck().get(),
  );
  expect(countRows(daemon, 'memories')).toBe(results);

  await daemon.start();
  for (const { run_id } of runs) await daemon.waitForEnd(run_id);
  const stored = getContents({ memories: await daemon.listAllPages('/api/memory?limit=7', 'memories') });
  expect([stored.length, new Set(stored).size]).toEqual([160, 160]);
});

test('an edit updates the search index and the counts, and a delete removes the memory', async () => {
  const daemon = await startDaemon();
  const { id } = await callJsonTool(daemon, 'memory_store', { content: 'The office is in Oslo' });
  await callJsonTool(daemon, 'memory_store', { content: 'The office has a roof' });
  const edited = await daemon.request('PATCH', `/api/memory/${id}`, {
    content: 'The office is in Bergen',
    category: 'Places',
  });
  expect(edited.body).toMatchObject({
    category: 'places',
    agent: null,
    edited_at_unix_ms: expect.any(Number),
  });
  expect(getContents(await daemon.get('/api/memory/search?q=oslo'))).toEqual([]);
  expect(await daemon.listAllPages('/api/memory/search?q=office&limit=1', 'memories')).toHaveLength(2);
  expect((await daemon.get('/api/memory/search?q=office+bergen&category=PLACES')).memories).toMatchObject([
    {
      id,
      highlights: [
        [4, 10],
        [17, 23],
      ],
    },
  ]);
  expect(await daemon.get('/api/memory/counts?owner=')).toEqual({
    total: 2,
    categories: [
      { name: 'general', count: 1 },
      { name: 'places', count: 1 },
    ],
    owners: [{ name: '', count: 2 }],
  });
  expect(getContents(await daemon.get('/api/memory?owner=somebody'))).toEqual([]);

  expect((await daemon.request('DELETE', `/api/memory/${id}`)).body).toEqual({ forgotten: id });
  await daemon.crashAndRestart();
  expect(getContents(await daemon.get('/api/memory/search?q=office'))).toEqual(['The office has a roof']);
  expect((await daemon.get('/api/memory/counts')).categories).toEqual([{ name: 'general', count: 1 }]);
  for (const missingId of [id, 'first'])
    expect((await daemon.request('DELETE', `/api/memory/${missingId}`)).status).toBe(404);
});

test('a memory that exceeds a limit is rejected with that limit, and nothing changes', async () => {
  const daemon = await startDaemon();
  const store = (args) => callJsonTool(daemon, 'memory_store', args);
  const { id } = await store({ content: 'x'.repeat(8000) });
  expect((await store({ content: 'x'.repeat(8001) })).error).toContain('at most 8000 characters');
  expect((await store({ content: ' \n' })).error).toContain('cannot be empty');
  expect((await store({ content: 'x', category: 'c'.repeat(65) })).error).toContain('at most 64');
  for (const body of [{ content: '' }, { owner: 'other' }]) {
    expect((await daemon.request('PATCH', `/api/memory/${id}`, body)).status).toBe(400);
  }
  withDatabase(daemon, (db) => db.exec('UPDATE memory_counts SET count = 250000'));
  expect((await store({ content: 'x' })).error).toContain('can keep 250000 memories');
  expect(getContents(await daemon.get('/api/memory'))).toEqual(['x'.repeat(8000)]);
});

test('a search result is valid JSON even when escaping makes it six times as long', async () => {
  const steps = [
    createToolStep('memory_search', { query: 'log' }),
    { say: '{{result.memories.0.category}}' },
  ];
  const daemon = await startDaemon(createPlaybookConfig({ main: steps }));
  for (const category of ['old', 'new'])
    await callJsonTool(daemon, 'memory_store', { content: `log ${'\x1b'.repeat(5000)}`, category });
  expect((await daemon.post('/webhook', { message: 'go' })).body.response).toBe('new');
});
