import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { createToolStep, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import {
  createBatchSteps,
  getDialog,
  getTreeLine,
  getLog,
  getPanel,
  clickButton,
  createFileWaitStep,
  navigateTo,
  LONG_WAIT_STEP,
} from './fixtures.ts';

const open = useBrowser();
const PHONE = { viewport: { width: 375, height: 700 }, hasTouch: true };

test('a crash is shown with its exit class, signal and stderr, and its job can be retried', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [LONG_WAIT_STEP] }));
  const { work_id } = (await daemon.post('/webhook?mode=async', { message: 'Go', mode: 'process' })).body;
  const page = await open(daemon, '#/diagnostics');
  const { pid } = await waitUntil(async () => (await daemon.listRows()).find(({ pid }) => pid));
  process.kill(pid, 'SIGKILL');

  await clickButton(page.getByRole('row', { name: /Crashed/ }), 'Details');
  const [{ payload }] = await daemon.listEvents(work_id, 'agent_crashed');
  for (const text of ['process_crash', 'SIGKILL', payload.stderrPath, payload.recovery])
    await expectText(getDialog(page), text);
  await clickButton(getDialog(page), 'Close');
  await navigateTo(page, 'Agents');
  await expectText(page.getByRole('row', { name: work_id }), 'Crashed');

  await navigateTo(page, 'Jobs');
  await clickButton(page, 'Retry');
  await expectText(page.getByRole('row', { name: work_id }), /Running\s+Attempt 2/);
  await daemon.waitForRow({ id: work_id, attempt: 2 });
});

test('a session is created, exchanges messages, and shows the error of a failed turn', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      main: [{ say: 'You said *{{message}}*' }],
      broken: [{ fail: 'The model is away.' }],
    }),
  );
  const page = await open(daemon);
  const startSession = async (agent) => {
    await navigateTo(page, 'Sessions');
    await clickButton(page, 'New session');
    await getDialog(page).getByLabel('Agent').selectOption(agent);
    await clickButton(getDialog(page), 'Start');
  };
  const sendMessage = async (message) => {
    await page.getByRole('textbox', { name: 'Message' }).fill(message);
    await page.keyboard.press('Enter');
  };

  await startSession('main');
  await sendMessage('one');
  await expectText(getLog(page), 'You said one');
  await sendMessage('two');
  await expectText(getLog(page), /You said one[^]*You said two/);
  await expectAccessible(page);
  expect(await daemon.get('/api/sessions')).toMatchObject([{ agent: 'main', message_count: 4 }]);

  await startSession('broken');
  await sendMessage('three');
  await expectText(getLog(page).getByRole('alert'), 'The model is away.');
});

test('the overview counts running and failed work, and pauses and kills all work', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: [createFileWaitStep('go'), LONG_WAIT_STEP], broken: [{ fail: 'No.' }] }),
  );
  await daemon.post('/webhook', { message: 'Go', agent: 'broken' });
  await Promise.all([daemon.startRun('One'), daemon.startRun('Two')]);
  const page = await open(daemon, '#/overview');
  await expectText(page.getByRole('link', { name: /^Running/ }), '2 agents, 2 processes');
  await expectText(page.getByRole('region', { name: 'Runs and failures' }), '1 run · 1 failed');
  await expect.poll(() => page.locator('canvas').count()).toBe(2);

  await clickButton(page, 'Pause all');
  await clickButton(getDialog(page), 'Pause');
  await expectText(page.getByLabel('Notifications'), 'Pausing 2 agents');
  writeFileSync(join(daemon.workspace, 'go'), '');
  await expectText(page.getByRole('row', { name: /Paused/ }), /2$/);
  await clickButton(page, 'Kill all');
  await expectText(getDialog(page), 'This ends 2 items');
  await clickButton(getDialog(page), 'Kill');
  await expectText(getDialog(page), 'Verified gone: 2 items');
  expect(await daemon.listRows()).toEqual([]);
  await clickButton(getDialog(page), 'Close');

  // The global pause stays active after the paused work is killed.
  await expectText(page.getByRole('main'), 'schedules start no runs');
  await clickButton(page, 'Resume all');
  await expect.poll(() => daemon.get('/api/schedules')).toMatchObject({ held: false });
});

test('deny, approve and kill work in a phone viewport', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig(
      { main: [createToolStep('shell', { command: 'touch {{message}}' }), LONG_WAIT_STEP] },
      {},
    ),
  );
  const [denied, approved] = [await daemon.startRun('denied'), await daemon.startRun('approved')];
  const page = await open(daemon, '#/approvals', PHONE);
  const getCard = ({ work_id }) =>
    page.getByRole('region').filter({ has: page.locator(`[href="#/lineage/${work_id}"]`) });
  await getCard(denied).getByRole('textbox', { name: 'Reason for a denial' }).fill('Not today');
  await clickButton(getCard(denied), 'Deny');
  await expectText(page.getByRole('main'), '1 waiting');
  await clickButton(getCard(approved), 'Approve');
  await expect.poll(() => existsSync(join(daemon.workspace, 'approved'))).toBe(true);
  expect(existsSync(join(daemon.workspace, 'denied'))).toBe(false);
  expect((await daemon.listEvents(denied.work_id, 'tool_result'))[0].payload.summary).toContain('Not today');

  await clickButton(page, 'Menu');
  await navigateTo(page, 'Lineage');
  await getTreeLine(page, approved.work_id).tap();
  await clickButton(getPanel(page), 'Kill');
  await clickButton(getDialog(page), 'Kill');
  await expectText(getDialog(page), 'Verified gone');
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
});

test('a long listing is paginated, and resets to the first page when its filter changes', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ lead: createBatchSteps(60, 'member'), member: [LONG_WAIT_STEP] }),
  );
  await daemon.startRun('Lead');
  const page = await open(daemon, '#/agents');
  const rows = page.locator('tbody tr');
  await expectText(rows.first(), 'Member 59');
  await clickButton(page, 'Next');
  await expect.poll(() => rows.count()).toBe(11);
  await expectText(rows.first(), 'Member 9');
  await page.getByRole('searchbox').fill('Member 5');
  await expectText(rows.first(), 'Member 59');
  await clickButton(page, 'Ended');
  await expectText(page.getByRole('main'), 'No agent matches');
});

test('the first page loads at most 150 KB of gzipped script', async () => {
  const daemon = await startDaemon();
  const page = await open(daemon);
  await expectText(page.getByRole('main'), 'Nothing has run yet');
  const loaded = await page.evaluate(() => performance.getEntriesByType('resource').map(({ name }) => name));
  const scripts = loaded.filter((url) => url.endsWith('.js'));
  const sizes = await Promise.all(
    scripts.map(async (url) => gzipSync(await (await fetch(url)).text()).length),
  );
  expect(scripts.join()).toContain('Lineage');
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThanOrEqual(150_000);
});

test.for(['light', 'dark'])(
  'the Operate pages have no serious axe violation in %s mode',
  async (colorScheme) => {
    const config = createPlaybookConfig({
      lead: createBatchSteps(2, 'asker'),
      asker: [{ say: 'May I?', ...createToolStep('shell', { command: 'true' }) }],
      broken: [{ fail: 'No.' }],
    });
    config.agents.asker.approval = 'ask';
    const daemon = await startDaemon(config);
    const { session_id } = (await daemon.post('/api/sessions', { agent: 'broken' })).body;
    await daemon.post(`/api/sessions/${session_id}/message`, { message: 'Go' });
    await daemon.startRun('Go');
    const { id } = await daemon.waitForRow({ agent: 'asker', parked_on: 'approval' });
    await daemon.post(`/api/runtime/tasks/${id}/message`, { message: 'Hello', mode: 'next' });

    const page = await open(daemon, '', { colorScheme });
    const expectedTextByPath = {
      [`lineage/${id}`]: 'Pending',
      overview: '1 failed',
      jobs: 'Retry',
      sessions: 'Idle',
      agents: 'Needs approval',
      messages: 'Hello',
      approvals: 'Deny',
      diagnostics: 'api_error',
    };
    for (const [path, text] of Object.entries(expectedTextByPath)) {
      await page.goto(`${daemon.url}/#/${path}`);
      await expectText(page.getByRole('main'), text);
      await expectAccessible(page);
    }
  },
);
