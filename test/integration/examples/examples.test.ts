import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Daemon, waitUntil } from '../../support/daemon.ts';
import { EXAMPLE_APP, ORDER, startUnconfiguredDaemon, startWorkflow, waitForState } from './fixtures.ts';

const listWorkflowNames = async (daemon) =>
  (await daemon.get('/api/workflows')).workflows.map(({ name }) => name).sort();

async function waitForOutput(daemon, id) {
  const { state, error } = await daemon.waitForEnd(id);
  expect(state, error).toBe('succeeded');
  return (await daemon.get(`/api/runs/${id}`)).output;
}

async function listChildNames(daemon, id) {
  const { rows } = await daemon.get(`/api/runtime/tasks/${id}/children`);
  return rows.map(({ name, state }) => `${name} ${state}`);
}

test('with no config, triage and refine run on scripted agents, and the default agent is unchanged', async () => {
  const daemon = await startUnconfiguredDaemon();
  expect(await listWorkflowNames(daemon)).toEqual(['order', 'refine', 'triage']);
  expect(await daemon.get('/api/me')).toMatchObject({ default_agent: 'example', example: true });

  const triageId = await startWorkflow(daemon, 'triage', { title: 'Checkout fails', body: 'Since today.' });
  const revisedId = await startWorkflow(daemon, 'refine', { change: 'Search is faster.' });
  const rejectedId = await startWorkflow(daemon, 'refine', { change: 'Search is faster.', maxRevisions: 0 });

  expect(await waitForOutput(daemon, revisedId)).toMatchObject({ problems: [], revisionCount: 1 });
  expect(await waitForOutput(daemon, rejectedId)).toEqual({
    draft: 'A revolutionary, seamless update: Search is faster.',
    problems: ['Remove "revolutionary".', 'Remove "seamless".'],
    revisionCount: 0,
  });

  const question = await waitUntil(async () => (await daemon.get('/api/questions')).questions[0]);
  expect(question.text).toContain('Checkout fails');
  await daemon.crashAndRestart();
  await daemon.post(`/api/questions/${question.id}`, { answer: { action: 'fix_now' } });
  expect(await waitForOutput(daemon, triageId)).toEqual({
    action: 'fix_now',
    findings: Array(3).fill(expect.stringContaining('scripted finding')),
  });
});

test('an order ships after a declined card, and a cancelled one is compensated', async () => {
  const daemon = await new Daemon().configure({}).start('--app', EXAMPLE_APP);
  const sendEvent = (id, event) => daemon.post(`/api/runs/${id}/events`, event);
  async function startPaidOrder(cards) {
    const id = await startWorkflow(daemon, 'order', ORDER);
    for (const card of cards) {
      await waitForState(daemon, id, { payment: 'waiting' });
      await sendEvent(id, { type: 'PAY', card });
    }
    await waitForState(daemon, id, 'shipping');
    return id;
  }

  const shippedId = await startPaidOrder(['tok_declined', 'tok_visa']);
  await sendEvent(shippedId, { type: 'SHIP' });
  expect(await waitForOutput(daemon, shippedId)).toEqual({ orderId: 'A-1', isShipped: true });
  expect(await listChildNames(daemon, shippedId)).toEqual([
    'step: reserve succeeded',
    'step: charge failed',
    'step: charge succeeded',
  ]);

  const cancelledId = await startPaidOrder(['tok_visa']);
  await sendEvent(cancelledId, { type: 'CANCEL' });
  expect(await waitForOutput(daemon, cancelledId)).toEqual({ orderId: 'A-1', isShipped: false });
  expect((await listChildNames(daemon, cancelledId)).slice(2)).toEqual([
    'step: release succeeded',
    'step: refund succeeded',
  ]);
});

test('the examples keep the default agent of an API key, and a config file removes them', async () => {
  const daemon = await startUnconfiguredDaemon({ env: { ANTHROPIC_API_KEY: 'unused-test-key' } });
  expect(await daemon.get('/api/me')).toMatchObject({ default_agent: 'main', example: false });
  expect(await listWorkflowNames(daemon)).toHaveLength(3);

  writeFileSync(join(daemon.dataDir, 'troupe.toml'), '[agents.writer]\nmodel = "playbook/echo"\n');
  await daemon.crashAndRestart();
  expect(await listWorkflowNames(daemon)).toEqual([]);
});
