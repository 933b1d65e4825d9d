import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { issueToken } from '../../integration/access/fixtures.ts';
import { callJsonTool } from '../../integration/memory/fixtures.ts';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { getDialog, clickButton, LONG_WAIT_STEP } from './fixtures.ts';

const open = useBrowser();

const HOURLY = { every_seconds: 3600 };
const APPROVAL_CONFIG = createPlaybookConfig(
  { main: [createToolStep('shell', { command: 'touch {{message}}' }), LONG_WAIT_STEP] },
  {},
);

async function getCenter(locator) {
  const { x, y, width, height } = await locator.boundingBox();
  return [x + width / 2, y + height / 2];
}

async function openTwoApprovals(options = {}) {
  const daemon = await startDaemon(APPROVAL_CONFIG);
  const first = await daemon.startRun('first');
  await daemon.waitForRow({ parked_on: 'approval' });
  await daemon.startRun('second');
  const page = await open(daemon, '#/approvals', options);
  const buttons = page.getByRole('button', { name: 'Approve', exact: true });
  await expect.poll(() => buttons.count()).toBe(2);
  return { daemon, page, first, buttons, center: await getCenter(buttons.first()) };
}

test.each([
  { input: 'mouse', options: {} },
  { input: 'touch', options: { hasTouch: true, isMobile: true, viewport: { width: 390, height: 844 } } },
])(
  'a withdrawn approval keeps its position, so $input input at that position approves nothing',
  async ({ options }) => {
    const { daemon, page, first, buttons, center } = await openTwoApprovals(options);
    const secondCenter = await getCenter(buttons.last());
    if (!options.hasTouch) await page.mouse.move(...center);
    await daemon.post(`/api/runtime/tasks/${first.work_id}/kill`);
    await expectText(page.getByRole('main'), 'Withdrawn');
    await (options.hasTouch ? page.touchscreen.tap(...center) : page.mouse.click(...center));

    expect(await getCenter(buttons)).toEqual(secondCenter);
    await expectAccessible(page);
    expect((await daemon.get('/api/approvals')).approvals).toMatchObject([
      { subject: expect.stringContaining('second') },
    ]);
    await (options.hasTouch ? buttons.tap() : buttons.click());
    await expect.poll(() => existsSync(join(daemon.workspace, 'second'))).toBe(true);
    await page.mouse.move(0, 0);
    await expect.poll(() => page.getByRole('main').getByRole('region').count()).toBe(0);
  },
);

test('a second click on Approve does not approve the next command', async () => {
  const { daemon, page, center } = await openTwoApprovals();
  await page.mouse.click(...center);
  await expectText(page.getByRole('main'), /1 waiting[^]*Approved/);
  await page.mouse.click(...center);
  await page.mouse.move(0, 0);
  await expect.poll(() => page.getByRole('main').getByRole('region').count()).toBe(1);
  expect((await daemon.get('/api/approvals')).approvals).toMatchObject([
    { subject: expect.stringContaining('second') },
  ]);
});

test('one click is ignored after another row or action has moved under the pointer', async () => {
  const daemon = await startDaemon();
  for (const name of ['a', 'b']) await daemon.post('/api/schedules', { name, ...HOURLY, command: 'true' });
  const page = await open(daemon, '#/schedules');
  const warnings = page.getByText('changed under the pointer');
  const runButtons = page.getByRole('button', { name: 'Run now' });
  await runButtons.first().hover();
  const [x, y] = await getCenter(runButtons.first());
  await daemon.request('DELETE', '/api/schedules/a');
  await expect.poll(() => runButtons.count()).toBe(1);
  await page.mouse.click(x + 2, y + 1);
  await expect.poll(() => warnings.count()).toBe(1);
  expect((await daemon.get('/api/schedules/b')).last_run).toBeNull();
  await page.mouse.click(x + 2, y + 1);
  await page.getByText('Started as').waitFor();

  await clickButton(
    page.getByRole('region', { name: 'Notifications' }).locator('div', { has: warnings }),
    'Dismiss',
  );
  await page.getByRole('button', { name: 'Pause' }).hover();
  await daemon.post('/api/schedules/b/pause');
  await clickButton(page, 'Resume');
  await expect.poll(() => warnings.count()).toBe(1);
  expect((await daemon.get('/api/schedules/b')).state).toBe('paused');
});

test('a stale edit of a memory or schedule is rejected, and succeeds after reopening the form', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [LONG_WAIT_STEP] }));
  await callJsonTool(daemon, 'memory_store', { content: 'Old text' });
  const getMemory = async () => (await daemon.get('/api/memory')).memories[0];
  const page = await open(daemon, '#/memory');
  await clickButton(page, 'Edit');
  await daemon.request('PATCH', `/api/memory/${(await getMemory()).id}`, { content: 'New text' });
  await getDialog(page).getByLabel('Category').fill('ops');
  await clickButton(getDialog(page), 'Save');
  await expectText(getDialog(page), 'has changed since it was read');
  await clickButton(getDialog(page), 'Cancel');
  await clickButton(page, 'Edit');
  await getDialog(page).getByLabel('Category').fill('ops');
  await clickButton(getDialog(page), 'Save');
  await expect.poll(getMemory).toMatchObject({ content: 'New text', category: 'ops' });

  const definition = { name: 'report', ...HOURLY, message: 'Old message' };
  await daemon.post('/api/schedules', definition);
  await page.goto(`${daemon.url}/#/schedules/report`);
  await expectText(page.getByRole('main'), 'Old message');
  await clickButton(page, 'Edit');
  await daemon.request('PUT', '/api/schedules/report', { ...definition, message: 'New message' });
  await clickButton(getDialog(page), 'Save');
  await expectText(getDialog(page), 'has changed since it was read');
  expect((await daemon.get('/api/schedules/report')).definition.message).toBe('New message');
});

test('the config review lists references to a removed agent, and the page reports a deleted file', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: [LONG_WAIT_STEP], helper: [LONG_WAIT_STEP] }),
  );
  await issueToken(daemon, 'ci', 'client', { agents: ['helper'] });
  await daemon.post('/api/schedules', { name: 'report', ...HOURLY, message: 'x', agent: 'helper' });
  const page = await open(daemon, '#/config');
  await page.getByRole('textbox', { name: 'Config file' }).click();
  await page.keyboard.press('ControlOrMeta+a');
  await page.keyboard.insertText(
    readFileSync(daemon.configFile, 'utf8').replace('agents.helper', 'agents.other'),
  );
  await clickButton(page, 'Review changes');
  await expectText(page.getByRole('main'), /token "ci" names the agent "helper"[^]*schedule "report"/);
  await expectText(page.getByRole('status', { name: 'Problems' }), '2 broken references');
  await expectAccessible(page);
  await clickButton(page, 'Save and apply');
  await page.getByText('Saved.').waitFor();

  rmSync(daemon.configFile);
  await page.reload();
  await expectText(page.getByRole('main'), 'This file was deleted');
});
