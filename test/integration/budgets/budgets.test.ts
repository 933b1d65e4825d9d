import { expect, test } from 'vitest';
import { waitUntil } from '../../support/daemon.ts';
import {
  requestTool,
  createLatch,
  requestJoin,
  requestShell,
  requestSpawn,
  requestSpawnBatch,
  startModelDaemon,
} from '../../support/model-daemon.ts';

/** Input is free, and a call's output costs at most $0.30. */
const model = { usd_per_mtok_in: 0, usd_per_mtok_out: 300, max_output_tokens: 1000 };
const reportCost = (usd) => ({ usage: { input: 10, output: Math.round((usd / 300) * 1e6) } });
const createFanOutModel =
  (childUsd, onChild = async () => {}) =>
  async ({ task, step, last }) => {
    if (task === 'child') return { text: 'done', ...reportCost(childUsd), ...(await onChild()) };
    return {
      ...reportCost(0),
      ...(step === 0
        ? requestSpawnBatch(Array(10).fill('child'))
        : step === 1
          ? requestJoin(last)
          : { text: last.text }),
    };
  };

test('ten children at $0.30 a call stay within $1, and all of them end', async () => {
  const { daemon, listRequests } = await startModelDaemon(createFanOutModel(0.3), { model });
  const { body } = await daemon.post('/webhook', { message: 'parent', budget_usd: 1 });

  await expect.poll(() => daemon.listRows()).toEqual([]);
  expect(body.exit_class).toBe('budget_exhausted');
  expect(listRequests('child')).toHaveLength(3);
  expect((await daemon.get(`/api/jobs/${body.job_id}`)).cost_usd).toBeCloseTo(0.9);
  expect((await daemon.get('/api/diagnostics')).events.map(({ payload }) => payload.exitClass)).toEqual(
    Array(8).fill('budget_exhausted'),
  );
});

test('a call that fits once its siblings settle waits for them', async () => {
  const settle = createLatch();
  const { daemon, server } = await startModelDaemon(
    createFanOutModel(0.03, () => settle.opened),
    { model },
  );
  const job = daemon.post('/webhook', { message: 'parent', budget_usd: 1 });
  await waitUntil(
    async () =>
      server.open === 3 &&
      (await daemon.listRows()).filter(({ parked_on }) => parked_on === 'budget').length >= 7,
  );

  settle.open();

  const { body } = await job;
  expect(JSON.parse(body.response).completed).toHaveLength(10);
  expect((await daemon.get(`/api/jobs/${body.response_id}`)).cost_usd).toBeCloseTo(0.3);
});

test('with on_budget "park", a run parks on an exhausted budget until an operator tops it up', async () => {
  const { daemon } = await startModelDaemon(
    ({ step }) => ({ ...reportCost(0.3), ...(step === 0 ? requestShell('true') : { text: 'done' }) }),
    { model },
  );
  const { run_id } = await daemon.startRun('task', { budget_usd: 0.5, on_budget: 'park' });
  await daemon.waitForRow({ parked_on: 'budget', cost_usd: 0.3 });

  expect((await daemon.post(`/api/runtime/tasks/${run_id}/top-up`, { usd: 0.5 })).body.budget_usd).toBe(1);

  expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: 'done', cost_usd: 0.6 });
});

test("a child is limited by its own budget and by its parent's remaining budget", async () => {
  const { daemon, listRequests } = await startModelDaemon(
    ({ task, step, last }) => {
      if (task !== 'parent') return { ...reportCost(0.3), ...requestShell('true') };
      const tasks = [
        { task: 'small', budget_usd: 0.4 },
        { task: 'greedy', budget_usd: 100 },
      ];
      return {
        ...reportCost(0),
        ...(step === 0 ? requestSpawnBatch(tasks, { lanes: 1 }) : requestJoin(last)),
      };
    },
    { model },
  );

  await daemon.post('/webhook', { message: 'parent', budget_usd: 1.3 });

  expect([listRequests('small').length, listRequests('greedy').length]).toEqual([1, 3]);
});

test('the daily cap covers all work, and persists across a restart', async () => {
  const { daemon } = await startModelDaemon(() => ({ text: 'ok', ...reportCost(0.3) }), {
    model,
    config: { limits: { daily_budget_usd: 0.7 } },
  });
  const postWebhook = () => daemon.post('/webhook', { message: 'hi' });

  expect([(await postWebhook()).status, (await postWebhook()).status]).toEqual([200, 200]);
  await daemon.crashAndRestart();

  expect((await postWebhook()).body).toMatchObject({
    exit_class: 'budget_exhausted',
    error: expect.stringContaining('daily_budget_usd'),
  });
});

test('under an explicit budget an unpriced model is refused: as the agent, as a child and as a fallback', async () => {
  const { daemon, server } = await startModelDaemon(
    ({ task, step, last }) =>
      task === 'fail over'
        ? { status: 401 }
        : step === 0 && task === 'parent'
          ? requestSpawn('child', { model: 'local/mystery' })
          : { text: last.text },
    {
      model,
      agent: { fallback: ['local/mystery'] },
      config: { agents: { mystery: { model: 'local/mystery' } } },
    },
  );
  const postWebhook = async (message, fields) =>
    (await daemon.post('/webhook', { message, budget_usd: 5, ...fields })).body;

  expect((await postWebhook('hi', { agent: 'mystery' })).error).toContain(
    'price of local/mystery is unknown',
  );
  expect((await postWebhook('parent')).response).toContain('price of local/mystery is unknown');
  expect((await postWebhook('fail over')).error).toContain('price of local/mystery is unknown');
  expect(server.requests.filter(({ model }) => model === 'mystery')).toEqual([]);

  const { response_id } = await postWebhook('hi', { agent: 'mystery', budget_usd: undefined });
  expect((await daemon.get(`/api/jobs/${response_id}`)).cost_usd).toBeNull();
});

test.for(['openai', 'anthropic'])(
  'cached tokens count towards context and are charged at the cached price (%s)',
  async (protocol) => {
    const { daemon } = await startModelDaemon(
      () => ({ text: 'ok', usage: { input: 1000, cacheRead: 49_000, output: 0 } }),
      {
        protocol,
        model: {
          context_window: 100_000,
          usd_per_mtok_in: 10,
          usd_per_mtok_cache_read: 1,
          usd_per_mtok_out: 10,
        },
      },
    );
    const { run_id } = await daemon.startRun('task');

    expect(await daemon.waitForEnd(run_id)).toMatchObject({ context_pct: 50, cost_usd: 0.059 });
    expect(await daemon.listEvents(run_id, 'context_usage')).toMatchObject([
      { payload: { tokens: 50_000, window: 100_000, pct: 50 } },
    ]);
  },
);

const reportContextPct = (pct) => ({ usage: { input: pct * 1000, output: 0 } });
const windowedModel = { context_window: 100_000 };
const isSummaryRequest = ({ tools }) => tools.length === 0;

test.for(['openai', 'anthropic'])(
  'a full conversation is compacted, and no call loses its result, also across a restart (%s)',
  async (protocol) => {
    let steps = 0;
    const { daemon, server } = await startModelDaemon(
      (request) => {
        if (isSummaryRequest(request)) return { text: 'THE SUMMARY' };
        const parallel = {
          calls: [...requestShell('echo a').calls, ...requestTool('read_file', { path: 'missing' }).calls],
        };
        return ++steps < 3
          ? { ...parallel, ...reportContextPct(steps * 40) }
          : { text: 'done', ...reportContextPct(10) };
      },
      { protocol, model: windowedModel },
    );
    const { session_id } = (await daemon.post('/api/sessions')).body;
    await daemon.post(`/api/sessions/${session_id}/message`, { message: 'the task' });
    const compacted = server.requests.at(-1).messages;
    await daemon.crashAndRestart();
    await daemon.post(`/api/sessions/${session_id}/message`, { message: 'more' });

    expect(server.requests.find(isSummaryRequest).messages[0].text).toContain('the task');
    expect(compacted.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'tool']);
    expect(compacted[0].text).toContain('THE SUMMARY');
    expect(server.requests.at(-1).messages.slice(0, 4)).toEqual(compacted);
    expect((await daemon.listEvents('w2')).filter(({ type }) => type.startsWith('compaction'))).toMatchObject(
      [
        { type: 'compaction_started', payload: { pct: 80 } },
        { type: 'compaction_finished', payload: { success: true } },
      ],
    );
  },
);

test.for([true, false])(
  'a run is asked to wrap up at 85 percent and stopped at 95 (compaction: %s)',
  async (compaction) => {
    const wrappingUp = createLatch();
    let steps = 0;
    const { daemon } = await startModelDaemon(
      async (request) => {
        if (isSummaryRequest(request)) return { text: 'A summary that frees nothing.' };
        if (!request.last.text.includes('nearly full'))
          return { ...requestShell('true'), ...reportContextPct(++steps > 2 ? 96 : 86) };
        await wrappingUp.opened;
        steps = Infinity;
        return { ...requestShell('true'), ...reportContextPct(96) };
      },
      { model: windowedModel, agent: { compaction } },
    );
    const { run_id } = await daemon.startRun('task');

    await daemon.waitForRow({ wrapping_up: true, context_pct: 86 });
    wrappingUp.open();

    expect(await daemon.waitForEnd(run_id)).toMatchObject({
      exit_class: 'context_overflow',
      context_pct: 96,
    });
    expect(await daemon.listEvents(run_id, 'wrap_up_requested')).toHaveLength(1);
  },
);

test('a prompt that the provider rejects as too long is compacted and resent', async () => {
  const { daemon } = await startModelDaemon((request) => {
    if (isSummaryRequest(request)) return { text: 'short' };
    if (request.task !== 'task') return { text: 'fits now' };
    return request.step < 2
      ? requestShell('true')
      : { status: 400, error: "This model's maximum context length is 8192 tokens." };
  });
  expect((await daemon.post('/webhook', { message: 'task' })).body.response).toBe('fits now');
});

test('a prompt larger than the configured window is still reserved in full', async () => {
  const { daemon, server } = await startModelDaemon(() => ({ text: 'ok' }), {
    model: { context_window: 4000, max_output_tokens: 10, usd_per_mtok_in: 3, usd_per_mtok_out: 3 },
  });
  const { body } = await daemon.post('/webhook', { message: 'word '.repeat(24_000), budget_usd: 0.03 });

  expect(body.exit_class).toBe('budget_exhausted');
  expect(server.requests).toEqual([]);
});

test('a session remains usable after oversized tool results or an oversized message', async () => {
  const { daemon } = await startModelDaemon(
    (request) => {
      if (JSON.stringify(request.messages).length > 100_000)
        return { status: 400, error: "This model's maximum context length is 32000 tokens." };
      if (isSummaryRequest(request)) return { text: 'short' };
      return request.last.text === 'count'
        ? { calls: Array(4).fill(requestShell('seq 1 20000').calls[0]) }
        : { text: 'fine' };
    },
    { model: { context_window: 32_000 } },
  );
  const { session_id } = (await daemon.post('/api/sessions')).body;
  const sendMessage = async (message) =>
    (await daemon.post(`/api/sessions/${session_id}/message`, { message })).body;

  expect((await sendMessage('count')).reply).toBe('fine');
  expect((await sendMessage('x'.repeat(200_000))).exit_class).toBe('context_overflow');
  expect((await sendMessage('hi')).reply).toBe('fine');
});
