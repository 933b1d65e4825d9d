import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Daemon, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { DONE, waitForGate, openGate, createRepository, runPlan, shellStep, writeFiles } from './fixtures.ts';

/** Reads files under `.pi` as Taskplane's dashboard does. */
function openArtifacts({ root }) {
  const artifacts = join(root, '.pi');
  const readText = (name) => readFileSync(join(artifacts, name), 'utf8');
  return {
    artifacts,
    read: (name) => JSON.parse(readText(name)),
    readLines: (name) =>
      readText(name)
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
  };
}

const POLL = { timeout: 20_000 };

test('the artifact files link a batch to its tasks, lanes, mail and conversations', async () => {
  const daemon = new Daemon();
  await daemon
    .configure(
      createPlaybookConfig({ worker: [shellStep(waitForGate(daemon)), DONE], boss: [{ say: 'Noted.' }] }),
    )
    .start();
  const { artifacts, read, readLines } = openArtifacts(daemon);
  const tasks = [
    { id: 'a', prompt: 'Work.' },
    { id: 'b', command: 'false', depends_on: ['a'] },
    { id: 'c', command: 'true', depends_on: ['b'] },
  ];
  const plan = await runPlan(
    daemon,
    { repo: createRepository(daemon, 'repo'), supervisor: 'boss', lanes: 1, tasks },
    { artifacts },
  );
  const batchId = plan.batch_id;
  await plan.waitForAgent({ tool_calls: 1 });
  await expect
    .poll(() => read('batch-state.json'), POLL)
    .toMatchObject({
      batchId,
      phase: 'executing',
      currentWaveIndex: 0,
      wavePlan: [['a'], ['b'], ['c']],
      lanes: [{ laneNumber: 1, laneSessionId: 'a-worker-1', branch: plan.branch, taskIds: ['a'] }],
      tasks: [
        { taskId: 'a', laneNumber: 1, status: 'running' },
        { status: 'pending' },
        { status: 'pending' },
      ],
    });
  expect(existsSync(join(read('batch-state.json').tasks[0].taskFolder, 'STATUS.md'))).toBe(true);
  expect(read(`runtime/${batchId}/registry.json`).agents).toHaveProperty('a-worker-1');

  await plan.post('mail', { to: 'a', message: 'Use SQLite.' });
  await plan.post('supervisor/messages', { message: 'How is it going?' });
  openGate(daemon);
  await plan.waitForEnd();
  await expect
    .poll(() => read('batch-history.json'), POLL)
    .toMatchObject([
      {
        batchId,
        status: 'failed',
        totalTasks: 3,
        succeededTasks: 1,
        failedTasks: 1,
        tokens: { input: expect.any(Number), costUsd: 0 },
        tasks: [
          { taskId: 'a', status: 'succeeded', wave: 1, lane: 1 },
          { status: 'failed' },
          { status: 'blocked' },
        ],
        waves: [{ wave: 1, tasks: ['a'], mergeStatus: 'succeeded' }, {}, {}],
      },
    ]);
  expect(read('batch-state.json')).toMatchObject({
    phase: 'failed',
    errors: [expect.stringContaining('b: ')],
  });
  const events = readLines(`runtime/${batchId}/agents/a-worker-1/events.jsonl`);
  const getPayload = (type) => events.find((event) => event.type === type).payload;
  expect([getPayload('message_delivered').content, getPayload('agent_exited').exitCode]).toEqual([
    'Use SQLite.',
    0,
  ]);
  const delivered = `mailbox/${batchId}/a-worker-1/ack`;
  expect(read(join(delivered, readdirSync(join(artifacts, delivered))[0])).content).toBe('Use SQLite.');
  expect(readLines('supervisor/conversation.jsonl').slice(0, 2)).toMatchObject([
    { batchId, role: 'operator', content: 'How is it going?' },
    { batchId, role: 'supervisor', content: 'Noted.' },
  ]);
});

test("Taskplane's own batch state and history are kept", async () => {
  const daemon = await startDaemon();
  const { artifacts, read } = openArtifacts(daemon);
  const own = { batchId: '20260101T000000', phase: 'paused' };
  writeFiles(artifacts, {
    'batch-state.json': JSON.stringify(own),
    'batch-history.json': JSON.stringify([own]),
  });
  const plan = await runPlan(daemon, { tasks: [{ id: 'a', command: 'true' }] }, { artifacts });
  await expect
    .poll(() => read('batch-history.json'), POLL)
    .toMatchObject([{ batchId: plan.batch_id, status: 'completed' }, own]);
  expect(read('batch-state.json')).toEqual(own);
});
