import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join as joinPath } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { waitUntil } from '../../support/daemon.ts';
import { useNats } from '../../support/nats.ts';
import {
  createLatch,
  HANG,
  isRunning,
  requestJoin,
  requestShell,
  requestSpawnBatch,
  startModelDaemon,
} from '../../support/model-daemon.ts';
import { startCollector } from '../tracing/collector.ts';

const { startFleet } = useNats();
const startRemoteRig = (reply) => startModelDaemon(reply, { agent: { mode: 'remote' }, start: startFleet });

/** Short enough to wait for its expiry, and long enough to be renewed on a busy machine. */
const SHORT_LEASE = { lease: 3 };
/** Appends its pid to `starts`, and runs until it is released or its workspace is removed. */
const BLOCKING_COMMAND =
  'echo $$ >> starts; while [ -e starts -a ! -e released ]; do sleep 0.02; done; echo finished';
const runBlockingCommand = ({ step, last }) =>
  step === 0 ? requestShell(BLOCKING_COMMAND) : { text: last.text };

function readStartedPids({ workspace }) {
  const file = joinPath(workspace, 'starts');
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean).map(Number) : [];
}
const waitForPid = (node) => waitUntil(() => readStartedPids(node)[0]);
const releaseCommands = ({ workspace }) => writeFileSync(joinPath(workspace, 'released'), '');
const killRun = async (daemon, id) => [
  ...new Set((await daemon.post(`/api/runtime/tasks/${id}/kill`)).body.targets.map(({ outcome }) => outcome)),
];

test('one kill ends the commands and model calls of a tree that spans two nodes', async () => {
  const createTask = (task, name) => ({ task, labels: { name } });
  const { daemon, server } = await startRemoteRig(({ task, step, last }) => {
    if (task !== 'root') return task === 'think' ? HANG : requestShell(`trap '' TERM; ${BLOCKING_COMMAND}`);
    return step === 0
      ? requestSpawnBatch([createTask('work', 'a'), createTask('work', 'b'), createTask('think', 'b')])
      : requestJoin(last);
  });
  const nodes = await Promise.all(['a', 'b'].map((name) => daemon.addNode(name, { labels: { name } })));
  const { run_id } = await daemon.startRun('root');
  const pids = await Promise.all(nodes.map(waitForPid));
  await waitUntil(() => server.requests.length === 5 && server.open === 1);

  expect(await killRun(daemon, run_id)).toEqual(['killed']);

  expect(pids.map(isRunning)).toEqual([false, false]);
  await expect.poll(() => server.open).toBe(0);
  expect(await daemon.listRows()).toEqual([]);
});

test('when a node is killed, its runs fail or restart on another, and no command is repeated', async () => {
  const { daemon } = await startRemoteRig(runBlockingCommand);
  const a = await daemon.addNode('a', SHORT_LEASE);
  const [plain, optedIn] = [
    await daemon.startRun('plain'),
    await daemon.startRun('opted in', { restarts: 1 }),
  ];
  await waitUntil(() => readStartedPids(a).length === 2);
  const b = await daemon.addNode('b');

  await a.stop('SIGKILL');

  expect(await daemon.waitForEnd(plain.run_id)).toMatchObject({
    state: 'failed',
    exit_class: 'session_vanished',
    error: expect.stringContaining('node a'),
  });
  expect(await daemon.waitForEnd(optedIn.run_id)).toMatchObject({
    state: 'succeeded',
    attempt: 2,
    node: 'b',
    result: expect.stringMatching(/unknown.*not run again/),
  });
  expect(readStartedPids(b)).toEqual([]);
  await daemon.node('a', 'lost');

  expect(readStartedPids(a).map(isRunning)).toEqual([true, true]);
  await a.start();
  expect(readStartedPids(a).map(isRunning)).toEqual([false, false]);
  await daemon.node('a', 'ready');
});

test('a kill on a frozen node is only requested, and completes when the node resumes', async () => {
  const { daemon } = await startRemoteRig((request) =>
    request.task === 'think' ? HANG : runBlockingCommand(request),
  );
  const node = await daemon.addNode('a');
  const runs = [await daemon.startRun('work'), await daemon.startRun('think')];
  const pid = await waitForPid(node);
  await daemon.waitForRow({ id: runs[1].work_id, step: 'thinking' });
  node.freeze();

  const outcomes = await Promise.all(runs.map(({ run_id }) => killRun(daemon, run_id)));

  expect(outcomes).toEqual([['requested'], ['requested']]);
  expect(isRunning(pid)).toBe(true);
  node.unfreeze();
  for (const { run_id } of runs)
    expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'cancelled' });
  expect(isRunning(pid)).toBe(false);
});

test("a kill stays requested past the end of the node's lease and a daemon restart, until the node is back", async () => {
  const collector = await startCollector();
  const { daemon } = await startRemoteRig(runBlockingCommand);
  const node = await daemon.addNode('a', SHORT_LEASE);
  const { run_id } = await daemon.startRun('work');
  const pid = await waitForPid(node);
  await daemon.waitForRow({ pid });
  await node.stop('SIGKILL');

  expect(await killRun(daemon, run_id)).toEqual(['requested']);
  await daemon.node('a', 'lost');
  expect(await killRun(daemon, run_id)).toEqual(['requested']);
  // Loading the exporter delays recovery until the daemon has read that the node is lost.
  await daemon.configure({ ...daemon.config, tracing: { url: collector.url } }).crashAndRestart();
  expect(await daemon.node('a', 'lost')).toMatchObject({ commands: 1 });
  expect(await killRun(daemon, run_id)).toEqual(['requested']);
  expect((await daemon.get('/api/runtime/tasks')).unreaped).toMatchObject([{ pid, node: 'a' }]);
  expect(isRunning(pid)).toBe(true);

  await node.start();
  expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'cancelled' });
  expect(isRunning(pid)).toBe(false);
});

test.for(['before', 'after'])(
  'a kill sent %s a daemon restart waits for the model call that a frozen node has open',
  async (when) => {
    const { daemon, server } = await startRemoteRig(() => HANG);
    const node = await daemon.addNode('a', { lease: 3600 });
    const { run_id } = await daemon.startRun('think');
    await waitUntil(() => server.open === 1);
    node.freeze();

    if (when === 'before') expect(await killRun(daemon, run_id)).toEqual(['requested']);
    await daemon.crashAndRestart();

    expect(await daemon.listRows()).toHaveLength(1);
    expect(await killRun(daemon, run_id)).toEqual(['requested']);
    expect(server.open).toBe(1);
    node.unfreeze();
    expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'cancelled' });
    await expect.poll(() => server.open).toBe(0);
    expect(server.requests).toHaveLength(1);
  },
);

test('forgetting a lost node completes the kills that wait for it, and a live one cannot be forgotten', async () => {
  const { daemon, server } = await startRemoteRig(() => HANG);
  const node = await daemon.addNode('a', SHORT_LEASE);
  const { run_id } = await daemon.startRun('think');
  await waitUntil(() => server.open === 1);
  expect((await daemon.post('/api/nodes/a/forget')).status).toBe(409);
  await node.stop('SIGKILL');
  expect(await killRun(daemon, run_id)).toEqual(['requested']);
  await daemon.node('a', 'lost');

  expect((await daemon.runCli('nodes', 'forget', 'a')).code).toBe(0);

  expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'cancelled' });
  expect((await daemon.get('/api/nodes')).nodes).toEqual([]);
});

test('a node that resumes after its lease expired stops its work, starts no queued request, and its results are ignored', async () => {
  const replyGate = createLatch();
  const { daemon, listRequests } = await startRemoteRig(async (request) => {
    if (request.task === 'work') return runBlockingCommand(request);
    if (request.task === 'approved') return requestShell('touch approved');
    const isFirst = listRequests('think').length <= 1;
    if (isFirst) await replyGate.opened;
    return { text: isFirst ? 'late' : 'fresh' };
  });
  daemon.config.agents.asks = { model: 'local/small', mode: 'remote' };
  await daemon.configure(daemon.config).crashAndRestart();
  const a = await daemon.addNode('a', SHORT_LEASE);
  const work = await daemon.startRun('work');
  const think = await daemon.startRun('think', { restarts: 1 });
  await daemon.startRun('approved', { agent: 'asks' });
  const pid = await waitForPid(a);
  const approval = await daemon.waitForRow({ kind: 'tool_call', parked_on: 'approval' });
  await waitUntil(() => listRequests('think').length === 1);

  a.freeze();
  replyGate.open();
  await daemon.post(`/api/approvals/${approval.id}`, { decision: 'approve' });
  await daemon.post(`/api/runtime/tasks/${work.run_id}/message`, { message: 'Stop that.' });
  expect(await daemon.waitForEnd(work.run_id)).toMatchObject({ exit_class: 'session_vanished' });
  await daemon.waitForRow({ id: think.work_id, waits_for: 'a node: none is ready' });
  a.unfreeze();

  expect(await daemon.waitForEnd(think.run_id)).toMatchObject({ result: 'fresh', attempt: 2 });
  expect(await daemon.listEvents(think.run_id, 'assistant_message')).toHaveLength(1);
  expect(isRunning(pid)).toBe(false);
  expect(existsSync(joinPath(a.workspace, 'approved'))).toBe(false);
});

test('NATS restarts, with and without its storage, lose and repeat no effect of busy runs', async () => {
  const STEPS = 25;
  const { daemon, server } = await startRemoteRig(({ task, step, messages }) =>
    step < STEPS
      ? requestShell(`echo ${step} | tee -a ${task}`)
      : { text: messages.flatMap(({ role, text }) => (role === 'tool' ? text : [])).join('') },
  );
  const shared = { config: { workspace: daemon.workspace }, slots: 2 };
  await Promise.all(['a', 'b'].map((name) => daemon.addNode(name, shared)));
  const tasks = ['p', 'q', 'r', 's', 't', 'u'];
  const runs = await Promise.all(tasks.map((task) => daemon.startRun(task)));

  for (const wipe of [false, true]) {
    const requestCount = server.requests.length;
    await waitUntil(() => server.requests.length > requestCount + 8);
    await daemon.nats.stop('SIGKILL');
    if (wipe) rmSync(joinPath(daemon.nats.store, 'jetstream'), { recursive: true });
    await daemon.nats.start();
  }

  const expected = Array.from({ length: STEPS }, (_, step) => `${step}\n`).join('');
  for (const [index, { run_id }] of runs.entries()) {
    expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: expected, attempt: 1 });
    expect(readFileSync(joinPath(daemon.workspace, tasks[index]), 'utf8')).toBe(expected);
  }
  expect(server.requests).toHaveLength(tasks.length * (STEPS + 1));
});

test('a node that cannot reach NATS for a whole lease stops its work by itself, and joins again later', async () => {
  const { daemon } = await startRemoteRig(runBlockingCommand);
  const node = await daemon.addNode('a', SHORT_LEASE);
  const { run_id } = await daemon.startRun('work');
  const pid = await waitForPid(node);

  await daemon.nats.stop();
  await expect.poll(() => isRunning(pid)).toBe(false);
  expect((await daemon.get('/api/nodes')).nats.connected).toBe(false);
  await daemon.nats.start();

  expect(await daemon.waitForEnd(run_id)).toMatchObject({ exit_class: 'session_vanished' });
  releaseCommands(node);
  expect(await daemon.waitForEnd((await daemon.startRun('again')).run_id)).toMatchObject({
    result: 'finished\n',
  });
});

test.for(['SIGKILL', 'SIGTERM'])(
  'after a daemon restart (%s) a run is back on its node, whose command was ended and is of unknown outcome',
  async (signal) => {
    const { daemon } = await startRemoteRig(runBlockingCommand);
    const a = await daemon.addNode('a');
    const { run_id } = await daemon.startRun('work');
    const pid = await waitForPid(a);
    await daemon.addNode('b');

    await daemon.stop(signal);
    expect(isRunning(pid)).toBe(signal === 'SIGKILL');
    await daemon.start();

    expect(await daemon.waitForEnd(run_id)).toMatchObject({
      state: 'succeeded',
      node: 'a',
      attempt: 2,
      result: expect.stringContaining('outcome is unknown'),
    });
    expect(isRunning(pid)).toBe(false);
    expect(readStartedPids(a)).toEqual([pid]);
    expect(a.output.match(/has joined/g)).toHaveLength(1);
  },
);

test("a restarted daemon leaves a remote command to its node, and the run waits for the node's confirmation", async () => {
  const { daemon } = await startRemoteRig(runBlockingCommand);
  const node = await daemon.addNode('a');
  const { run_id, work_id } = await daemon.startRun('work');
  const pid = await waitForPid(node);
  await daemon.waitForRow({ pid });
  node.freeze();
  onTestFinished(() => node.unfreeze());

  await daemon.crashAndRestart();

  await daemon.waitForRow({ id: work_id, waits_for: 'node a, where it has been running' });
  await daemon.waitForRow({ pid, node: 'a' });
  expect(isRunning(pid)).toBe(true);
  node.unfreeze();
  expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'succeeded' });
  expect(isRunning(pid)).toBe(false);
});

test('a stopped node ends its commands and releases its lease without waiting for its expiry', async () => {
  const { daemon } = await startRemoteRig(runBlockingCommand);
  const node = await daemon.addNode('a', { lease: 3600 });
  const { run_id } = await daemon.startRun('work');
  const pid = await waitForPid(node);

  await node.stop();

  expect([node.process.exitCode, isRunning(pid)]).toEqual([0, false]);
  expect(await daemon.waitForEnd(run_id)).toMatchObject({ exit_class: 'session_vanished' });
  await daemon.node('a', 'stopped');
});
