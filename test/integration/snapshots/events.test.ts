import { expect, test } from 'vitest';
import { createToolStep, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { startModelDaemon } from '../../support/model-daemon.ts';

test('the log records a whole run in one envelope format, with calls and results paired', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      main: [createToolStep('write_file', { path: 'a.txt', content: 'hi' }), { say: 'done' }],
    }),
  );
  const { run_id, work_id } = await daemon.startRun('task');
  await daemon.waitForEnd(run_id);

  const events = await daemon.listEvents(run_id);

  const reply = ['usage_delta', 'assistant_message', 'context_usage'];
  expect(events.map(({ type }) => type)).toEqual([
    'agent_started',
    'prompt_sent',
    ...reply,
    'tool_call',
    'tool_result',
    ...reply,
    'agent_exited',
  ]);
  expect(events[5]).toEqual({
    seq: 6,
    ts: expect.any(Number),
    workId: work_id,
    attempt: 1,
    agentId: run_id,
    role: 'sub_agent',
    batchId: null,
    laneNumber: null,
    taskId: null,
    repoId: null,
    type: 'tool_call',
    payload: {
      callId: events[6].payload.callId,
      tool: 'write_file',
      path: 'a.txt',
      argsPreview: '{"path":"a.txt","content":"hi"}',
    },
  });
  expect(await daemon.get(`/api/runtime/tasks/${work_id}/events?after=5&limit=2`)).toEqual({
    events: events.slice(5, 7),
    next: 7,
  });
  expect(await daemon.listEvents('w2')).toEqual(events.slice(5, 7));
});

test('events hold previews truncated on character boundaries, and the transcript the full text', async () => {
  const daemon = await startDaemon();
  const message = `x${'😀'.repeat(3000)}`;
  await daemon.post('/webhook', { message, agent: 'echo' });

  const [{ payload }] = await daemon.listEvents('w1', 'assistant_message');

  expect(payload).toMatchObject({ text: `x${'😀'.repeat(999)}`, truncated: true });
  expect((await daemon.get(`/api/messages/${payload.messageId}`)).content).toBe(message);
});

test('the feed sends a snapshot and then changes, which match the listing', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [{ wait_seconds: 600 }] }));
  const first = await daemon.startRun('first');
  const socket = await daemon.openSocket();
  const getStates = () =>
    Object.fromEntries(socket.messages.flatMap(({ rows }) => rows.map(({ id, state }) => [id, state])));

  const second = await daemon.startRun('second');
  await daemon.post(`/api/runtime/tasks/${first.work_id}/kill`);

  await expect.poll(getStates).toEqual({ [first.work_id]: 'cancelled', [second.work_id]: 'running' });
  expect(socket.messages[0]).toMatchObject({
    type: 'snapshot',
    more: false,
    rows: [{ id: first.work_id, state: 'running' }],
  });
  await expect
    .poll(() => socket.messages.flatMap(({ events = [] }) => events.map(({ type }) => type)))
    .toEqual(['agent_started', 'prompt_sent', 'agent_killed']);
});

test("one item's feed replays its log and streams its reply in progress", async () => {
  const { daemon } = await startModelDaemon(() => ({ text: 'Half a thought', hang: true }));
  const { work_id } = await daemon.startRun('task');
  await daemon.startRun('another');

  const { messages } = await daemon.openSocket(`/api/feed?work=${work_id}&after=0`);

  const getDraft = () =>
    messages
      .filter(({ type }) => type === 'draft')
      .reduce((text, part) => text.slice(0, part.offset) + part.text, '');
  await waitUntil(() => getDraft().length > 0);
  await expect.poll(getDraft).toBe('Half a thought');
  expect(messages.flatMap(({ events = [] }) => events)).toEqual(await daemon.listEvents(work_id));
});
