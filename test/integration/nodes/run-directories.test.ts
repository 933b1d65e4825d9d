import { expect, test } from 'vitest';
import { requestShell, requestTool, startModelDaemon } from '../../support/model-daemon.ts';
import { useNats } from '../../support/nats.ts';

const { startFleet } = useNats();

test('each run or session has its own directory on a node whose config sets no workspace', async () => {
  const { daemon } = await startModelDaemon(
    ({ last }) => {
      if (last.role === 'user') return requestTool('write_file', { path: last.text, content: '' });
      return last.text.includes('listing:') ? { text: last.text } : requestShell('echo listing: *');
    },
    { agent: { mode: 'remote' }, start: startFleet },
  );
  await daemon.addNode('a', { hasWorkspaceKey: false });
  const runJob = async (message) => (await daemon.post('/webhook', { message })).body.response;
  expect(await Promise.all([runJob('one'), runJob('two')])).toEqual(['listing: one\n', 'listing: two\n']);
  const turnPath = `/api/sessions/${(await daemon.post('/api/sessions')).body.session_id}/message`;
  await daemon.post(turnPath, { message: 'first' });
  expect((await daemon.post(turnPath, { message: 'second' })).body.reply).toBe('listing: first second\n');
});
