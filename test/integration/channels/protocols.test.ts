import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { createPlaybookConfig } from '../../support/daemon.ts';
import { ALLOWED_SENDER, startSignal } from '../../support/signal.ts';
import { startTelegram } from '../../support/telegram.ts';
import { startDiscord, startSlack } from '../../support/webhooks.ts';
import { getChannel, waitUntilDrained, getOutbox, sendMessage, startWithChannel } from './fixtures.ts';

const VERBATIM_ECHO = createPlaybookConfig({ main: [{ say: '{{message}}' }] });
const waitUntilListening = (daemon) =>
  expect.poll(async () => (await getChannel(daemon)).health.state).toBe('up');

describe('Signal', () => {
  test('events written to a dead connection are replayed once, after a reconnection and after a crash', async () => {
    const signal = await startSignal();
    const daemon = await startWithChannel(signal, VERBATIM_ECHO);
    signal.simulateMessage(ALLOWED_SENDER, 'one');
    await expect.poll(signal.texts).toEqual(['one']);

    signal.isHalfOpen = true;
    signal.deliver({ rawData: '{"envelope":' });
    signal.simulateMessage(ALLOWED_SENDER, 'two');
    signal.closeStreams();
    await expect.poll(signal.texts).toEqual(['one', 'two']);
    await waitUntilDrained(daemon);

    await daemon.stop('SIGKILL');
    signal.simulateMessage(ALLOWED_SENDER, 'three');
    await daemon.start();
    await expect.poll(signal.texts).toEqual(['one', 'two', 'three']);
    expect(signal.lastEventIds).toEqual([
      undefined,
      expect.stringMatching(/-1$/),
      expect.stringMatching(/-3$/),
    ]);
  });

  test('the first message is replayed too, but not what signal-cli received before the channel existed', async () => {
    const signal = await startSignal();
    signal.isHalfOpen = true;
    const timestamp = Date.now() - 3_600_000;
    const old = { timestamp, serverDeliveredTimestamp: timestamp, dataMessage: { message: 'old' } };
    signal.deliver({ sourceNumber: ALLOWED_SENDER.number, ...old });
    const daemon = await startWithChannel(signal, VERBATIM_ECHO);
    await waitUntilListening(daemon);
    signal.simulateMessage(ALLOWED_SENDER, 'why?', { quote: { id: 1, text: 'The build failed.' } });
    await daemon.crashAndRestart();
    await expect.poll(signal.texts).toEqual(['In reply to:\n> The build failed.\n\nwhy?']);
    expect((await daemon.get('/api/jobs')).jobs).toHaveLength(1);
  });
});

describe('Telegram', () => {
  test('the agent reads quotes and captions, and service messages get no reply', async () => {
    const telegram = await startTelegram();
    await startWithChannel(telegram, VERBATIM_ECHO);
    const sendText = (text, fields) => telegram.simulateMessage(111, text, undefined, fields);
    const reply_to_message = { message_id: 1, text: 'web is up\ndb is down' };
    sendText(undefined, { pinned_message: reply_to_message });
    sendText(undefined, { message_auto_delete_timer_changed: { message_auto_delete_time: 86_400 } });
    sendText('why?', { reply_to_message });
    sendText('fix it', { reply_to_message, quote: { text: 'db is down', position: 10, is_manual: true } });
    sendText(undefined, { photo: [{ file_id: 'a' }], caption: 'See this' });
    await expect
      .poll(telegram.texts)
      .toEqual([
        'In reply to:\n> web is up\n> db is down\n\nwhy?',
        'In reply to:\n> db is down\n\nfix it',
        expect.stringMatching(/^See this\n\n.*\(photo\), which cannot be read/),
      ]);
  });

  test('each topic is a conversation, answered in that topic also after a crash, or in the chat if it was deleted', async () => {
    const telegram = await startTelegram();
    const daemon = await startWithChannel(telegram, createPlaybookConfig({ main: [{ wait_seconds: 600 }] }));
    const sendInTopic = (message_thread_id, text, fields = {}) =>
      telegram.simulateMessage(111, text, undefined, {
        message_thread_id,
        is_topic_message: true,
        ...fields,
      });
    sendInTopic(7, undefined, { forum_topic_created: { name: 'Deploys' } });
    sendInTopic(7, 'seven', {
      reply_to_message: { message_id: 7, forum_topic_created: { name: 'Deploys' } },
    });
    sendInTopic(8, 'deleted');
    telegram.simulateMessage(111, 'plain');
    await daemon.waitForRow({ name: 'channel:chat:111', state: 'running' });
    telegram.deletedThreads.push(8);
    await daemon.configure({ ...VERBATIM_ECHO, channels: { chat: telegram.config } }).crashAndRestart();

    await expect
      .poll(() =>
        Object.fromEntries(telegram.sent.map(({ text, body }) => [text, body.message_thread_id ?? null])),
      )
      .toEqual({ seven: 7, deleted: null, plain: null });
    const sessions = await daemon.get('/api/sessions');
    expect(sessions.map(({ sender }) => sender).sort()).toEqual(['111', '111#7', '111#8']);
  });

  test('messages to a group that became a supergroup use its new id', async () => {
    const telegram = await startTelegram();
    telegram.migratedChats[-42] = -1_001_234_567_890;
    const daemon = await startWithChannel(telegram, VERBATIM_ECHO, { allow: [-42] });
    for (const text of ['one', 'two']) expect((await sendMessage(daemon, -42, text)).status).toBe(200);
    expect(telegram.sent.map(({ to }) => to)).toEqual(['-1001234567890', '-1001234567890']);
    expect(telegram.rejections).toHaveLength(1);
  });
});

test.each([
  { name: 'Telegram', start: startTelegram, sender: 111 },
  { name: 'Signal', start: startSignal, sender: ALLOWED_SENDER },
])(
  'a $name message that arrives during a shutdown is answered after the restart',
  async ({ start, sender }) => {
    const service = await start();
    const daemon = await startWithChannel(service, {
      ...VERBATIM_ECHO,
      limits: { shutdown_grace_seconds: 2 },
    });
    await waitUntilListening(daemon);
    await daemon.post('/mcp/v1/tools/call?mode=async', {
      name: 'shell',
      arguments: { command: 'sleep 600' },
    });
    await daemon.waitForRow({ kind: 'process', state: 'running' });
    const exited = once(daemon.process, 'exit');
    daemon.process.kill('SIGTERM');
    await expect.poll(async () => (await daemon.get('/health')).status).toBe('degraded');
    service.simulateMessage(sender, 'late');
    await exited;
    await daemon.start();
    await expect.poll(service.texts).toEqual(['late']);
  },
);

test('Discord gets every URL without backslashes, and the text around it escaped', async () => {
  const discord = await startDiscord();
  const daemon = await startWithChannel(discord);
  const urls =
    'https://a.example/~ann/x_y https://a.example/@b/c_d,e_f;g*h?q[]=1 https://é.example/A_(b_c)_d.';
  await sendMessage(daemon, 'default', `_see_ ${urls} ~x~ https://a.example/a<@1>`);
  expect(discord.texts()).toEqual([`\\_see\\_ ${urls} \\~x\\~ https://a.example/a\\<@1\\>`]);
});

test.each([
  { name: 'Slack', start: startSlack },
  { name: 'Discord', start: startDiscord },
])('a 200 with an HTML page in place of $name’s confirmation is a failure', async ({ name, start }) => {
  const service = await start();
  const daemon = await startWithChannel(service);
  service.next.push([200, '<!DOCTYPE html><title>Sign in</title>', { 'content-type': 'text/html' }]);
  expect(await sendMessage(daemon, 'default', 'hello')).toMatchObject({
    status: 502,
    body: { error: expect.stringContaining(`not ${name}'s confirmation`) },
  });
  expect(await getOutbox(daemon)).toMatchObject([{ state: 'failed' }]);
});
