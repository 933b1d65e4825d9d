import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startDaemon as embedDaemon } from '../../../dist/http/daemon.js';
import { openTroupe } from '../../../dist/runtime/index.js';
import { routeTable } from '../access/fixtures.ts';
import { waitForGate, openGate, createRepository, runPlan } from '../plans/fixtures.ts';
import {
  beginDrain,
  Daemon,
  waitUntil,
  createPlaybookConfig,
  startDaemon,
  TOKEN,
} from '../../support/daemon.ts';
import { useNats } from '../../support/nats.ts';
import {
  ASYNC,
  waitForFirstLine,
  startManualModel,
  isRunning,
  readLines,
  shell,
  callSpawn,
  getTranscript,
} from './fixtures.ts';

const { startFleet } = useNats();
/** Longer than a test's timeout, so a test fails if a wait delays the exit. */
const limits = { shutdown_grace_seconds: 3600 };
const REPORT = { say: '{{result}}' };
const callShell = (command) => ({ calls: [{ name: 'shell', args: { command } }] });
const buildGatedCommand = (daemon) => `echo $$ >> started; ${waitForGate(daemon)}; echo finished`;

test.each(['task', 'process', 'remote'])(
  'in %s mode, a command and a model call in flight finish and are stored, and nothing new starts',
  async (mode) => {
    const model = await startManualModel({ mode });
    const daemon = await (mode === 'remote' ? startFleet : startDaemon)({ ...model.config, limits });
    const host = mode === 'remote' ? await daemon.addNode('a') : daemon;
    const [acting, thinking] = [await daemon.startRun('acting'), await daemon.startRun('thinking')];
    (await model.next('acting')).answer(callShell(buildGatedCommand(daemon)));
    await waitForFirstLine(host, 'started');
    const inFlight = await model.next('thinking');

    const { exited } = await beginDrain(daemon);
    expect((await daemon.post('/api/runs', { task: 'new' })).status).toBe(503);
    expect(await daemon.get('/health')).toEqual({ status: 'degraded' });
    openGate(daemon);
    await daemon.waitForRow({ id: acting.work_id, waits_for: 'the daemon to restart' });
    inFlight.answer({ ...callShell('echo ran >> later'), usage: { input: 1000, output: 100 } });
    expect(await exited).toBe(0);
    expect([model.held, readLines(host, 'later')]).toEqual([[], []]);

    await daemon.start();
    for (const [task, result] of [
      ['acting', 'finished\n'],
      ['thinking', ''],
    ]) {
      const { messages, answer } = await model.next(task);
      expect(messages.at(-1)).toMatchObject({ role: 'tool', text: expect.stringContaining(result) });
      answer({ text: 'done' });
    }
    await daemon.waitForEnd(thinking.run_id);
    const charges = (await daemon.listEvents(thinking.run_id, 'usage_delta')).map(({ payload }) => payload);
    expect(charges).toMatchObject([
      { estimated: false, costUsd: expect.closeTo(0.0045, 9) },
      { estimated: false },
    ]);
    expect([readLines(host, 'started').length, readLines(host, 'later')]).toEqual([1, ['ran']]);
  },
);

test('waiting work does not delay the exit, and a queued command runs after the restart', async () => {
  const daemon = new Daemon();
  const config = createPlaybookConfig({
    holder: [shell(buildGatedCommand(daemon)), REPORT],
    queued: [shell('echo ran >> later; echo ran'), REPORT],
    daemonises: [shell('sleep 600 >/dev/null 2>&1 &'), { say: 'left' }],
    asks: [shell('true')],
    sleeps: [{ wait_seconds: 600 }],
    joins: [
      callSpawn({ action: 'spawn_batch', tasks: ['a', 'b'], agent: 'sleeps', lanes: 1 }),
      callSpawn({ action: 'join', batch_id: '{{result.batch_id}}' }),
    ],
  });
  config.agents.asks.approval = 'ask';
  await daemon.configure({ ...config, limits: { ...limits, max_processes: 1 } }).start();
  await daemon.waitForEnd((await daemon.startRun('go', { agent: 'daemonises' })).run_id);
  for (const agent of ['asks', 'joins', 'holder']) await daemon.startRun('go', { agent });
  await waitForFirstLine(daemon, 'started');
  const { run_id } = await daemon.startRun('go', { agent: 'queued' });
  await daemon.waitForRow({ state: 'queued', waits_for: 'a free process slot (limits.max_processes)' });
  const { parent } = await daemon.waitForRow({ state: 'queued', agent: 'sleeps' });
  await daemon.waitForRow({ agent: 'sleeps', waits_for: `a free lane in batch ${parent}` });

  const { exited } = await beginDrain(daemon);
  openGate(daemon);
  expect([await exited, readLines(daemon, 'later')]).toEqual([0, []]);
  await daemon.start();
  expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: 'ran\n' });
  expect(readLines(daemon, 'later')).toEqual(['ran']);
});

test('a plan starts no step and a schedule does not fire during a drain, and both continue afterwards', async () => {
  const daemon = await startDaemon({ limits });
  const record = (name) => `echo ${name} >> '${join(daemon.workspace, 'log')}'`;
  const plan = await runPlan(daemon, {
    repo: createRepository(daemon, 'main'),
    verify: record('verify'),
    tasks: [
      { id: 'a', command: `${record('a')}; ${waitForGate(daemon)}` },
      { id: 'b', command: record('b'), depends_on: ['a'] },
    ],
  });
  await waitForFirstLine(daemon, 'log');
  const schedule = { name: 'tick', every_seconds: 1, command: 'true' };
  expect((await daemon.post('/api/schedules', schedule)).status).toBe(201);

  const { exited } = await beginDrain(daemon);
  const { jobs } = await daemon.get('/api/jobs');
  const afterNextDueTime = Date.now() + 1200;
  await waitUntil(() => Date.now() > afterNextDueTime);
  expect((await daemon.get('/api/jobs')).jobs).toHaveLength(jobs.length);
  openGate(daemon);
  expect([await exited, readLines(daemon, 'log')]).toEqual([0, ['a']]);
  await daemon.start();
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect(readLines(daemon, 'log')).toEqual(['a', 'verify', 'b', 'verify']);
});

test.each([
  ['the end of the grace period', 0.3, undefined],
  ['a second signal', 3600, 'SIGTERM'],
])('%s ends a command that is still running', async (_, shutdown_grace_seconds, secondSignal) => {
  const config = createPlaybookConfig({ main: [shell('echo $$ >> started; sleep 600'), REPORT] });
  const daemon = await startDaemon({ ...config, limits: { shutdown_grace_seconds } });
  const { run_id } = await daemon.startRun('go');
  const pid = await waitForFirstLine(daemon, 'started');
  const { exited } = await beginDrain(daemon);
  if (secondSignal) daemon.process.kill(secondSignal);
  expect([await exited, isRunning(pid)]).toEqual([0, false]);
  await daemon.start();
  expect((await daemon.waitForEnd(run_id)).result).toContain('outcome is unknown');
});

test("SIGINT to the daemon's process group does not kill workers or commands, and callers get their results", async () => {
  const model = await startManualModel({ mode: 'process' });
  const daemon = await startDaemon({ ...model.config, limits }, { launcher: ['setsid'] });
  const call = { name: 'shell', arguments: { command: buildGatedCommand(daemon) } };
  const replies = [daemon.post('/webhook', { message: 'hello' }), daemon.post('/mcp/v1/tools/call', call)];
  const inFlight = await model.next('hello');
  await waitForFirstLine(daemon, 'started');

  const exited = once(daemon.process, 'exit');
  process.kill(-daemon.process.pid, 'SIGINT');
  await waitUntil(() => daemon.output.includes('shutting down'));
  openGate(daemon);
  inFlight.answer({ text: 'done' });
  expect(await Promise.all(replies)).toMatchObject([
    { status: 200, body: { response: 'done' } },
    { status: 200, body: { content: [{ text: 'finished\n' }] } },
  ]);
  expect(await exited).toEqual([0, null]);
});

test('a node that is stopped lets its command finish, and its run continues on another', async () => {
  const model = await startManualModel({ mode: 'remote', restarts: 1 });
  const daemon = await startFleet(model.config);
  const node = await daemon.addNode('a', { config: { limits } });
  const { run_id } = await daemon.startRun('work');
  (await model.next('work')).answer(callShell(buildGatedCommand(daemon)));
  await waitForFirstLine(node, 'started');
  await daemon.addNode('b');

  const { exited } = await beginDrain(node);
  await daemon.node('a', 'draining');
  openGate(daemon);
  expect(await exited).toBe(0);
  const { messages, answer } = await model.next('work');
  expect(messages.at(-1).text).toBe('finished\n');
  answer({ text: 'done' });
  expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: 'done', node: 'b' });
  expect(model.server.requests).toHaveLength(2);
});

describe('a change during a shutdown', () => {
  test('is persisted if it arrives during the drain', async () => {
    const daemon = new Daemon();
    const config = createPlaybookConfig({
      asks: [shell('echo ran >> log'), REPORT],
      busy: [shell(buildGatedCommand(daemon))],
    });
    config.agents.asks.approval = 'ask';
    await daemon.configure({ ...config, limits }).start();
    const [approved, denied, paused, killed] = [
      await daemon.startRun('a'),
      await daemon.startRun('b'),
      await daemon.startRun('c'),
      await daemon.startRun('d'),
    ];
    await daemon.post('/webhook', { message: 'go', agent: 'busy' }, ASYNC);
    await waitForFirstLine(daemon, 'started');
    const decide = async ({ work_id }, decision) => {
      const { id } = await daemon.waitForRow({ parent: work_id, parked_on: 'approval' });
      return daemon.post(`/api/approvals/${id}`, { decision });
    };

    const { exited } = await beginDrain(daemon);
    expect([
      await decide(approved, 'approve'),
      await decide(denied, 'deny'),
      await daemon.post(`/api/runtime/tasks/${paused.work_id}/pause`),
      await daemon.post(`/api/runtime/tasks/${killed.work_id}/kill`),
    ]).toMatchObject(Array(4).fill({ status: 200 }));
    openGate(daemon);
    await exited;
    expect(existsSync(join(daemon.workspace, 'log'))).toBe(false);

    await daemon.start();
    await daemon.waitForEnd(approved.run_id);
    expect((await daemon.waitForEnd(denied.run_id)).result).toContain('denied');
    await daemon.waitForRow({ id: paused.work_id, pause_requested: true });
    expect(await daemon.waitForEnd(killed.run_id)).toMatchObject({ state: 'cancelled' });
    expect(readLines(daemon, 'log')).toEqual(['ran']);
  });

  test('gets 503 from every mutating route once the actors have stopped', async () => {
    const { dataDir, configFile } = new Daemon().configure({});
    const daemon = await embedDaemon({ dataDir, configFile, port: 0, token: TOKEN });
    onTestFinished(() => daemon.close());
    // This stops the runtime and leaves the server up, as it is for requests that were already connected.
    await daemon.runtime.close();

    const mutatingRoutes = routeTable.filter(({ method }) => method !== 'GET');
    expect(mutatingRoutes.length).toBeGreaterThan(50);
    for (const { key, method, path } of mutatingRoutes) {
      const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
      const response = await fetch(daemon.url + path.replace(':id', 'w1'), { method, headers, body: '{}' });
      expect([response.status, (await response.json()).error], key).toEqual([
        503,
        expect.stringContaining('shutting down'),
      ]);
    }
  });

  test('gets 503 if its body arrives after the actors have stopped', async () => {
    const config = createPlaybookConfig({ main: [shell('true')] }, {});
    const { dataDir, configFile } = new Daemon().configure(config);
    const daemon = await embedDaemon({ dataDir, configFile, port: 0, token: TOKEN });
    onTestFinished(() => daemon.close());
    const client = Object.assign(new Daemon(), { url: daemon.url });
    await client.startRun('go');
    const { id } = await client.waitForRow({ kind: 'tool_call', parked_on: 'approval' });
    const headers = {
      authorization: `Bearer ${TOKEN}`,
      'content-type': 'application/json',
      expect: '100-continue',
    };
    const approval = request(`${daemon.url}/api/approvals/${id}`, { method: 'POST', headers });
    await once(approval, 'continue');
    await daemon.runtime.close();
    const [response] = await once(approval.end('{"decision":"approve"}'), 'response');
    expect(response.statusCode).toBe(503);
  });
});

test("the library's close() waits for a command, and its methods reject afterwards", async () => {
  const daemon = new Daemon();
  const { dataDir, configFile } = daemon.configure(
    createPlaybookConfig({ main: [shell(buildGatedCommand(daemon)), REPORT] }),
  );
  const troupe = await openTroupe({ dataDir, configFile });
  onTestFinished(() => troupe.close({ force: true }));
  const { id } = await troupe.run({ task: 'go' });
  await waitForFirstLine(daemon, 'started');
  const closed = troupe.close();
  await expect(troupe.run({ task: 'new' })).rejects.toMatchObject({ kind: 'unavailable' });
  openGate(daemon);
  await closed;

  const attempts = [
    troupe.kill(id),
    troupe.steer(id, 'hi'),
    troupe.decide(id, { decision: 'deny' }),
    troupe.wait(id),
  ];
  expect(await Promise.allSettled(attempts)).toMatchObject(
    Array(4).fill({ reason: { kind: 'unavailable' } }),
  );
  await daemon.start();
  await daemon.waitForEnd(id);
  expect((await getTranscript(daemon, id)).at(-1).content).toBe('finished\n');
});
