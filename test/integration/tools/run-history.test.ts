import { expect, test } from 'vitest';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';

test("a run's history includes its result even if JSON escapes make it much longer", async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      main: [
        createToolStep('sessions_spawn', { action: 'spawn_batch', agent: 'painter', tasks: ['paint'] }),
        createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' }),
        createToolStep('sessions_spawn', { action: 'history', run_id: '{{result.completed.0.run_id}}' }),
        { say: '{{result}}' },
      ],
      painter: [{ say: '\x1b[31mx\x1b[0m'.repeat(3000) }],
    }),
  );

  const { messages } = JSON.parse((await daemon.post('/webhook', { message: 'go' })).body.response);

  expect(messages.map(({ content }) => content.slice(0, 6))).toEqual(['paint', '\x1b[31mx']);
});
