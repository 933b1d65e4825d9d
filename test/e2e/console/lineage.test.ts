import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { createToolStep, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import {
  createBatchSteps,
  getDialog,
  expectNoOverlap,
  getTreeLine,
  getPanel,
  clickButton,
  createFileWaitStep,
  navigateTo,
  LONG_WAIT_STEP,
} from './fixtures.ts';

const open = useBrowser();

test('a new user starts the example, sees its tree, and kills it with verification', async () => {
  const daemon = await startDaemon();
  const page = await open(daemon);
  await clickButton(page, 'Run the example');
  await clickButton(getDialog(page), 'Start');
  for (const name of ['Describe this machine', 'Survey the workspace', 'Watch the clock'])
    await expectText(page.getByRole('tree'), name);
  await expect.poll(() => page.getByRole('treeitem', { name: /Executing/ }).count()).toBe(3);
  const processes = (await daemon.listRows()).filter(({ kind }) => kind === 'process');
  expect(await getPanel(page).getByRole('link', { name: 'Inspect' }).getAttribute('href')).toBe(
    '#/inspector/w1',
  );

  await clickButton(getPanel(page), 'Kill');
  await expectText(getDialog(page), 'This ends 11 items, with 3 processes');
  await clickButton(getDialog(page), 'Kill');
  await expectText(getDialog(page), 'Verified gone: 11 items');
  await expectAccessible(page);
  await clickButton(getDialog(page), 'Close');
  await expectText(getTreeLine(page, 'w1'), 'Killed');
  expect(await daemon.listRows()).toEqual([]);
  for (const { pid } of processes) expect(() => process.kill(pid, 0)).toThrow('ESRCH');
});

test('a large batch collapses into counts, expands into a virtual list, and is killed as a whole', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      lead: [...createBatchSteps(500, 'member'), LONG_WAIT_STEP],
      member: [LONG_WAIT_STEP],
    }),
  );
  const { work_id } = await daemon.startRun('Go');
  const page = await open(daemon);
  const { id } = await waitUntil(async () => (await daemon.get('/api/runtime/tasks')).batches[0]);
  await expectText(getTreeLine(page, id), /500\s+running/);
  expect(await page.getByRole('treeitem', { name: /Member/ }).count()).toBe(0);

  await clickButton(page, `Unfold ${id}`);
  await expectText(page.getByRole('tree'), 'Member 0');
  expect(await page.getByRole('treeitem').count()).toBeLessThan(60);

  await getTreeLine(page, id).hover();
  await clickButton(page, `Kill ${id}`);
  await expectText(getDialog(page), 'This ends 500 items');
  await clickButton(getDialog(page), 'Kill');
  await expectText(getDialog(page), 'Verified gone: 500 items');
  await expectText(getTreeLine(page, id), /500\s+killed/);
  await expect.poll(async () => (await daemon.listRows()).map(({ id }) => id)).toEqual([work_id]);
});

test('the graph of a large job keeps the top levels and the selection, and counts omitted nodes', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ lead: createBatchSteps(250, 'member'), member: [LONG_WAIT_STEP] }),
  );
  await daemon.startRun('Go');
  await daemon.waitForRow({ kind: 'tool_call', parked_on: 'join' });
  const { id } = await daemon.waitForRow({ name: 'sub-agent: Member 249' });
  const page = await open(daemon, `#/lineage/${id}?view=graph`);
  const graph = page.getByRole('group', { name: 'Graph of w1' });

  await expectText(page.getByRole('main'), 'This draws 200 of 254 items');
  await clickButton(graph, 'Fit View');
  await expectText(graph.getByRole('link', { name: /^batch/ }), '+54');
  await expectText(graph.getByRole('link', { name: /^sessions_spawn/ }), 'Joining');
  await expectText(graph.locator('[aria-current=true]'), 'Member 249');
});

test('a parked delivery is shown, and is not delivered after it is killed', async () => {
  const daemon = await startDaemon({
    ...createPlaybookConfig({ main: [LONG_WAIT_STEP] }),
    limits: { steer_queue: 1 },
  });
  const { work_id } = await daemon.startRun('Go');
  await daemon.post(`/api/runtime/tasks/${work_id}/message`, { message: 'First', mode: 'next' });
  const page = await open(daemon, `#/lineage/${work_id}`);
  await clickButton(getPanel(page), 'Steer');
  await page.getByLabel('Message').fill('Second');
  await clickButton(getDialog(page), 'Send');
  await expectText(page.getByLabel('Notifications'), 'not queued yet');

  const { id, delivery_id } = await daemon.waitForRow({ parked_on: 'queue_full', kind: 'tool_call' });
  await expectText(getTreeLine(page, id), 'Queue full');
  await navigateTo(page, 'Messages');
  const receipt = page.getByRole('row', { name: /Second/ });
  await expectText(receipt, 'Parked');
  await clickButton(receipt, 'Kill');
  await clickButton(getDialog(page), 'Kill');
  await expectText(getDialog(page), 'Verified gone: 1 item');
  await clickButton(getDialog(page), 'Close');
  await expectText(receipt, /^\s*Killed/);
  expect(await daemon.get(`/api/deliveries/${delivery_id}`)).toMatchObject({ state: 'killed' });
});

test('a command is reviewed and approved from its line in the tree', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: [createToolStep('shell', { command: 'touch ran' })] }, {}),
  );
  const page = await open(daemon);
  const { work_id } = await daemon.startRun('Go');
  await clickButton(page.getByRole('tree'), 'Review');
  await expectText(getDialog(page), 'touch ran');
  expect(existsSync(join(daemon.workspace, 'ran'))).toBe(false);
  await clickButton(getDialog(page), 'Approve');
  await expectText(getTreeLine(page, work_id), 'Succeeded');
  expect(existsSync(join(daemon.workspace, 'ran'))).toBe(true);
});

test('an agent is topped up, paused and resumed from the item panel', async () => {
  const config = createPlaybookConfig({ main: [createFileWaitStep('go'), { say: 'Done' }] });
  Object.assign(config.playbooks.main, { usd_per_mtok_in: 1000, usd_per_mtok_out: 10 });
  const daemon = await startDaemon(config);
  const { work_id } = await daemon.startRun('Go', { budget_usd: 0.0001, on_budget: 'park' });
  const page = await open(daemon, `#/lineage/${work_id}`);
  await expectText(getTreeLine(page, work_id), 'Needs budget');
  await clickButton(getPanel(page), 'Top up');
  await getDialog(page).getByRole('spinbutton').fill('100');
  await clickButton(getDialog(page), 'Top up');
  await expectText(getTreeLine(page, work_id), 'Acting');

  await clickButton(getPanel(page), 'Pause');
  await expectText(getTreeLine(page, work_id), 'Pausing');
  writeFileSync(join(daemon.workspace, 'go'), '');
  await expectText(getTreeLine(page, work_id), 'Paused');
  await clickButton(getPanel(page), 'Resume');
  await expectText(getTreeLine(page, work_id), /Succeeded[^]*\$\d/);
});

test('work that ended before the page loaded can be browsed, searched and shown as a graph', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ lead: createBatchSteps(3, 'member'), member: [{ say: 'Mine is done' }] }),
  );
  await daemon.post('/webhook', { message: 'Count 100% of the sheep' });
  const page = await open(daemon);
  await expectText(page.getByRole('tree'), 'Member 2');

  const results = page.getByRole('table').getByRole('link');
  await page.getByRole('searchbox').fill('0% OF');
  await expect.poll(() => results.allInnerTexts()).toEqual([expect.stringContaining('gateway:webhook')]);
  await page.getByRole('searchbox').fill('m_mber');
  await expectText(page.getByRole('main'), 'Nothing matches');
  await page.getByRole('searchbox').fill('member 1');
  await results.filter({ hasText: 'Member 1' }).click();
  await expectText(getPanel(page), 'Mine is done');

  await clickButton(page, 'Graph');
  await page.reload();
  const graph = page.getByRole('group', { name: 'Graph of w1' });
  await expect.poll(() => graph.getByRole('link', { name: /Succeeded|succeeded/ }).count()).toBe(7);
  await expect.poll(() => graph.locator('.svelte-flow__edge').count()).toBe(6);
  await expectNoOverlap(graph.getByRole('link', { name: /Succeeded|succeeded/ }));
  await graph.getByRole('link', { name: /Member 2/ }).click();
  await expectText(getPanel(page).getByRole('heading'), 'Member 2');
  await expectAccessible(page);
});

test('work with no recent activity is flagged, and its time axis extends', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: [createToolStep('shell', { command: 'true' }), LONG_WAIT_STEP] }),
  );
  const { work_id } = await daemon.startRun('Go');
  const page = await open(daemon);
  await expectText(page.getByRole('tree'), /Thinking[^]*Succeeded/);
  expect(await getTreeLine(page, work_id).innerText()).not.toContain('Silent');
  await page.clock.setFixedTime(Date.now() + 300_000);
  await expectText(getTreeLine(page, work_id), 'Silent for 5m');
  await expectText(getTreeLine(page, work_id).locator('.timeline'), /^0\s+2m\s+4m$/);
});

test('an item is selected and killed with the keyboard only', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [LONG_WAIT_STEP] }));
  const [older, newer] = [await daemon.startRun('Older'), await daemon.startRun('Newer')];
  const page = await open(daemon);
  await page.getByRole('tree').focus();
  for (const key of ['ArrowDown', 'ArrowDown', 'x']) await page.keyboard.press(key);
  await expectText(getDialog(page), `Kill ${older.work_id}`);
  for (const key of ['Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
  await expectText(getDialog(page), 'Verified gone');
  expect((await daemon.listRows()).map(({ id }) => id)).toEqual([newer.work_id]);
});

test('a run id in the URL selects that run, and the graph shows its job', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [LONG_WAIT_STEP] }));
  const { run_id, work_id } = await daemon.startRun('Older');
  await daemon.startRun('Newer');
  const page = await open(daemon, `#/lineage/${run_id}?view=graph`);
  await expectText(page.getByRole('group', { name: `Graph of ${work_id}` }), 'Older');
  await clickButton(page, 'Tree');
  await expectText(page.getByRole('treeitem', { selected: true }), 'Older');
});

test('a linked job stays in the viewport when newer history loads above it', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [{ say: 'Done.' }] }));
  const { work_id } = await daemon.startRun('Linked');
  await Promise.all(Array.from({ length: 60 }, () => daemon.post('/webhook', { message: 'Newer' })));
  const page = await open(daemon, '#/tools');
  const lineVisible = getTreeLine(page, work_id).waitFor();
  await page.route('**/api/runtime/history?*', (route) => lineVisible.then(() => route.continue()));
  await page.goto(`${daemon.url}/#/lineage/${work_id}`);
  await expect.poll(() => page.getByRole('treeitem').count()).toBeGreaterThan(10);
  const getLineTop = async () => (await getTreeLine(page, work_id).boundingBox()).y;
  await expect.poll(getLineTop).toBeLessThan(page.viewportSize().height);
});
