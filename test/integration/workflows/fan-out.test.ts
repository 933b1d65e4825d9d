import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createPlaybookConfig, createToolStep, startDaemon, waitUntil } from '../../support/daemon.ts';

const AGENT_COUNT = 200;

async function startCampaign(researcher, agentCount) {
  const config = { ...createPlaybookConfig({ researcher }), app: join(import.meta.dirname, 'api-app.js') };
  const daemon = await startDaemon(config);
  const { body } = await daemon.post('/api/runs', { workflow: 'campaign', input: { agentCount } });
  return { daemon, id: body.work_id };
}

test('a workflow of 200 agents, a timer and a question finishes despite kill -9 in each phase', async () => {
  const { daemon, id } = await startCampaign([{ wait_seconds: 2, say: 'Found {{message}}' }], AGENT_COUNT);
  const getSnapshot = async () => (await daemon.get(`/api/runs/${id}`)).snapshot;
  const waitForState = (state) =>
    waitUntil(async () => {
      const snapshot = await getSnapshot();
      return snapshot.value === state && snapshot;
    });

  const { invocations } = await waitForState('researching');
  await daemon.crashAndRestart();

  const { timers } = await waitForState('coolingDown');
  await daemon.crashAndRestart();

  const [question] = await waitUntil(async () => {
    const { questions } = await daemon.get('/api/questions');
    return questions.length > 0 && questions;
  });
  await daemon.crashAndRestart();
  expect((await daemon.get('/api/questions')).questions).toMatchObject([
    { id: question.id, text: 'Ship it?' },
  ]);
  expect((await daemon.post(`/api/questions/${question.id}`, { answer: { ship: true } })).status).toBe(200);
  await daemon.crashAndRestart();

  const findings = Array.from({ length: AGENT_COUNT }, (_, index) => `Found topic ${index}`);
  expect((await daemon.waitForEnd(id)).output).toEqual({ findings, ship: true });
  const listChildren = (parent) => daemon.listAllPages(`/api/runtime/tasks/${parent}/children`, 'rows');
  expect((await listChildren(id)).map((row) => row.id)).toEqual([invocations[0].work_id, question.id]);
  expect(await listChildren(invocations[0].work_id)).toHaveLength(AGENT_COUNT);
  const { transitions } = await daemon.get(`/api/runs/${id}/transitions`);
  expect(transitions.flatMap(({ states }) => states)).toEqual([
    'researching',
    'coolingDown',
    'confirming',
    'done',
  ]);
  expect(transitions[2].at_unix_ms).toBeGreaterThanOrEqual(timers[0].due_at_unix_ms);
});

test('killing a workflow ends its batch, its agents and their commands', async () => {
  const { daemon, id } = await startCampaign([createToolStep('shell', { command: 'sleep 600' })], 20);
  const pids = await waitUntil(async () => {
    const started = (await daemon.listRows()).flatMap(({ kind, pid }) => (kind === 'process' && pid) || []);
    return started.length === 20 && started;
  });
  const { targets } = (await daemon.post(`/api/runtime/tasks/${id}/kill`)).body;
  expect(new Set(targets.map(({ outcome }) => outcome))).toEqual(new Set(['killed']));
  for (const pid of pids) expect(() => process.kill(pid, 0)).toThrow('ESRCH');
  expect(await daemon.listRows()).toEqual([]);
  expect((await daemon.get(`/api/runs/${id}`)).state).toBe('cancelled');
});
