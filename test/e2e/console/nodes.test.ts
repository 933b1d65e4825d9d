import { expect, test } from 'vitest';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { useNats } from '../../support/nats.ts';

const open = useBrowser();
const { startFleet } = useNats();

test('without NATS, the page explains how to enable nodes', async () => {
  const page = await open(await startDaemon(), '#/nodes');

  await expectText(page.getByRole('main'), 'troupe serve --nats URL');
});

test('a node is shown with its labels and work, and can be drained, resumed and, once stopped, forgotten', async () => {
  const daemon = await startFleet(
    createPlaybookConfig({ slow: [{ wait_seconds: 600, say: 'Done.' }] }, { mode: 'remote' }),
  );
  const page = await open(daemon, '#/nodes');
  const card = page.getByRole('region', { name: 'builder' });
  await daemon.startRun('Build the <b>docs</b>');
  await expectText(page.getByRole('main'), '1 run waits for a node: none is ready');

  const node = await daemon.addNode('builder', { labels: { os: 'linux' }, slots: 4 });
  await expectText(card, /Ready.*os=linux.*1 of 4.*Build the <b>docs<\/b>/s);
  await expectAccessible(page);

  await card.getByRole('button', { name: 'Drain' }).click();
  await daemon.node('builder', 'draining');
  await card.getByRole('button', { name: 'Resume' }).click();
  await daemon.node('builder', 'ready');

  await node.stop();
  await card.getByRole('button', { name: 'Forget' }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Forget' }).click();
  await expectText(page.getByRole('main'), 'No node has joined');
  expect((await daemon.get('/api/nodes')).total).toBe(0);
});

test('an approval of a remote run names the node that would run it', async () => {
  const daemon = await startFleet(
    createPlaybookConfig({ far: [createToolStep('shell', { command: 'true' })] }, { mode: 'remote' }),
  );
  await daemon.addNode('builder');
  await daemon.startRun('Go');
  const page = await open(daemon, '#/approvals');

  await expectText(page.getByRole('main'), 'Runs on node builder');
});
