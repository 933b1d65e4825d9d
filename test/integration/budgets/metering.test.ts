import { describe, expect, test } from 'vitest';
import { createProse, MODES, runToEnd, useModes } from '../../support/modes.ts';
import { requestShell, startModelDaemon } from '../../support/model-daemon.ts';

const startInMode = useModes();
const model = { usd_per_mtok_in: 3, usd_per_mtok_out: 15, max_output_tokens: 100_000 };
const getCost = ({ input, output, hidden = 0 }) => (input * 3 + (output + hidden) * 15) / 1e6;
const getCharges = async (daemon, id) =>
  (await daemon.listEvents(id, 'usage_delta')).map(({ payload }) => payload);
const createStepReply = ({ step }) => requestShell(`echo ${step}`);

describe.each(MODES)('in %s mode', (mode) => {
  test('reasoning that is billed outside completion_tokens and the output limit stays within the budget', async () => {
    const usage = { input: 500, output: 26, hidden: 4000 };
    const { daemon, server } = await startInMode(
      mode,
      (request) => ({ ...createStepReply(request), usage }),
      {
        model: { ...model, max_output_tokens: 1000 },
      },
    );

    const run = await runToEnd(daemon, 'task', { budget_usd: 0.25 });

    const bill = server.requests.length * getCost(usage);
    expect(run.exit_class).toBe('budget_exhausted');
    expect(run.cost_usd).toBeCloseTo(bill);
    expect(bill).toBeGreaterThan(0.15);
    expect(bill).toBeLessThanOrEqual(0.25);
  });

  test('streamed arguments and reasoning are charged when a steer, a kill or a lost connection ends the call', async () => {
    const streamed = createProse(120_000);
    const outputs = {
      arguments: { calls: [{ name: 'write_file', args: `{"path": "a", "content": "${streamed}` }] },
      reasoning: { reasoning: streamed, text: 'So' },
    };
    const seen = new Set();
    const { daemon } = await startInMode(
      mode,
      ({ task }) => {
        const [kind, ending] = task.split(' ');
        if (seen.has(task)) return { text: 'done' };
        seen.add(task);
        return {
          ...outputs[kind],
          ...{ lost: { destroy: true }, unreported: { usage: null } }[ending],
          hang: /steer|kill/.test(ending),
        };
      },
      { model },
    );

    for (const kind of Object.keys(outputs)) {
      for (const ending of ['steer', 'kill', 'lost', 'unreported']) {
        const { run_id } = await daemon.startRun(`${kind} ${ending}`);
        if (ending === 'steer' || ending === 'kill') {
          // The stream has been read once the run's activity stops advancing.
          let activeAt;
          const isIdle = async () =>
            activeAt === (activeAt = (await daemon.get(`/api/runs/${run_id}`)).active_at_unix_ms);
          await expect.poll(() => seen.has(`${kind} ${ending}`)).toBe(true);
          await expect.poll(isIdle, { interval: 1000 }).toBe(true);
          await daemon.post(
            `/api/runtime/tasks/${run_id}/${ending === 'kill' ? 'kill' : 'message'}`,
            ending === 'kill' ? {} : { message: 'stop' },
          );
        }
        await daemon.waitForEnd(run_id);
        const [first] = await getCharges(daemon, run_id);
        expect(first, `${kind} ${ending}`).toMatchObject({ estimated: true });
        expect(first.outputTokens, `${kind} ${ending}`).toBeGreaterThanOrEqual(streamed.length / 4);
      }
    }
  });
});

test('a reservation includes the overrun of an earlier call, also across a restart', async () => {
  const usage = { input: 500, output: 26, hidden: 10_000 };
  const { daemon, server } = await startModelDaemon(() => ({ text: 'ok', usage }), {
    model: { ...model, max_output_tokens: 1000 },
  });
  expect(await runToEnd(daemon, 'first', { budget_usd: 0.1 })).toMatchObject({ state: 'succeeded' });
  await daemon.crashAndRestart();

  expect(await runToEnd(daemon, 'second', { budget_usd: 0.1 })).toMatchObject({
    exit_class: 'budget_exhausted',
  });
  expect(server.requests).toHaveLength(1);
});

test('a small budget lowers the output limit of a call, down to a minimum', async () => {
  const { daemon, server } = await startModelDaemon(() => ({ text: 'ok' }), { model, agent: { tools: [] } });

  for (const budget_usd of [10, 0.25, 0.02])
    expect(await runToEnd(daemon, 'task', { budget_usd })).toMatchObject({ result: 'ok' });
  expect(await runToEnd(daemon, 'task', { budget_usd: 0.01 })).toMatchObject({
    exit_class: 'budget_exhausted',
  });

  const [full, lowered, lowest] = server.requests.map(({ maxOutputTokens }) => maxOutputTokens);
  expect(full).toBe(100_000);
  expect(lowered).toBeGreaterThan(8000);
  expect(getCost({ input: 0, output: lowered })).toBeLessThan(0.25);
  expect(lowest).toBeGreaterThanOrEqual(1024);
});

test('the output limit is lowered so that prompt and output fit the context window', async () => {
  const { daemon, server } = await startModelDaemon(
    (request) =>
      request.step === 0
        ? { ...createStepReply(request), usage: { input: 44_000, output: 10 } }
        : { text: 'ok' },
    { model: { context_window: 64_000, max_output_tokens: 32_000 } },
  );
  await runToEnd(daemon, 'task');
  expect(server.requests[0].maxOutputTokens).toBe(32_000);
  expect(server.requests[1].maxOutputTokens).toBeLessThan(20_000);
});

test('a budget holds the whole reservation of a call whose usage was never reported', async () => {
  const { daemon, server } = await startModelDaemon(
    () => ({ text: 'So', destroy: true, headers: { 'retry-after': '0' } }),
    {
      model: { ...model, max_output_tokens: 1000 },
      agent: { tools: [] },
    },
  );

  const run = await runToEnd(daemon, 'task', { budget_usd: 0.04 });

  expect(run).toMatchObject({
    exit_class: 'budget_exhausted',
    error: expect.stringContaining('never reported'),
  });
  expect(server.requests).toHaveLength(2);
});

test('a restarted run reserves by the last token count, not by the bytes of its transcript', async () => {
  let hasRestarted = false;
  const { daemon } = await startModelDaemon(
    (request) => {
      const usage = { input: 125_000, output: 20 };
      return request.step === 0
        ? { ...createStepReply(request), usage }
        : { text: 'done', usage, hang: !hasRestarted };
    },
    { model: { ...model, max_output_tokens: 8192 } },
  );
  const { run_id } = await daemon.startRun(createProse(500_000), { budget_usd: 2 });
  await daemon.waitForRow({ steps: 1, step: 'thinking' });

  hasRestarted = true;
  await daemon.crashAndRestart();

  expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: 'done' });
});

test.for([
  { input: 2 ** 64, output: 10 },
  { input: 10, output: 2 ** 64 },
  { input: 10, output: 1e9 },
])('usage of %j is bounded by what the request allows', async (usage) => {
  const { daemon } = await startModelDaemon(() => ({ text: 'ok', usage }), {
    model: { ...model, max_output_tokens: 1000 },
  });

  for (let job = 0; job < 2; job++) {
    const run = await runToEnd(daemon, 'task');
    expect(run.result).toBe('ok');
    expect(run.cost_usd).toBeLessThan(0.05);
    expect(await getCharges(daemon, run.id)).toMatchObject([{ estimated: true }]);
  }
});

test("a provider's reported cost counts towards a budget, even for a model that is priced at 0", async () => {
  const { daemon } = await startModelDaemon(
    ({ step }) => {
      const call = {
        index: 0,
        id: `call_${step}`,
        function: { name: 'shell', arguments: `{"command": "echo ${step}"}` },
      };
      const choices = [{ index: 0, delta: { tool_calls: [call] }, finish_reason: 'tool_calls' }];
      return { events: [{ choices, usage: { prompt_tokens: 50, completion_tokens: 9, cost: 0.3 } }] };
    },
    { model: { usd_per_mtok_in: 0, usd_per_mtok_out: 0 } },
  );
  expect(await runToEnd(daemon, 'task', { budget_usd: 1 })).toMatchObject({
    exit_class: 'budget_exhausted',
    cost_usd: 0.9,
  });
});
