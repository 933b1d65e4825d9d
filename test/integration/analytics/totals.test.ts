import { expect, onTestFinished, test } from 'vitest';
import { requireSubstring, MAIN_AGENT_PATH, PROMPTS, startEvolutionRig } from '../evolution/fixtures.ts';
import { countRows, createModelConfig } from '../recovery/fixtures.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { startModelServer } from '../../support/model-server.ts';

const sum = (items, getValue) => items.reduce((total, item) => total + getValue(item), 0);
const listRunIds = async (daemon, query) =>
  (await daemon.listAllPages(`/api/analytics/runs?${query}`, 'runs')).map(({ work_id }) => work_id);

test('the totals equal the sum of the usage events, through retries, kills and a restart', async () => {
  const requestCounts = new Map();
  const usage = { input: 1234, output: 56, cacheRead: 700 };
  const server = await startModelServer({
    protocol: 'openai',
    reply({ messages: [{ text: task }] }) {
      const attempt = requestCounts.set(task, (requestCounts.get(task) ?? 0) + 1).get(task);
      if (task === 'refused') return { status: 401 };
      if (task === 'flaky' && attempt === 1) return { text: 'half an answer', cut: true };
      if (task === 'killed' || (task === 'crashed' && attempt === 1)) return { text: 'thinking', hang: true };
      if (task === 'tools' && attempt === 1) {
        return {
          usage,
          calls: [
            { name: 'read_file', args: { path: 'absent' } },
            { name: 'invented' },
            { name: 'memory_search', args: { query: 'x' } },
          ],
        };
      }
      return { text: 'done', usage };
    },
  });
  onTestFinished(() => server.close());
  const config = createModelConfig(server);
  const daemon = await startDaemon({
    ...config,
    agents: { ...config.agents, other: { model: 'local/mystery' } },
  });

  const ids = {};
  for (const task of ['plain', 'flaky', 'tools', 'refused', 'unpriced']) {
    ids[task] = (await daemon.startRun(task, task === 'unpriced' ? { agent: 'other' } : {})).work_id;
    await daemon.waitForEnd(ids[task]);
  }
  for (const task of ['killed', 'crashed']) ids[task] = (await daemon.startRun(task)).work_id;
  await expect.poll(() => requestCounts.has('killed') && requestCounts.has('crashed')).toBe(true);
  await daemon.post(`/api/runtime/tasks/${ids.killed}/kill`);
  await daemon.crashAndRestart();
  await daemon.waitForEnd(ids.crashed);

  const events = await Promise.all(Object.values(ids).map((id) => daemon.listEvents(id, 'usage_delta')));
  const deltas = events.flat().map(({ payload }) => payload);
  const estimates = deltas.filter(({ estimated }) => estimated);
  expect(estimates).toHaveLength(3);
  const expected = {
    model_calls: deltas.length,
    input_tokens: sum(deltas, (delta) => delta.inputTokens),
    output_tokens: sum(deltas, (delta) => delta.outputTokens),
    cache_read_tokens: sum(deltas, (delta) => delta.cacheReadTokens),
    cache_write_tokens: sum(deltas, (delta) => delta.cacheWriteTokens),
    cost_usd: expect.closeTo(
      sum(deltas, (delta) => delta.costUsd ?? 0),
      8,
    ),
    estimated_usd: expect.closeTo(
      sum(estimates, (delta) => delta.costUsd),
      8,
    ),
    ...{ estimated_calls: 3, unpriced_calls: 1, retries: 1, tool_calls: 3, tool_errors: 2 },
    ...{ runs: 7, succeeded: 5, failed: 1, cancelled: 1, success_pct: expect.closeTo(83.33) },
  };
  for (const step of ['hour', 'day', 'week']) {
    const report = await daemon.get(`/api/analytics?step=${step}`);
    expect(report.totals).toMatchObject(expected);
    for (const part of ['periods', 'agents', 'models', 'versions']) {
      const total = (metric) => sum(report[part], (group) => group[metric]);
      expect([total('runs'), total('tokens')]).toEqual([7, report.totals.tokens]);
    }
    expect(report.models.find(({ model }) => model === 'local/mystery').cost_usd).toBeNull();
  }

  const getRunIds = (...tasks) => tasks.map((task) => ids[task]);
  expect(await listRunIds(daemon, 'limit=2')).toEqual(Object.values(ids).reverse());
  expect(await listRunIds(daemon, 'having=failed')).toEqual(getRunIds('refused'));
  expect(await listRunIds(daemon, 'having=retried')).toEqual(getRunIds('flaky'));
  expect(await listRunIds(daemon, 'having=estimated')).toEqual(getRunIds('crashed', 'killed', 'flaky'));
  expect(await listRunIds(daemon, 'model=local/mystery&having=unpriced')).toEqual(getRunIds('unpriced'));
  expect(await listRunIds(daemon, 'having=tool_error&tool=(no such tool)')).toEqual(getRunIds('tools'));
  expect(await listRunIds(daemon, 'having=tool_error&tool=memory_search')).toEqual([]);
  expect(await listRunIds(daemon, 'at=1000000000000')).toEqual([]);
  const costs = (
    await daemon.listAllPages('/api/analytics/runs?having=called_model&order=cost&limit=2', 'runs')
  ).map((run) => run.cost_usd ?? 0);
  expect(costs).toEqual(costs.toSorted((a, b) => b - a));
  expect(sum(costs, Number)).toEqual(expected.cost_usd);
});

test('each prompt version has its own metrics, which survive archiving', async () => {
  const steps = { main: [createToolStep('read_file', { path: 'absent' }), { say: 'done' }] };
  const daemon = await startDaemon(createPlaybookConfig(steps, { prompt: 'First.' }));
  await daemon.post('/webhook', { message: 'one' });
  await daemon.stop();
  await daemon.configure(createPlaybookConfig(steps, { prompt: 'Second.' })).start();
  for (const message of ['two', 'three']) await daemon.post('/webhook', { message });

  const path = `/api/analytics?at=${Date.now()}`;
  const before = await daemon.get(path);
  expect(before.versions.map(({ runs }) => runs)).toEqual([2, 1]);
  expect(await daemon.get(`/api/analytics/runs?version=${before.versions[1].version}`)).toMatchObject({
    runs: [{ work_id: 'w1', state: 'succeeded' }],
    archived: false,
  });

  await daemon.stop();
  await daemon
    .configure({ ...createPlaybookConfig(steps), retention: { max_age_days: 0.1 / 86_400 } })
    .start();
  await expect.poll(() => countRows(daemon, 'work')).toBe(0);
  expect(await daemon.get(path)).toEqual(before);
  expect(await daemon.get('/api/analytics/runs')).toEqual({ runs: [], archived: true });
  expect(countRows(daemon, 'analytics_shares')).toBe(0);
});

test('an invalid time window is rejected with the cause', async () => {
  const daemon = await startDaemon();
  for (const [query, cause] of [
    ['periods=401', 'At most 400'],
    ['step=month', 'step'],
    ['at=noon', 'at'],
  ]) {
    const { status, body } = await daemon.request('GET', `/api/analytics?${query}`);
    expect([status, body.error]).toEqual([400, expect.stringContaining(cause)]);
  }
});

test('replays, drafts and probes count only towards cost and usage', async () => {
  const { daemon, postOk, saveCase, compare } = await startEvolutionRig();
  await saveCase('Price?', requireSubstring('euros'));
  const before = (await daemon.get('/api/analytics')).totals;

  const draft = await daemon.waitForEnd((await postOk(`${MAIN_AGENT_PATH}/drafts`)).work_id);
  const [{ baseline, candidate }] = (await compare(PROMPTS.better)).cases;
  const probe = await postOk('/api/providers/probe', { model: 'local/small' });
  const syntheticRunIds = [draft.id, baseline.run, candidate.run, probe.work_id];
  const deltas = (
    await Promise.all(syntheticRunIds.map((id) => daemon.listEvents(id, 'usage_delta')))
  ).flat();

  const { totals } = await daemon.get('/api/analytics');
  expect(totals).toMatchObject({
    ...{ runs: 1, succeeded: 1, tool_calls: 1, p50_ms: before.p50_ms, p99_ms: before.p99_ms },
    model_calls: before.model_calls + deltas.length,
    cost_usd: expect.closeTo(before.cost_usd + sum(deltas, ({ payload }) => payload.costUsd), 8),
  });
  expect(await listRunIds(daemon, 'having=ended')).toEqual(['w1']);
  expect(await listRunIds(daemon, 'having=called_model')).toEqual([...syntheticRunIds.toReversed(), 'w1']);
});
