import { expect, test } from 'vitest';
import { createScriptedAgent, startAcpDaemon } from '../../integration/acp/fixtures.ts';
import { REFERENCE_SERVER } from '../../integration/mcp/fixtures.ts';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { useNats } from '../../support/nats.ts';
import { expectNoOverlap } from './fixtures.ts';

const open = useBrowser();
const { startFleet } = useNats();
const waits = [{ wait_seconds: 600, say: 'Waited.' }];
const expectActiveStates = (page, states) =>
  expect
    .poll(() =>
      page.locator('.state.active').evaluateAll((nodes) => nodes.map(({ dataset }) => dataset.state)),
    )
    .toEqual(states);

test('the inspector highlights the active states of an actor, and steps through its history', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ waits }));
  await daemon.startRun('watched');
  const page = await open(daemon, '#/inspector');
  await page.getByRole('link', { name: 'w1' }).click();
  await expectActiveStates(page, ['running', 'running.thinking']);

  await daemon.post('/api/runtime/tasks/w1/pause');
  await daemon.post('/api/runtime/tasks/w1/message', { message: 'end this step' });
  await expectActiveStates(page, ['parked', 'parked.paused']);
  expect(await page.locator('.label.taken').allTextContents()).toEqual(['[pauseRequested]']);
  await expectAccessible(page);

  const context = page.getByRole('region', { name: 'Context' });
  await page.getByRole('button', { name: 'Step back' }).click();
  await expectActiveStates(page, ['running', 'running.deciding']);
  await expectText(context, /pauseRequested\s+true/);
  await page.getByRole('button', { name: /created/ }).click();
  await expectActiveStates(page, ['queued']);
  await expectText(context, /pauseRequested\s+false/);

  await daemon.post('/api/runtime/tasks/w1/kill');
  await page.getByRole('button', { name: /cancelled/ }).waitFor();
  await expectActiveStates(page, ['queued']);
  await page.keyboard.press('ArrowRight');
  await expectActiveStates(page, ['running', 'running.deciding']);
  await page.getByRole('button', { name: 'Latest' }).click();
  await expectActiveStates(page, ['cancelled']);
  await page.getByText('Its actor has stopped').waitFor();

  await page.reload();
  await page.getByText('it has already ended').waitFor();
});

test('the page follows the new actor after a restart', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ waits }));
  await daemon.startRun('watched');
  const page = await open(daemon, '#/inspector/w1');
  await expectActiveStates(page, ['running', 'running.thinking']);
  await daemon.crashAndRestart('--paused');
  await expectActiveStates(page, ['parked', 'parked.paused']);
});

test('an actor that was lost in a restart is shown as stopped', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: [createToolStep('shell', { command: 'sleep 600' }), ...waits] }),
  );
  await daemon.startRun('Go');
  const { id } = await daemon.waitForRow({ kind: 'process' });
  const page = await open(daemon, `#/inspector/${id}`);
  await expectText(page.locator('main header'), 'Live');
  await daemon.crashAndRestart();
  await expectText(page.locator('main header'), 'Its actor has stopped');
});

test("an MCP server's connection is listed, and its chart follows a reconnection", async () => {
  const daemon = await startDaemon({
    mcp: { ref: REFERENCE_SERVER, missing: { command: 'no-such-program' } },
  });
  const page = await open(daemon, '#/inspector');
  const actors = page.getByRole('table', { name: 'Live actors' });
  await expectText(actors, /mcp\/missing.*backing_off.*mcp\/ref.*active\.connected/s);
  await expectAccessible(page);

  await page.getByRole('searchbox').fill('mcp/ref');
  await expectText(actors.getByRole('link'), /^mcp\/ref$/);
  await actors.getByRole('link').click();
  await expectActiveStates(page, ['active', 'active.connected']);
  const connectedSteps = page.getByRole('button', { name: /CONNECTED/ });
  const stepCount = await connectedSteps.count();
  await daemon.post('/api/mcp/servers/ref/reconnect');
  await expect.poll(() => connectedSteps.count()).toBeGreaterThan(stepCount);
  await expectAccessible(page);

  await page.goto(`${daemon.url}/#/inspector?actor=mcp/unknown`);
  await page.getByText('There is no live service actor named "mcp/unknown"').waitFor();
});

test("a remote node's parallel states are shown until the node stops", async () => {
  const daemon = await startFleet({});
  const node = await daemon.addNode('builder');
  const page = await open(daemon, '#/inspector');
  await page.getByRole('link', { name: 'node/builder' }).click();
  const state = page.getByRole('status', { name: 'State' });
  await expectText(state, /leased\.session\.serving, leased\.lease\.valid/);
  await node.stop();
  await expectText(state, 'stopped');
});

test("an ACP prompt's actor is shown as stopped once its run is killed", async () => {
  const daemon = await startAcpDaemon(createScriptedAgent());
  const { work_id } = await daemon.startRun('unresponsive');
  const page = await open(daemon, '#/inspector');
  await page.getByRole('link', { name: `acp/${work_id}` }).click();
  await expectActiveStates(page, ['running', 'running.within_budget']);
  await daemon.post(`/api/runtime/tasks/${work_id}/kill`);
  await expectText(page.locator('main header'), 'Its actor has stopped');
});

test('every machine renders with no live actor, and no label overlaps a label or a state', async () => {
  const daemon = await startDaemon();
  const page = await open(daemon, '#/inspector');
  await page.getByText('No actor is live').waitFor();
  await expectAccessible(page);
  for (const { machine, states } of (await daemon.get('/api/machines')).machines) {
    await page.goto(`${daemon.url}/#/inspector?machine=${machine}`);
    await page.getByRole('img', { name: `The ${machine} machine` }).waitFor();
    expect(await page.locator('.state').count()).toBe(states.length);
    await expectNoOverlap(page.locator('.label-box, .leaf > rect'));
  }
});
