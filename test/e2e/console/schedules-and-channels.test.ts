import { expect, onTestFinished, test } from 'vitest';
import { getChannel, ECHO, startWithChannel } from '../../integration/channels/fixtures.ts';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { startModelServer } from '../../support/model-server.ts';
import { startTelegram, createTelegramError } from '../../support/telegram.ts';
import { clickButton } from './fixtures.ts';

const open = useBrowser();

test('a schedule is added, run, edited, paused and deleted from its page', async () => {
  const telegram = await startTelegram();
  const daemon = await startWithChannel(telegram);
  const getSchedule = () => daemon.get('/api/schedules/report');
  const page = await open(daemon, '#/schedules');
  const dialog = page.getByRole('dialog');
  await expectText(page.locator('main'), 'Nothing is scheduled');

  await clickButton(page, 'New schedule');
  await dialog.getByLabel('Name').fill('report');
  await dialog.getByLabel('Pattern').fill('61 * * * *');
  await expectText(dialog, 'Invalid value for minute: 61');
  await dialog.getByLabel('Pattern').fill('0 9 1 1 *');
  await dialog.getByLabel('Time zone').fill('Europe/Paris');
  await dialog.getByLabel('Message').fill('<b>news</b>');
  await dialog.getByLabel('Send the result to').selectOption('chat: 222');
  await expectAccessible(page);
  await clickButton(dialog, 'Save');
  await expectText(page.locator('main'), '0 9 1 1 * (Europe/Paris)');

  await clickButton(page, 'Run now');
  await expectText(page.getByRole('table', { name: 'Runs' }), /Succeeded.*You said: <b>news<\/b>/s);
  await expect
    .poll(() => telegram.sent)
    .toMatchObject([{ to: '222', text: 'report:\nYou said: <b>news</b>' }]);
  await expectAccessible(page);

  await clickButton(page, 'Edit');
  await clickButton(dialog, 'Interval');
  await dialog.getByLabel('Every').fill('2');
  await clickButton(dialog, 'Save');
  await expect
    .poll(getSchedule)
    .toMatchObject({ definition: { every_seconds: 7200, deliver: { recipient: '222' } } });

  await page.goto(`${daemon.url}/#/schedules`);
  await clickButton(page.getByRole('table', { name: 'Schedules' }), 'Pause');
  await expect.poll(getSchedule).toMatchObject({ state: 'paused' });
  await page.getByRole('link', { name: 'report' }).click();
  await clickButton(page, 'Delete');
  await clickButton(dialog, 'Delete');
  await expect.poll(() => daemon.get('/api/schedules')).toMatchObject({ total: 0 });
});

test('the channels page sends a message, shows a send error, and lists an unauthorized sender', async () => {
  const telegram = await startTelegram();
  const daemon = await startWithChannel(telegram);
  telegram.simulateMessage(999, 'hello?');
  const page = await open(daemon, '#/channels');
  const dialog = page.getByRole('dialog');
  await expectText(page.locator('main'), /Ignored.*999/);

  telegram.next.push(createTelegramError(400, 'Bad Request: chat not found'));
  await clickButton(page, 'Send');
  await dialog.getByLabel('Message').fill('Deploy is done');
  await clickButton(dialog, 'Send');
  await expectText(dialog, 'chat not found');
  await dialog.getByRole('combobox').selectOption('222');
  await clickButton(dialog, 'Send');
  await expect.poll(() => telegram.sent).toMatchObject([{ to: '222', text: 'Deploy is done' }]);
  await expectText(page.getByRole('table', { name: 'Messages' }), /Sent.*Failed.*chat not found/s);
  await expectAccessible(page);
});

test('a long outbox does not shrink the channel list', async () => {
  const telegram = await startTelegram();
  const daemon = await startWithChannel(telegram);
  await daemon.post('/api/channels/chat/send', { recipient: '222', message: 'Hello' });
  const page = await open(daemon, '#/channels', { viewport: { width: 1000, height: 260 } });
  await expectText(page.getByRole('table', { name: 'Messages' }), 'Hello');
  const list = page.getByRole('group', { name: 'Channels' });
  expect(await list.evaluate(({ scrollHeight, clientHeight }) => scrollHeight - clientHeight)).toBe(0);
});

test('the health page probes a provider and a channel, and shows the results', async () => {
  const server = await startModelServer({
    protocol: 'openai',
    reply: () => ({ status: 503, error: 'Overloaded' }),
  });
  onTestFinished(() => server.close());
  const providers = { local: { kind: 'openai-compatible', base_url: server.url } };
  const daemon = await startWithChannel(await startTelegram(), {
    ...ECHO,
    providers,
    agents: { main: { model: 'local/small' } },
  });
  const page = await open(daemon, '#/health');
  const models = page.getByRole('table', { name: 'Model health' });
  await expectText(models, 'Not used yet');

  await clickButton(models, 'Probe');
  await expectText(models, /Degraded.*100%.*Overloaded/s);
  expect(server.requests).toHaveLength(1);
  await clickButton(page.getByRole('table', { name: 'Channel health' }), 'Probe');
  await expectText(page.locator('body'), 'Signed in as @troupe_bot');
  expect((await getChannel(daemon)).health).toMatchObject({ state: 'up', calls: 1 });
  await expectAccessible(page);
});
