import { expect, test } from 'vitest';
import { createToolStep, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';

const WAIT = [{ wait_seconds: 600 }];
const createFanOutSteps = (agent, count) => [
  createToolStep('sessions_spawn', { action: 'spawn_batch', agent, tasks: Array(count).fill('member') }),
  createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' }),
  { say: '{{result}}' },
];

test('a w number, a bare number, a run id and a batch id are all addresses', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: createFanOutSteps('waiter', 5), waiter: WAIT }),
  );
  const job = daemon.post('/webhook', { message: 'go' });
  await daemon.waitForRow({ kind: 'tool_call', parked_on: 'join' });
  const { running, batches, total } = await daemon.get('/api/runtime/tasks');
  const members = running.filter(({ batch_id }) => batch_id);
  expect(total).toBe(7);
  expect(batches).toMatchObject([{ batch_id: members[0].batch_id, live_members: 5 }]);

  const kill = async (address) =>
    (await daemon.post(`/api/runtime/tasks/${address}/kill`)).body.targets.map(({ id }) => id);
  expect(await kill(members[0].id)).toEqual([members[0].id]);
  expect(await kill(members[1].id.slice(1))).toEqual([members[1].id]);
  expect(await kill(members[2].run_id)).toEqual([members[2].id]);
  expect(await kill(members[3].batch_id)).toEqual([members[3].id, members[4].id]);

  const joined = JSON.parse((await job).body.response);
  expect(joined).toMatchObject({ total: 5, completed: [], failed: [], no_result: [] });
  expect(joined.killed.map(({ run_id }) => run_id)).toEqual(members.map(({ run_id }) => run_id));
});

test('killing an address with no live work returns 404', async () => {
  const daemon = await startDaemon();
  const { response_id } = (await daemon.post('/webhook', { message: 'hi', agent: 'echo' })).body;
  for (const address of ['w999', 'nonsense', response_id, response_id.replace(/^./, 'x')]) {
    expect(await daemon.post(`/api/runtime/tasks/${address}/kill`)).toMatchObject({
      status: 404,
      body: { error: expect.stringContaining(address) },
    });
  }
});

test('every target is signalled before any is verified, so 20 commands that ignore SIGTERM share one timeout', async () => {
  const trapper = [createToolStep('shell', { command: "trap '' TERM; echo ready; sleep 60" })];
  const daemon = await startDaemon(createPlaybookConfig({ main: createFanOutSteps('trapper', 20), trapper }));
  const job = (await daemon.post('/webhook?mode=async', { message: 'go' })).body;
  await waitUntil(async () => {
    const processes = (await daemon.listRows()).filter(({ kind }) => kind === 'process');
    const details = await Promise.all(processes.map(({ id }) => daemon.get(`/api/runtime/tasks/${id}`)));
    return details.filter(({ output }) => output === 'ready\n').length === 20;
  });
  expect(await daemon.get(`/api/runtime/tasks/${job.work_id}/reach`)).toEqual({ items: 62, processes: 20 });

  const killing = daemon.post(job.cancel_url);
  await daemon.waitForRow({ id: job.work_id, state: 'kill_requested' });
  const pendingRows = (await daemon.listRows()).filter(({ kind }) => kind === 'process');

  expect(new Set(pendingRows.map(({ state }) => state))).toEqual(new Set(['kill_requested']));
  // Each takes a second to exit, so with sequential kills most would outlast the verification timeout.
  expect((await killing).body.targets.filter((target) => target.endsWith(':killed'))).toHaveLength(62);
});

test('a kill without cascade leaves sub-agents running, and a later one reaches them through the ended parent', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      main: [createToolStep('sessions_spawn', { task: 'child', agent: 'waiter' }), ...WAIT],
      waiter: WAIT,
    }),
  );
  const parent = await daemon.startRun('parent');
  const child = await daemon.waitForRow({ parent: parent.work_id, kind: 'sub_agent' });

  const first = await daemon.post(`/api/runtime/tasks/${parent.work_id}/kill?cascade=false`);
  expect(first.body.targets).toMatchObject([{ id: parent.work_id, outcome: 'killed' }]);
  expect(await daemon.listRows()).toMatchObject([{ id: child.id, state: 'running', parent: parent.work_id }]);

  const second = await daemon.post(`/api/runtime/tasks/${parent.work_id}/kill`);
  expect(second.body.targets).toMatchObject([{ id: child.id, outcome: 'killed' }]);
});

test('a timeout ends the whole subtree, and is never reported as a kill', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: createFanOutSteps('waiter', 1), waiter: WAIT }),
  );
  const { status, body } = await daemon.post('/webhook', { message: 'go', timeout_seconds: 0.5 });

  expect({ status, body }).toMatchObject({
    status: 500,
    body: { status: 'failed', exit_class: 'wall_clock_timeout' },
  });
  expect(await daemon.listRows()).toEqual([]);
  const { events } = await daemon.get('/api/diagnostics');
  expect(events.map(({ type }) => type)).toEqual(['agent_timeout', 'agent_timeout']);
  expect(await daemon.listEvents(body.work_id, 'agent_killed')).toEqual([]);
});

test('a paused agent runs nothing further until it is resumed, and can be killed meanwhile', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      main: [
        { wait_seconds: 0.5, ...createToolStep('shell', { command: 'echo ran' }) },
        { say: '{{result}}' },
      ],
    }),
  );
  const [resumed, killed] = [await daemon.startRun('one'), await daemon.startRun('two')];

  expect((await daemon.post('/api/runtime/pause')).body.targets).toHaveLength(2);
  await daemon.waitForRow({ id: resumed.work_id, parked_on: 'paused' });
  await daemon.waitForRow({ id: killed.work_id, parked_on: 'paused' });
  expect(await daemon.listEvents(resumed.work_id, 'tool_result')).toEqual([]);

  await daemon.post(`/api/runtime/tasks/${resumed.work_id}/resume`);
  expect(await daemon.waitForEnd(resumed.work_id)).toMatchObject({ result: 'ran\n' });
  expect((await daemon.post('/api/runtime/kill')).body.targets).toMatchObject([
    { id: killed.work_id, outcome: 'killed' },
  ]);
});
