import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createToolStep, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';

const getResidentMb = ({ process }) =>
  Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${process.pid}/status`, 'utf8'))[1]) / 1024;
const JOIN_STEP = createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' });

test('unbounded recursive spawning stops at max_live_per_job, and the daemon stays responsive', async () => {
  const bomb = [
    createToolStep('sessions_spawn', { action: 'spawn_batch', tasks: Array(30).fill('again') }),
    { wait_seconds: 600 },
  ];
  const daemon = await startDaemon({
    ...createPlaybookConfig({ bomb, calm: [{ say: 'fine' }] }),
    limits: { max_live_per_job: 3000 },
  });
  const { run_id } = await daemon.startRun('go');
  const total = async () => (await daemon.get('/api/runtime/tasks?limit=1')).total;
  await expect.poll(total).toBeGreaterThanOrEqual(3000);

  expect((await daemon.post('/webhook', { message: 'hi', agent: 'calm' })).body.response).toBe('fine');
  await expect
    .poll(async () => (await daemon.listRows()).filter(({ steps }) => steps === 1).length)
    .toBe(3000);
  const last = (await daemon.listRows()).at(-1);
  expect((await daemon.get(`/api/runtime/tasks/${last.id}/transcript`)).messages[2].content).toContain(
    'limits.max_live_per_job',
  );

  await daemon.post(`/api/runtime/tasks/${run_id}/kill`);
  await expect.poll(total).toBe(0);
});

test('the errors for depth, batch size, steps and live items name their limit', async () => {
  const daemon = await startDaemon({
    ...createPlaybookConfig({
      deep: [
        createToolStep('sessions_spawn', { action: 'spawn_batch', tasks: ['deeper'] }),
        JOIN_STEP,
        { say: '{{result.rejected}}{{result.completed}}' },
      ],
      wide: [
        createToolStep('sessions_spawn', { action: 'spawn_batch', tasks: ['a', 'b', 'c'] }),
        { say: '{{result}}' },
      ],
      long: Array(9).fill(createToolStep('sessions_spawn', { action: 'list' })),
      waiter: [{ wait_seconds: 600 }],
    }),
    limits: { max_depth: 2, max_batch: 2, max_steps: 4, max_live: 4 },
  });
  const send = async (agent) => (await daemon.post('/webhook', { message: 'go', agent })).body;

  expect((await send('deep')).response).toContain('limits.max_depth');
  expect((await send('wide')).response).toContain('limits.max_batch');
  expect(await send('long')).toMatchObject({
    exit_class: 'step_limit',
    error: expect.stringContaining('limits.max_steps'),
  });
  for (let run = 0; run < 4; run++) await daemon.startRun('wait', { agent: 'waiter' });
  expect((await send('waiter')).error).toContain('limits.max_live');
});

test('a chain of follow-up turns shares one step limit', async () => {
  const spawnSteps = [createToolStep('sessions_spawn', { task: 'ping', agent: 'child' }), { say: 'waiting' }];
  const daemon = await startDaemon({
    ...createPlaybookConfig({
      main: Array(20).fill(spawnSteps).flat(),
      child: [{ wait_seconds: 0.05, say: 'pong' }],
    }),
    limits: { max_steps: 6 },
  });

  const { session_id } = (await daemon.post('/api/sessions')).body;
  await daemon.post(`/api/sessions/${session_id}/message`, { message: 'go' });

  await expect.poll(() => daemon.listRows()).toEqual([]);
  expect((await daemon.get('/api/deliveries')).deliveries[0]).toMatchObject({
    state: 'undelivered',
    reason: expect.stringContaining('max_steps'),
  });
});

test('a large join is paginated, and its pages contain every member once', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [{ say: 'x'.repeat(5000) }] }));
  const callSessionsSpawn = async (args) =>
    JSON.parse(
      (await daemon.post('/mcp/v1/tools/call', { name: 'sessions_spawn', arguments: args })).body.content[0]
        .text,
    );
  const { batch_id, spawned } = await callSessionsSpawn({
    action: 'spawn_batch',
    tasks: Array(2500).fill('member'),
  });

  const first = await callSessionsSpawn({ action: 'join', batch_id });
  const second = await callSessionsSpawn({ action: 'join', batch_id, offset: first.next_offset });

  expect(second.next_offset).toBeUndefined();
  expect([...first.completed, ...second.completed].map(({ run_id }) => run_id)).toEqual(
    spawned.map(({ run_id }) => run_id),
  );
});

test('very large command output is truncated to its head and tail, in bounded memory', async () => {
  const daemon = await startDaemon();
  const before = getResidentMb(daemon);

  const { body } = await daemon.post('/mcp/v1/tools/call', {
    name: 'shell',
    arguments: { command: 'echo HEAD; yes | head -c 300000000; echo TAIL' },
  });

  expect(body.content[0].text).toMatch(/^HEAD\n[y\n]+\[.*\d+.*]\n[y\n]+TAIL\n$/);
  expect(body.content[0].text.length).toBeLessThan(40_000);
  expect(getResidentMb(daemon) - before).toBeLessThan(150);
});

test('a WebSocket client that stops reading is disconnected, can resume, and does not block others', async () => {
  const daemon = await startDaemon();
  const [stalled, healthy] = [await daemon.openSocket(), await daemon.openSocket()];
  const listSeqs = ({ messages }) => messages.flatMap(({ events = [] }) => events.map(({ seq }) => seq));
  stalled.pause();
  // A paused socket detects the disconnection only when it writes.
  const probe = setInterval(() => stalled.ping(), 100);
  const dropped = once(
    stalled.on('error', () => {}),
    'close',
  )
    .catch(() => {})
    .finally(() => clearInterval(probe));

  const tasks = Array(400).fill('m'.repeat(2000));
  for (let round = 0; round < 8; round++) {
    await daemon.post('/mcp/v1/tools/call', {
      name: 'sessions_spawn',
      arguments: { action: 'spawn_batch', agent: 'echo', tasks },
    });
  }
  await waitUntil(
    () =>
      healthy.messages.flatMap(({ events = [] }) => events).filter(({ type }) => type === 'batch_finished')
        .length === 8,
  );
  await dropped;

  const resumed = await daemon.openSocket(`/api/feed?after=${stalled.messages.at(-1)?.seq ?? 0}`);
  await waitUntil(() => listSeqs(resumed).at(-1) === listSeqs(healthy).at(-1));
  expect([...listSeqs(stalled), ...listSeqs(resumed)]).toEqual(listSeqs(healthy));
});

test('the write-ahead log is checkpointed soon after it has grown', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ calm: [{ say: 'fine' }] }));
  for (let sent = 0; sent < 6; sent++) await daemon.post('/webhook', { message: 'x'.repeat(500_000) });
  await expect.poll(() => statSync(join(daemon.dataDir, 'troupe.db')).size).toBeGreaterThan(3_000_000);
});
