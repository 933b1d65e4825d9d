import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  ORDER,
  startUnconfiguredDaemon,
  startWorkflow,
  waitForState,
} from '../../integration/examples/fixtures.ts';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { Daemon } from '../../support/daemon.ts';
import { clickButton, expectNoOverlap, getDialog, getPanel, navigateTo } from './fixtures.ts';

const open = useBrowser();
const REVIEW_APP = join(import.meta.dirname, 'review-app.js');

const getCard = (page, name) => page.getByRole('region', { name, exact: true });
const getStatus = (page) => page.getByRole('status', { name: 'State' });
const expectActiveLeaves = (page, states) =>
  expect
    .poll(() =>
      page.locator('.leaf.active').evaluateAll((nodes) => nodes.map(({ dataset }) => dataset.state)),
    )
    .toEqual(states);
const expectBadge = (page, state, text) =>
  expect
    .poll(async () =>
      (await page.locator(`[data-state="${state}"] > .corner`).allTextContents()).join().trim(),
    )
    .toMatch(text);

async function sendEvent(page, type, fields) {
  await clickButton(page.getByRole('group', { name: 'Events' }), type);
  if (fields) await getDialog(page).getByLabel('Fields').fill(fields);
  await clickButton(getDialog(page), 'Send');
  await getDialog(page).waitFor({ state: 'detached' });
}

test('with no config, a user starts the examples, answers a question and sends events', async () => {
  const daemon = await startUnconfiguredDaemon();
  const page = await open(daemon, '#/workflows');
  await clickButton(getCard(page, 'triage'), 'Start');
  await clickButton(getDialog(page), 'Start');
  await expectActiveLeaves(page, ['deciding']);
  await expectBadge(page, 'deciding', /^2d 23h$|^3d 00h$/);
  await expectText(getCard(page, 'Children'), /Succeeded.*Succeeded.*Needs an answer/s);
  await expectAccessible(page);
  await expectText(getPanel(page), 'What should happen to "Checkout returns 500"?');
  await getPanel(page).getByLabel('fix_now').check();
  await clickButton(getPanel(page), 'Answer');
  await expectText(getCard(page, 'Output'), '"action": "fix_now"');
  await expectText(getStatus(page), 'Succeeded');

  const waitingId = await startWorkflow(daemon, 'order', ORDER, { key: 'A-1' });
  const paidId = await startWorkflow(daemon, 'order', ORDER, { key: 'A-2' });
  await navigateTo(page, 'Workflows');
  await expectBadge(page, 'payment.waiting', /^2$/);
  await expectAccessible(page);
  await getCard(page, 'order').getByRole('link', { name: 'Open' }).click();
  await getCard(page, 'Runs').getByRole('link', { name: 'A-2' }).click();
  await expectBadge(page, 'payment', /^1[45]m \d\ds$/);
  await expectNoOverlap(page.locator('.label-box, .leaf > rect'));
  await sendEvent(page, 'PAY');
  await expectActiveLeaves(page, ['shipping']);
  await expectText(
    page.getByRole('group', { name: 'Events' }).getByRole('button'),
    /^(SHIP\nCANCEL|CANCEL\nSHIP)$/,
  );

  await daemon.crashAndRestart();
  await page.reload();
  await getCard(page, 'History').getByRole('button', { name: /PAY/ }).click();
  await expectActiveLeaves(page, ['payment.charging']);
  expect((await page.locator('.label.taken').allTextContents()).join().trim()).toBe('PAY');
  await expectText(getCard(page, 'History'), 'tok_visa');
  await clickButton(page, 'Latest');
  await expectActiveLeaves(page, ['shipping']);

  await page.getByRole('link', { name: 'order', exact: true }).click();
  await expectBadge(page, 'shipping', /^1$/);
  await expectAccessible(page);
  await page.getByLabel('Filter by state').selectOption('payment');
  await expectText(getCard(page, 'Runs').getByRole('link'), new RegExp(`^${waitingId}\\s*A-1$`));

  await page.goto(`${daemon.url}/#/lineage/${paidId}`);
  await expectText(getPanel(page), /PAY\s+payment\.charging/);
  await getPanel(page).getByRole('link', { name: 'Chart' }).click();
  await clickButton(page, 'Kill');
  await getDialog(page).getByRole('button', { name: /^Kill/ }).click();
  await expectText(getStatus(page), 'Killed');
  await getCard(page, 'Waiting for').waitFor({ state: 'detached' });
});

test('a run with parallel and history states is paused, fails, is retried and outlives its code', async () => {
  const daemon = await new Daemon().configure({}).start('--app', REVIEW_APP);
  const id = await startWorkflow(daemon, 'review');
  const page = await open(daemon, `#/workflows?run=${id}`);
  await expectActiveLeaves(page, ['open.checks.legal.pending', 'open.checks.security.pending']);
  await expectNoOverlap(page.locator('.label-box, .leaf > rect'));

  await sendEvent(page, 'SIGN', '{"name": "<img src=x>"}');
  await expectText(getCard(page, 'Context'), '<img src=x>');
  await sendEvent(page, 'HOLD');
  await expectActiveLeaves(page, ['on_hold']);
  await sendEvent(page, 'RELEASE');
  await expectActiveLeaves(page, ['open.checks.legal.signed', 'open.checks.security.pending']);

  await clickButton(page, 'Pause');
  await expectText(getStatus(page), 'Paused');
  await page.mouse.move(0, 0);
  await clickButton(page, 'Resume');
  await expectText(getStatus(page), 'Open');

  await daemon.post(`/api/runs/${id}/events`, { type: 'THROW' });
  await expectText(page.getByRole('alert'), 'The action failed');
  await page.mouse.move(0, 0);
  await clickButton(page, 'Retry');
  await expectText(getStatus(page), 'Open');
  await waitForState(daemon, id, { open: { checks: { legal: 'signed', security: 'pending' } } });

  const { token } = (await daemon.post('/api/tokens', { name: 'auditor', role: 'viewer' })).body;
  const viewerPage = await open(daemon, `#/workflows?run=${id}`, { token });
  await expectText(viewerPage.getByRole('group', { name: 'Events' }), 'HOLD');
  expect(await viewerPage.getByRole('group', { name: 'Events' }).getByRole('button').count()).toBe(0);

  await daemon.crashAndRestart();
  await expectText(getStatus(page), 'Needs migration');
  await expectText(page.locator('main'), 'version 1 of workflow "review"');
  await navigateTo(page, 'Workflows');
  await page.getByText('No workflows').waitFor();
});
