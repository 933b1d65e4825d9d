import { expect, test } from 'vitest';
import { useNats } from '../../support/nats.ts';
import { HANG, requestShell, startModelDaemon } from '../../support/model-daemon.ts';

const { startFleet } = useNats();

test("a session's turns stay on the node that has their files, until it is drained or stopped", async () => {
  const { daemon } = await startModelDaemon(
    ({ task, last }) => {
      if (task === 'occupy') return HANG;
      return last.role === 'tool' ? { text: last.text } : requestShell('printf x >> turns; cat turns');
    },
    { agent: { mode: 'remote' }, start: startFleet },
  );
  const { session_id } = (await daemon.post('/api/sessions')).body;
  const sendTurn = async () =>
    (await daemon.post(`/api/sessions/${session_id}/message`, { message: 'Count.' })).body.reply;
  await daemon.addNode('first', { slots: 1 });
  expect(await sendTurn()).toBe('x');

  // The session's node is full, and another is idle.
  const { work_id } = await daemon.startRun('occupy');
  await daemon.waitForRow({ id: work_id, node: 'first' });
  const second = await daemon.addNode('second');
  const reply = sendTurn();
  await expect.poll(async () => (await daemon.listRows()).at(-1).waits_for).toContain('first');
  await daemon.post(`/api/runtime/tasks/${work_id}/kill`);
  expect(await reply).toBe('xx');

  await daemon.post('/api/nodes/first/drain');
  expect(await sendTurn()).toBe('x');
  await daemon.post('/api/nodes/first/resume');
  expect(await sendTurn()).toBe('xx');
  await second.stop();
  await daemon.node('second', 'stopped');
  expect(await sendTurn()).toBe('xxx');
});
