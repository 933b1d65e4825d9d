import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import {
  isRunning,
  waitForEvent,
  listPayloads,
  waitForApproval,
  startAcpDaemon,
  steerRun,
} from './fixtures.ts';

// The SDK's own example agent. Its later releases no longer publish it, so `acp-example` is the last that did.
const EXAMPLE = fileURLToPath(
  new URL('../../../node_modules/acp-example/dist/examples/agent.js', import.meta.url),
);
const startExampleDaemon = () => startAcpDaemon({ acp: [process.execPath, EXAMPLE] });

test("the SDK's example is steered, asks for approval and answers, all in ordinary events", async () => {
  const daemon = await startExampleDaemon();
  const { work_id } = await daemon.startRun('Update the config.');
  await waitForEvent(daemon, work_id, 'assistant_message');
  expect((await daemon.get(`/api/runtime/tasks/${work_id}`)).model).toBe('acp/node');
  expect((await steerRun(daemon, work_id, 'Use the new host.')).status).toBe(200);

  const approval = await waitForApproval(daemon);
  expect(approval.subject).toMatch(/^Modifying critical configuration file\n.*new-host/);
  await daemon.waitForRow({ id: work_id, parked_on: 'approval' });
  await daemon.post(`/api/approvals/${approval.id}`, { decision: 'approve' });

  const ended = await daemon.waitForEnd(work_id);
  expect(ended).toMatchObject({ state: 'succeeded', cost_usd: null, tool_calls: 3 });
  expect(ended.result).toMatch(/^Perfect! I've successfully updated/);
  expect(isRunning(ended.pid)).toBe(false);
  expect(await listPayloads(daemon, work_id, 'process_started')).toHaveLength(1);
  expect(await listPayloads(daemon, work_id, 'message_delivered')).toMatchObject([
    { text: 'Use the new host.' },
  ]);

  const calls = await listPayloads(daemon, work_id, 'tool_call');
  expect(calls.map(({ tool, path }) => `${tool} ${path}`)).toEqual([
    'read /project/README.md',
    'read /project/README.md',
    'edit /home/user/project/config.json',
  ]);
  const results = await listPayloads(daemon, work_id, 'tool_result');
  expect(results.map(({ callId }) => callId)).toEqual(calls.map(({ callId }) => callId));
  expect(results[1].summary).toContain('# My Project');
  expect(await listPayloads(daemon, work_id, 'approval_decided')).toMatchObject([
    { callId: calls[2].callId, decision: 'approved' },
  ]);
});

test("a kill ends the SDK's example, and withdraws its permission request", async () => {
  const daemon = await startExampleDaemon();
  const { work_id } = await daemon.startRun('Update the config.');
  await waitForApproval(daemon);
  const { pid } = await daemon.waitForRow({ id: work_id });

  const { body } = await daemon.post(`/api/runtime/tasks/${work_id}/kill`);
  expect(body.targets.map(({ outcome }) => outcome)).toEqual(['killed', 'killed']);
  expect(isRunning(pid)).toBe(false);
  expect((await daemon.get('/api/approvals')).total).toBe(0);
  expect(await listPayloads(daemon, work_id, 'approval_decided')).toMatchObject([{ decision: 'withdrawn' }]);
  expect(await listPayloads(daemon, work_id, 'tool_result')).toMatchObject([
    { isError: false },
    { isError: true },
  ]);
});
