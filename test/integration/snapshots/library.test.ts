import { expect, onTestFinished, test } from 'vitest';
import { defineTool, openTroupe } from '../../../dist/runtime/index.js';
import { createToolStep, Daemon, waitUntil, createPlaybookConfig } from '../../support/daemon.ts';

async function openEmbedded(config) {
  const { dataDir, configFile } = new Daemon().configure(config);
  const troupe = await openTroupe({ dataDir, configFile });
  onTestFinished(() => troupe.close());
  return troupe;
}

test('an embedded runtime can be approved, steered, watched and killed', async () => {
  const troupe = await openEmbedded(
    createPlaybookConfig(
      { main: [createToolStep('shell', { command: 'echo hi' }), { wait_seconds: 600 }] },
      {},
    ),
  );
  const eventTypes = [];
  const watching = (async () => {
    for await (const { events = [] } of troupe.watch({ after: 0 }))
      eventTypes.push(...events.map(({ type }) => type));
  })();
  const { id } = await troupe.run({ task: 'go' });

  await troupe.decide((await waitUntil(() => troupe.approvals()[0])).id, { decision: 'approve' });
  await expect.poll(() => eventTypes).toContain('tool_result');
  expect(await troupe.steer(id, 'hurry')).toMatchObject({ outcome: 'queued' });
  await expect.poll(() => troupe.list()).toMatchObject([{ id }]);
  expect((await troupe.kill(id)).targets).toMatchObject([{ id, outcome: 'killed' }]);

  expect(await troupe.wait(id)).toMatchObject({ state: 'cancelled' });
  await troupe.close();
  await watching;
});

test('the library refuses a bad request and a bad tool name with the cause', async () => {
  const troupe = await openEmbedded({});
  await expect(troupe.run({ task: 5 })).rejects.toMatchObject({
    kind: 'invalid',
    message: expect.stringContaining('task'),
  });
  expect(() => defineTool({ name: 'no spaces' })).toThrow('cannot name a tool');
});
