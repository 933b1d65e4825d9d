import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join as joinPath } from 'node:path';
import { expect, test } from 'vitest';
import { waitUntil, startDaemon } from '../../support/daemon.ts';
import { useNats } from '../../support/nats.ts';
import {
  requestTool,
  createLatch,
  HANG,
  requestJoin,
  requestShell,
  requestSpawn,
  requestSpawnBatch,
  startModelDaemon,
} from '../../support/model-daemon.ts';

const { startFleet } = useNats();
const startRemoteRig = (reply, agent = {}) =>
  startModelDaemon(reply, { agent: { mode: 'remote', ...agent }, start: startFleet });

test('a run goes to a node with its labels and works in that workspace, and waits visibly when none fits', async () => {
  const { daemon } = await startRemoteRig(({ task, step }) =>
    step === 0
      ? requestTool('write_file', { path: task, content: 'here' })
      : step === 1
        ? requestShell(`cat ${task} > ${task}.copy`)
        : { text: 'done' },
  );
  const [x86, arm] = await Promise.all(['x86', 'arm'].map((cpu) => daemon.addNode(cpu, { labels: { cpu } })));

  const waiting = await daemon.startRun('gpu', { labels: { cpu: 'arm', gpu: 'yes' } });
  for (const node of [x86, arm]) {
    const { run_id } = await daemon.startRun(node.name, { labels: { cpu: node.name } });
    expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'succeeded', node: node.name });
    expect(readFileSync(joinPath(node.workspace, `${node.name}.copy`), 'utf8')).toBe('here');
    expect(existsSync(joinPath(daemon.workspace, node.name))).toBe(false);
  }

  const reason = 'a node with cpu=arm, gpu=yes: none is ready';
  expect(await daemon.listRows()).toMatchObject([
    { id: waiting.work_id, state: 'queued', waits_for: reason },
  ]);
  expect((await daemon.runCli('nodes')).stdout).toContain(`1 run(s) waiting for ${reason}`);
  await daemon.addNode('gpu', { labels: { gpu: 'yes', cpu: 'arm', os: 'linux' } });
  expect(await daemon.waitForEnd(waiting.run_id)).toMatchObject({ state: 'succeeded', node: 'gpu' });
});

test('nodes take no more runs than they have slots, and every member of a wide batch runs once', async () => {
  const first = createLatch();
  const tasks = Array.from({ length: 150 }, (_, index) => `member ${index}`);
  const { daemon, server } = await startRemoteRig(async ({ task, step, last }) => {
    if (task === 'root') return [() => requestSpawnBatch(tasks), () => requestJoin(last), () => last][step]();
    await first.opened;
    return { text: task };
  });
  await Promise.all([daemon.addNode('a', { slots: 2 }), daemon.addNode('b', { slots: 3 })]);
  const { run_id } = await daemon.startRun('root');

  await expect
    .poll(async () => (await daemon.get('/api/nodes')).waiting)
    .toEqual([{ labels: {}, runs: 145, reason: 'a free slot on a node' }]);
  expect((await daemon.get('/api/nodes')).nodes.map(({ slots_used }) => slots_used)).toEqual([2, 3]);
  first.open();

  const { completed } = JSON.parse((await daemon.waitForEnd(run_id)).result);
  expect(completed.map(({ output }) => output)).toEqual(tasks);
  expect(server.requests).toHaveLength(153);
  await expect
    .poll(async () => (await daemon.get('/api/nodes')).nodes)
    .toMatchObject(Array(2).fill({ slots_used: 0, runs: 0 }));
});

test('three levels of joins finish on one node with one slot', async () => {
  const { daemon } = await startRemoteRig(({ task, step, last }) => {
    if (task.length === 3) return step === 0 ? requestShell('true') : { text: 'leaf' };
    return [
      () => requestSpawnBatch([`${task}a`, `${task}b`]),
      () => requestJoin(last),
      () => ({ text: 'joined' }),
    ][step]();
  });
  await daemon.addNode('only', { slots: 1 });

  expect((await daemon.post('/webhook', { message: 'r' })).body.response).toBe('joined');
});

test('parallel calls that wait for a full node all proceed when their run gets a slot', async () => {
  const other = createLatch();
  const { daemon, listRequests } = await startRemoteRig(
    async ({ task, step }) => {
      if (task === 'other') await other.opened;
      if (task === 'other' || step > 0) return { text: 'done' };
      return { calls: ['echo 1', 'echo 2'].flatMap((command) => requestShell(command).calls) };
    },
    { approval: 'ask' },
  );
  await daemon.addNode('only', { slots: 1 });
  const { run_id } = await daemon.startRun('both');
  const listPendingApprovals = async () =>
    (await daemon.listRows()).filter(
      ({ kind, parked_on }) => kind === 'tool_call' && parked_on === 'approval',
    );
  await expect.poll(listPendingApprovals).toHaveLength(2);
  await daemon.startRun('other');
  await waitUntil(() => listRequests('other').length === 1);

  for (const { id } of await listPendingApprovals())
    await daemon.post(`/api/approvals/${id}`, { decision: 'approve' });
  await expect
    .poll(async () =>
      (await daemon.listRows()).filter(({ kind, state }) => kind === 'tool_call' && state === 'running'),
    )
    .toHaveLength(2);
  await daemon.waitForRow({ run_id, waits_for: 'a free slot on node only' });
  other.open();

  expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'succeeded' });
  await expect.poll(async () => (await daemon.node('only', 'ready')).slots_used).toBe(0);
});

test('a drained node keeps its runs and their follow-ups, takes no new ones, and stays drained after a restart', async () => {
  const child = createLatch();
  const { daemon } = await startRemoteRig(async ({ task, step }) => {
    if (task === 'parent' && step === 0) return requestSpawn('child', { mode: 'task' });
    if (task === 'child') await child.opened;
    return task === 'stay' ? HANG : { text: 'done' };
  });
  await daemon.addNode('a');
  const stay = await daemon.startRun('stay');
  const parent = await daemon.startTurn('parent');
  await daemon.waitForEnd(parent.job_id);

  expect((await daemon.runCli('nodes', 'drain', 'a')).stdout).toBe('Node a is draining.\n');
  const fresh = await daemon.startRun('fresh');
  child.open();
  await expect
    .poll(async () => (await daemon.get(`/api/runtime/tasks/${parent.job_id}/children`)).rows.at(-1))
    .toMatchObject({ kind: 'turn', state: 'succeeded', node: 'a' });
  await daemon.post(`/api/runtime/tasks/${stay.run_id}/kill`);
  await daemon.crashAndRestart();
  await daemon.node('a', 'drained');
  expect(await daemon.listRows()).toMatchObject([{ id: fresh.work_id, state: 'queued' }]);

  await daemon.runCli('nodes', 'resume', 'a');
  expect(await daemon.waitForEnd(fresh.run_id)).toMatchObject({ state: 'succeeded', node: 'a' });
});

test('a transcript and a reply of several times the NATS max_payload arrive intact', async () => {
  const text = '𝄞é\n'.repeat(400_000);
  const { daemon, server } = await startModelDaemon(() => ({ text }), {
    agent: { mode: 'remote' },
    model: { max_output_tokens: 500_000 },
    config: { limits: { body_bytes: 2 ** 24 } },
    start: startFleet,
  });
  await daemon.addNode('a');

  const { body } = await daemon.post('/webhook', { message: text });

  expect(server.requests[0].messages[0].text === text).toBe(true);
  expect(body.response === text).toBe(true);
});

test("a node's commands wait for its own process slots, and one that is killed while waiting never runs", async () => {
  const { daemon } = await startRemoteRig(({ task, step }) =>
    step === 0 ? requestShell(`touch ${task}; until [ -e go ]; do sleep 0.02; done`) : { text: 'done' },
  );
  const { workspace } = await daemon.addNode('a', { config: { limits: { max_processes: 1 } } });
  const first = await daemon.startRun('first');
  await waitUntil(() => existsSync(joinPath(workspace, 'first')));
  const second = await daemon.startRun('second');
  await daemon.waitForRow({ root: second.work_id, step: 'spawning' });

  const { targets } = (await daemon.post(`/api/runtime/tasks/${second.run_id}/kill`)).body;
  writeFileSync(joinPath(workspace, 'go'), '');

  expect(targets.map(({ outcome }) => outcome)).toEqual(['killed', 'killed', 'killed']);
  expect(await daemon.waitForEnd(first.run_id)).toMatchObject({ state: 'succeeded' });
  expect(existsSync(joinPath(workspace, 'second'))).toBe(false);
});

test('a daemon without NATS refuses remote work and names the flag', async () => {
  const daemon = await startDaemon();

  const { status, body } = await daemon.post('/api/runs', { task: 'far', mode: 'remote' });

  expect([status, body.error]).toEqual([400, expect.stringContaining('--nats')]);
  expect((await daemon.runCli('nodes')).stdout).toContain('started without --nats');
});
