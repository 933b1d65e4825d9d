import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openTroupe } from '../../../dist/runtime/index.js';
import {
  createPlaybookConfig,
  createTempDirectory,
  createToolStep,
  runTroupe,
  startDaemon,
  TOKEN,
  waitUntil,
} from '../../support/daemon.ts';
import { issueToken } from '../access/fixtures.ts';
import app from './api-app.js';

const WAIT = { headers: { prefer: 'wait=40' } };
const ORDER = { workflow: 'order', input: { item: 'lamp' } };

function startAppDaemon() {
  const config = createPlaybookConfig({
    parrot: [{ say: '{{message}}' }],
    slow: [{ wait_seconds: 600 }],
    buyer: [createToolStep('workflow_order', { item: 'desk' }), { say: 'Ordered.' }],
  });
  config.agents.buyer.tools = ['workflow_order'];
  return startDaemon({ ...config, app: join(import.meta.dirname, 'api-app.js') });
}

const startOrder = async (daemon, fields, credentials) =>
  (await daemon.post('/api/runs', { ...ORDER, ...fields }, credentials)).body;

const sendEvent = (daemon, { run_id }, event, options) =>
  daemon.post(`/api/runs/${run_id}/events`, event, options);

test('a run is started, driven by events, listed and read back', async () => {
  const daemon = await startAppDaemon();
  const [run, unpaid] = [await startOrder(daemon), await startOrder(daemon, { key: 'second' })];
  expect((await sendEvent(daemon, run, { type: 'ship' })).body.outcome).toBe('ignored');
  await sendEvent(daemon, run, { type: 'deposit', amount: 30 });
  expect((await sendEvent(daemon, run, { type: 'pay' })).body).toEqual({
    outcome: 'processed',
    snapshot: { value: { open: 'paid' }, context: { item: 'lamp', paid: 30 } },
  });
  const { snapshot } = await daemon.get(`/api/runs/${run.run_id}`);
  expect(snapshot).toMatchObject({ states: ['open.paid'], accepts: ['deposit', 'ship'] });
  expect(snapshot.timers[0].due_at_unix_ms).toBeGreaterThan(Date.now() + 86_000_000);

  const order = (await daemon.get('/api/workflows')).workflows.find(({ name }) => name === 'order');
  expect(order).toMatchObject({ live_runs: 2, input_schema: { required: ['item'] } });
  expect(order.runs_by_state).toEqual({ open: 2, 'open.paid': 1, 'open.unpaid': 1 });
  expect(order.events.find(({ type }) => type === 'deposit').schema.required).toEqual(['amount']);

  await sendEvent(daemon, run, { type: 'ship' });
  expect(await daemon.get(`/api/runs/${run.run_id}`)).toMatchObject({
    state: 'succeeded',
    output: { item: 'lamp', paid: 30 },
    snapshot: { value: 'shipped', accepts: [], timers: [] },
  });
  const transitions = await daemon.listAllPages(`/api/runs/${run.run_id}/transitions?limit=2`, 'transitions');
  expect(transitions.slice(-3).map(({ event, states }) => [event, ...states])).toEqual([
    ['deposit', 'open.unpaid'],
    ['pay', 'open.paid'],
    ['ship', 'shipped'],
  ]);
  const listIds = async (query) =>
    (await daemon.listAllPages(`/api/workflows/order/runs?limit=1&${query}`, 'runs')).map(({ id }) => id);
  expect(await listIds('')).toEqual([unpaid.work_id, run.work_id]);
  for (const query of ['live=true', 'state=open', 'state=open.unpaid', 'key=second'])
    expect(await listIds(query), query).toEqual([unpaid.work_id]);
  expect(await listIds('state=open.paid')).toEqual([]);

  const agent = await daemon.startRun('wait', { agent: 'slow' });
  const unpaidEvents = `/api/runs/${unpaid.run_id}/events`;
  for (const [path, body, status, cause] of [
    ['/api/runs', {}, 400, 'one of task and workflow'],
    ['/api/runs', { ...ORDER, task: 'x' }, 400, 'one of task and workflow'],
    ['/api/runs', { ...ORDER, agent: 'slow' }, 400, '"agent"'],
    ['/api/runs', { task: 'x', key: 'k' }, 400, '"key"'],
    ['/api/runs', { workflow: 'orders' }, 400, 'orders'],
    ['/api/runs', { workflow: 'order', input: { item: 1 } }, 400, 'item'],
    [unpaidEvents, { amount: 1 }, 400, 'type'],
    [unpaidEvents, { type: 'deposit', amount: -1 }, 400, 'amount'],
    [unpaidEvents, { type: 'xstate.stop' }, 400, 'xstate.'],
    [`/api/runs/${run.run_id}/events`, { type: 'pay' }, 409, 'ended'],
    [`/api/runs/${agent.run_id}/events`, { type: 'pay' }, 409, 'not a workflow'],
  ]) {
    const reply = await daemon.post(path, body);
    expect([reply.status, reply.body.error]).toEqual([status, expect.stringContaining(cause)]);
  }

  const ended = await daemon.post('/api/runs', { workflow: 'double', input: { number: 4 } }, WAIT);
  expect(ended).toMatchObject({ status: 200, body: { state: 'succeeded', output: { doubled: 8 } } });
  expect((await daemon.post('/api/runs', { task: 'Hi' }, WAIT)).body.result).toBe('Hi');
  expect((await daemon.post('/api/runs', ORDER, { headers: { prefer: 'wait=1' } })).status).toBe(202);
});

test('keys and idempotent events hold under concurrent requests and across a crash', async () => {
  const daemon = await startAppDaemon();
  const repeat = (send) => Promise.all(Array.from({ length: 20 }, send));
  const runs = await repeat(() => startOrder(daemon, { key: 'k' }));
  expect(new Set(runs.map(({ run_id }) => run_id)).size).toBe(1);
  const [run] = runs;
  const sendOnce = (key, event) => sendEvent(daemon, run, event, { headers: { 'x-idempotency-key': key } });
  const deposit = { type: 'deposit', amount: 5 };
  await repeat(() => sendOnce('deposit', deposit));
  await repeat(() => sendEvent(daemon, run, { type: 'deposit', amount: 1 }));
  await sendOnce('early', { type: 'ship' });
  await sendEvent(daemon, run, { type: 'pay' });

  await daemon.crashAndRestart();
  expect(await startOrder(daemon, { key: 'k' })).toEqual(run);
  expect((await sendOnce('deposit', deposit)).body.snapshot.context.paid).toBe(25);
  expect((await sendOnce('early', { type: 'ship' })).body.outcome).toBe('ignored');
  expect((await sendOnce('deposit', { ...deposit, amount: 6 })).status).toBe(409);
  await sendOnce('last', { type: 'ship' });
  expect((await sendOnce('last', { type: 'ship' })).body).toMatchObject({
    outcome: 'processed',
    snapshot: { value: 'shipped' },
  });
  expect(await startOrder(daemon, { key: 'k' })).not.toEqual(run);

  const cart = await startOrder(daemon, { key: 'cart', user: 'ada' });
  expect(await startOrder(daemon, { key: 'cart', user: 'ada' })).toEqual(cart);
  expect(await startOrder(daemon, { key: 'cart' })).toEqual(cart);
  expect((await daemon.post('/api/runs', { ...ORDER, key: 'cart', user: 'bob' })).status).toBe(409);
});

test('a client token reaches only its own runs, and only the workflows and agents that it names', async () => {
  const daemon = await startAppDaemon();
  const one = await issueToken(daemon, 'one', 'client', { workflows: ['order'] });
  const two = await issueToken(daemon, 'two', 'client', {
    agents: ['slow'],
    workflows: ['order', 'delegate', 'command'],
  });
  const agentsOnly = await issueToken(daemon, 'three', 'client', { agents: ['parrot'] });
  const unknown = await daemon.post('/api/tokens', { name: 'four', role: 'client', workflows: ['orders'] });
  expect(unknown.body.error).toContain('no workflow named "orders"');

  expect((await daemon.post('/api/runs', ORDER, agentsOnly)).status).toBe(403);
  expect((await daemon.get('/api/workflows', agentsOnly)).workflows).toEqual([]);
  expect((await daemon.post('/api/runs', { task: 'x' }, one)).status).toBe(403);
  const directCall = { name: 'workflow_order', arguments: ORDER.input };
  expect((await daemon.post('/mcp/v1/tools/call', directCall, agentsOnly)).status).toBe(403);

  const [first, second] = [
    await startOrder(daemon, { key: 'k' }, one),
    await startOrder(daemon, { key: 'k' }, two),
  ];
  expect(first.run_id).not.toBe(second.run_id);
  expect((await sendEvent(daemon, first, { type: 'pay' }, two)).status).toBe(404);
  expect((await daemon.request('GET', `/api/runs/${first.run_id}/transitions`, undefined, two)).status).toBe(
    404,
  );
  expect((await daemon.get('/api/workflows', one)).workflows).toMatchObject([
    { name: 'order', live_runs: 1 },
  ]);
  for (const query of ['', '?live=true', '?key=k'])
    expect((await daemon.get(`/api/workflows/order/runs${query}`, two)).runs).toMatchObject([
      { id: second.work_id },
    ]);

  const delegated = await daemon.post(
    '/api/runs',
    { workflow: 'delegate', input: { task: 'x' } },
    { ...two, ...WAIT },
  );
  expect(delegated.body.error).toContain('may not use the agent "parrot"');
  const marker = join(daemon.root, 'marker');
  await daemon.post('/api/runs', { workflow: 'command', input: { command: `touch ${marker}` } }, two);
  await waitUntil(async () => (await daemon.get('/api/approvals')).total === 1);
  expect(existsSync(marker)).toBe(false);
});

test("a schedule starts a workflow, and an agent's workflow tool reattaches after a crash", async () => {
  const daemon = await startAppDaemon();
  const schedule = { name: 'nightly', every_seconds: 86_400, workflow: 'double', input: { number: 21 } };
  expect((await daemon.post('/api/schedules', { ...schedule, input: {} })).body.error).toContain('number');
  expect((await daemon.post('/api/schedules', { ...schedule, workflow: 'triple' })).status).toBe(400);
  await daemon.post('/api/schedules', schedule);
  const { work_id } = (await daemon.post('/api/schedules/nightly/run')).body;
  await daemon.waitForEnd(work_id);
  expect((await daemon.get(`/api/jobs/${work_id}`)).result.output).toEqual({ doubled: 42 });
  expect((await daemon.get('/api/schedules/nightly')).last_run.status).toBe('succeeded');

  const buyer = await daemon.startRun('Buy a desk', { agent: 'buyer' });
  const order = await daemon.waitForRow({ actor_kind: 'workflow' });
  await sendEvent(daemon, order, { type: 'pay' });
  await daemon.crashAndRestart();
  await sendEvent(daemon, order, { type: 'ship' });
  expect((await daemon.waitForEnd(buyer.work_id)).result).toBe('Ordered.');
  const [{ payload }] = await daemon.listEvents(buyer.work_id, 'tool_result');
  expect(JSON.parse(payload.summary)).toEqual({ item: 'desk', paid: 0 });
  expect((await daemon.get('/api/workflows/order/runs')).runs).toHaveLength(1);

  const killed = await daemon.startRun('Buy a desk', { agent: 'buyer' });
  const { id } = await daemon.waitForRow({ actor_kind: 'workflow' });
  await daemon.post(`/api/runtime/tasks/${killed.work_id}/kill`);
  expect((await daemon.get(`/api/runs/${id}`)).state).toBe('cancelled');
});

test('the command line starts, drives, lists and inspects a run', async () => {
  const daemon = await startAppDaemon();
  const runCli = (...args) => daemon.runCli('workflows', ...args);
  expect(JSON.parse((await runCli('start', 'double', '--input', '{"number": 2}')).stdout)).toEqual({
    doubled: 4,
  });
  const env = { TROUPE_URL: daemon.url, TROUPE_TOKEN: TOKEN };
  const piped = await runTroupe(
    ['workflows', 'start', 'double', '--input', '-'],
    env,
    '\uFEFF{"number": 3}\r\n',
  );
  expect(JSON.parse(piped.stdout)).toEqual({ doubled: 6 });
  const id = (await runCli('start', 'order', '-d', '--input', '{"item": "lamp"}')).stdout.trim();
  expect(await runCli('send', id, 'ship')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('Ignored'),
  });
  expect((await runCli('send', id, '{"type": "pay"}')).stdout).toContain('{"open":"paid"}');
  expect((await runCli()).stdout).toMatch(/order +\S+ +1 +open\.paid 1/);
  expect((await runCli('runs', 'order', '--live')).stdout).toContain('open.paid');
  expect((await daemon.runCli('inspect', id)).stdout).toMatch(
    /"item": "lamp".*deposit, ship.*pay +→ open\.paid/s,
  );
  expect((await daemon.runCli('logs', id)).stdout).toMatch(/workflow_transition +pay -> {"open":"paid"}/);
});

test('the library starts a run and sends it events', async () => {
  const troupe = await openTroupe({ dataDir: join(createTempDirectory(), 'data'), app });
  onTestFinished(() => troupe.close());
  const { id } = await troupe.run({ ...ORDER, input: { item: 'lamp' } });
  const deposit = () => troupe.send(id, { type: 'deposit', amount: 3 }, { idempotencyKey: 'once' });
  await Promise.all([deposit(), deposit()]);
  await expect(troupe.send(id, { type: 'deposit' })).rejects.toThrow('amount');
  for (const type of ['pay', 'ship']) await troupe.send(id, { type });
  expect(await troupe.wait(id)).toMatchObject({ output: { paid: 3 }, snapshot: { value: 'shipped' } });
});
