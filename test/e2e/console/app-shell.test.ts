import { expect, test } from 'vitest';
import { runPlan } from '../../integration/plans/fixtures.ts';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { getDialog, clickButton, LONG_WAIT_STEP } from './fixtures.ts';

const open = useBrowser();

test('a sign-in link works once, and the browser stays signed in until it signs out', async () => {
  const daemon = await startDaemon();
  const page = await open(daemon, '', { signIn: false });
  await expectText(page.getByRole('main'), 'troupe console');
  await expectAccessible(page);

  const { url } = (await daemon.post('/api/console/links')).body;
  await page.goto(url);
  await page.getByRole('link', { name: 'Diagnostics' }).click();
  await expectText(page.getByRole('main'), 'Nothing has gone wrong');
  expect(await page.title()).toBe('Diagnostics · Troupe');
  await expectAccessible(page);

  await page.getByRole('button', { name: 'Sign out' }).click();
  await expectText(page.getByRole('main'), 'Sign in to Troupe');
  await page.goto(url);
  await expectText(page.getByRole('main'), 'expired or was already used');
});

test('a page that updates its own URL is not remounted', async () => {
  const daemon = await startDaemon();
  const { work_id } = await runPlan(daemon, { tasks: [{ id: 'a', command: 'true' }] });
  const page = await open(daemon, '#/jobs');
  await expectText(page.getByRole('heading'), 'Jobs');
  // The page sets the plan id when the list loads, so delay that response until `heading` has resolved.
  const heading = page.getByRole('heading', { name: 'Supervisor' }).elementHandle();
  await page.route('**/api/plans?*', (route) => heading.then(() => route.continue()));

  await page.goto(`${daemon.url}/#/supervisor`);
  await page.getByRole('region', { name: 'Record' }).waitFor();
  expect(page.url()).toContain(`#/supervisor/${work_id}`);
  expect(await (await heading).evaluate(({ isConnected }) => isConnected)).toBe(true);
});

test('a dialog without a submit button cannot be submitted with the keyboard', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig(
      { main: [LONG_WAIT_STEP], asks: [createToolStep('shell', { command: 'true' })] },
      {},
    ),
  );
  await daemon.startRun('Before');
  const page = await open(daemon, '#/overview');
  const posts = [];
  page.on('request', (request) => request.method() === 'POST' && posts.push(new URL(request.url()).pathname));
  await clickButton(page, 'Kill all');
  await clickButton(getDialog(page), 'Kill');
  await expectText(getDialog(page), 'Verified gone');
  await getDialog(page).press('Control+Enter');
  await page.keyboard.press('Escape');

  const { work_id } = await daemon.startRun('After', { agent: 'asks' });
  await clickButton(page, 'Review');
  await getDialog(page).getByRole('textbox', { name: 'Reason for a denial' }).fill('Not today');
  await page.keyboard.press('Enter');
  await clickButton(getDialog(page), 'Deny');
  await expect.poll(() => daemon.listEvents(work_id, 'approval_decided')).toHaveLength(1);
  expect(posts).toEqual(['/api/runtime/kill', expect.stringContaining('/api/approvals/')]);
});
