import { describe, expect, test } from 'vitest';
import { createToolStep, waitUntil, createPlaybookConfig } from '../../support/daemon.ts';
import { ALLOWED_SENDER, createSignalError, startSignal } from '../../support/signal.ts';
import { BOT_TOKEN, startTelegram, createTelegramError } from '../../support/telegram.ts';
import { getChannel, waitUntilDrained, ECHO, getOutbox, sendMessage, startWithChannel } from './fixtures.ts';

const UNKNOWN_SENDER = { number: '+15550199', uuid: '99999999-1111-4222-8333-444455556666' };
const listJobs = (daemon) => daemon.listAllPages('/api/jobs', 'jobs');

describe.each([
  {
    name: 'Telegram',
    start: startTelegram,
    sender: 111,
    id: '111',
    unknownSender: 999,
    unknownSenderId: '999',
  },
  {
    name: 'Signal',
    start: startSignal,
    sender: ALLOWED_SENDER,
    id: ALLOWED_SENDER.number,
    unknownSender: UNKNOWN_SENDER,
    unknownSenderId: UNKNOWN_SENDER.number,
  },
])('$name', ({ start, sender, id, unknownSender, unknownSenderId }) => {
  test('a message starts a job in its sender’s session, and one from an unknown sender is ignored', async () => {
    const service = await start();
    const daemon = await startWithChannel(service);
    service.simulateMessage(unknownSender, 'let me in');
    service.simulateMessage(sender, 'one');
    service.simulateMessage(sender, 'two');
    await expect.poll(service.texts).toEqual(['You said: one', 'You said: two']);

    expect(service.sent.map(({ to }) => to)).toEqual([id, id]);
    expect(service.rejections).toEqual([]);
    const job = { kind: 'channel_message', label: `channel:chat:${id}`, status: 'succeeded' };
    expect(await listJobs(daemon)).toMatchObject([job, job]);
    expect(await daemon.get('/api/sessions')).toMatchObject([
      { channel: 'chat', sender: id, message_count: 4 },
    ]);
    expect(await getChannel(daemon)).toMatchObject({
      strangers: [{ sender: unknownSenderId }],
      health: { state: 'up' },
    });
    expect((await daemon.post('/api/channels/chat/probe')).body.ok).toBe(true);
  });

  test('a turn interrupted by a crash and a message sent during downtime each get one reply', async () => {
    const service = await start();
    const daemon = await startWithChannel(service, createPlaybookConfig({ main: [{ wait_seconds: 600 }] }));
    service.simulateMessage(sender, 'before');
    await daemon.waitForRow({ name: `channel:chat:${id}`, state: 'running' });
    await daemon.stop('SIGKILL');
    service.closeStreams?.();
    service.simulateMessage(sender, 'during');
    await daemon.configure({ ...ECHO, channels: { chat: service.config } }).start();

    await expect.poll(service.texts).toEqual(['You said: before', 'You said: during']);
    await waitUntilDrained(daemon);
    expect(await listJobs(daemon)).toMatchObject([{ attempt: 1 }, { attempt: 2 }]);
  });

  test('a long reply arrives whole and in order, within the service’s limits', async () => {
    const service = await start();
    await startWithChannel(service, createPlaybookConfig({ main: [{ say: '{{message}}' }] }));
    const long = `${'word '.repeat(300)}\n${'😀'.repeat(1400)}`;
    service.simulateMessage(sender, long);
    await expect.poll(() => service.texts().join('')).toBe(long);
    expect(service.sent.length).toBeGreaterThan(1);
    expect(service.rejections).toEqual([]);
  });
});

describe('Telegram', () => {
  test('an update that is delivered again after a crash starts no second turn', async () => {
    const telegram = await startTelegram();
    telegram.simulateMessage(111, 'once');
    telegram.ignoresOffsets = true;
    const daemon = await startWithChannel(telegram);
    await expect.poll(telegram.texts).toEqual(['You said: once']);
    await waitUntilDrained(daemon);
    await daemon.stop('SIGKILL');
    expect(telegram.updates).toHaveLength(1);

    telegram.ignoresOffsets = false;
    await daemon.start();
    await expect.poll(() => telegram.updates).toEqual([]);
    expect(await listJobs(daemon)).toHaveLength(1);
  });

  test('a reply is retried after errors and a crash, and resumes at the first unsent part', async () => {
    const telegram = await startTelegram();
    const reply = `${'a'.repeat(4096)}the rest`;
    const daemon = await startWithChannel(telegram, createPlaybookConfig({ main: [{ say: reply }] }));
    const accept = telegram.accept;
    telegram.accept = (...message) =>
      accept(...message) && telegram.next.push(...Array(50).fill([502, 'Bad Gateway']));
    telegram.simulateMessage(111, 'go');
    await expect
      .poll(() => getOutbox(daemon))
      .toMatchObject([{ state: 'queued', error: 'Telegram answered 502' }]);

    await daemon.stop('SIGKILL');
    Object.assign(telegram, { accept, next: [] });
    await daemon.start();
    await waitUntilDrained(daemon);
    expect(telegram.texts()).toEqual(['a'.repeat(4096), 'the rest']);
  });

  test('a rate limit delays a message, and a blocked bot fails one message without blocking others', async () => {
    const telegram = await startTelegram();
    const daemon = await startWithChannel(telegram);
    const requestedAt = Date.now();
    telegram.next.push(createTelegramError(429, 'Too Many Requests: retry after 2', { retry_after: 2 }));
    expect((await sendMessage(daemon, 111, 'delayed')).body).toEqual({
      channel: 'chat',
      delivered: true,
      detail: 'Sent to 111.',
    });
    expect(telegram.sent[0].at - requestedAt).toBeGreaterThanOrEqual(2000);

    telegram.next.push(createTelegramError(403, 'Forbidden: bot was blocked by the user'));
    telegram.simulateMessage(222, 'lost');
    telegram.simulateMessage(222, 'kept');
    await expect.poll(telegram.texts).toEqual(['delayed', 'You said: kept']);
    expect((await getOutbox(daemon))[1]).toMatchObject({
      state: 'failed',
      error: expect.stringContaining('blocked'),
    });
  });

  test('text is sent without markup, link previews or group mentions', async () => {
    const telegram = await startTelegram();
    const daemon = await startWithChannel(telegram, ECHO, { allow: [111, -100] });
    await sendMessage(daemon, '111', '<b>@admin</b>');
    await sendMessage(daemon, '-100', '@admin a@b.example');
    expect(telegram.sent.map(({ body }) => body)).toEqual([
      { chat_id: '111', text: '<b>@admin</b>', link_preview_options: { is_disabled: true } },
      { chat_id: '-100', text: '@\u2060admin a@b.example', link_preview_options: { is_disabled: true } },
    ]);
  });

  test('a sender cannot approve calls, and /stop cancels only that sender’s work', async () => {
    const telegram = await startTelegram();
    const daemon = await startWithChannel(
      telegram,
      createPlaybookConfig({ main: [createToolStep('shell', { command: 'true' })] }, {}),
    );
    telegram.simulateMessage(111, 'mine');
    telegram.simulateMessage(222, 'theirs');
    await expect.poll(async () => (await daemon.get('/api/approvals')).total).toBe(2);
    telegram.simulateMessage(111, '/stop');
    await expect
      .poll(() => telegram.sent.slice(2))
      .toMatchObject([{ to: '111', text: 'Stopped. Killed by chat:111.' }]);
    const { approvals } = await daemon.get('/api/approvals');
    expect(approvals).toMatchObject([{ lineage: [{ name: 'channel:chat:222' }] }]);
  });

  test('a sender is notified once of pending approvals, regardless of their number', async () => {
    const telegram = await startTelegram();
    const tasks = ['a', 'b'].map((task) => ({ task, agent: 'asker' }));
    const steps = {
      main: [createToolStep('sessions_spawn', { action: 'spawn_batch', tasks }), { wait_seconds: 600 }],
      asker: [createToolStep('shell', { command: 'echo {{message}}' })],
    };
    const daemon = await startWithChannel(telegram, createPlaybookConfig(steps, {}));
    telegram.simulateMessage(111, 'go');
    await expect.poll(async () => (await daemon.get('/api/approvals')).total).toBe(2);
    await waitUntilDrained(daemon);
    await daemon.crashAndRestart();
    await waitUntilDrained(daemon);
    expect(telegram.sent).toMatchObject([{ to: '111', text: expect.stringContaining('to approve') }]);
  });

  test.each([
    ['park', /waits for an operator to add more/],
    ['fail', /^That failed \(budget/],
  ])('a sender is notified once of an exhausted budget, with on_budget = %s', async (on_budget, expected) => {
    const telegram = await startTelegram();
    const config = createPlaybookConfig({ main: [{ say: 'expensive' }] }, { on_budget });
    config.playbooks.main.usd_per_mtok_out = 1;
    await startWithChannel(telegram, config, { budget_usd: 0 });
    telegram.simulateMessage(111, 'go');
    await expect.poll(telegram.texts).toEqual([expect.stringMatching(expected)]);
  });

  test('a sender whose conversation was archived gets a new one', async () => {
    const telegram = await startTelegram();
    const daemon = await startWithChannel(telegram, { ...ECHO, retention: { max_age_days: 0.1 / 86_400 } });
    telegram.simulateMessage(111, 'old');
    await expect.poll(telegram.texts).toEqual(['You said: old']);
    await expect.poll(() => daemon.get('/api/sessions')).toEqual([]);
    telegram.simulateMessage(111, 'new');
    await expect.poll(telegram.texts).toEqual(['You said: old', 'You said: new']);
  });

  test('/new starts a new session, and pictures and group messages start no job', async () => {
    const telegram = await startTelegram();
    const daemon = await startWithChannel(telegram);
    telegram.simulateMessage(111, 'in a group', { id: -5, type: 'group' });
    telegram.simulateMessage(222, undefined);
    for (const text of ['first', '/new', 'second']) telegram.simulateMessage(111, text);
    await expect.poll(() => telegram.texts().length).toBe(4);
    expect(telegram.sent).toContainEqual(
      expect.objectContaining({ to: '222', text: 'Only text can be read here.' }),
    );
    expect(await daemon.get('/api/sessions')).toMatchObject([{ message_count: 2 }, { message_count: 2 }]);
  });

  test('the reply of a follow-up turn after a sub-agent’s result is sent too', async () => {
    const telegram = await startTelegram();
    const steps = {
      main: [createToolStep('sessions_spawn', { task: 'dig', agent: 'digger' }), { say: 'On it.' }],
      digger: [{ wait_seconds: 0.5, say: 'gold' }],
    };
    await startWithChannel(telegram, createPlaybookConfig(steps));
    telegram.simulateMessage(111, 'go');
    await expect.poll(telegram.texts).toEqual(['On it.', expect.stringMatching(/^Received: .*gold$/s)]);
  });

  test('a failed turn is reported by its exit class, without the provider’s message', async () => {
    const telegram = await startTelegram();
    await startWithChannel(telegram, createPlaybookConfig({ main: [{ fail: 'internal detail' }] }));
    telegram.simulateMessage(111, 'go');
    await expect.poll(telegram.texts).toEqual(['That failed (api_error).']);
  });

  test('an invalid token marks the channel as down, and is never exposed', async () => {
    const telegram = await startTelegram();
    telegram.env = { BOT_TOKEN: `${BOT_TOKEN}Wrong` };
    const daemon = await startWithChannel(telegram);
    await waitUntil(async () => (await getChannel(daemon)).health.state === 'down');
    const responses = [
      await daemon.post('/api/channels/chat/probe'),
      await sendMessage(daemon, 111, 'hello'),
    ];
    expect(responses).toMatchObject([
      { body: { ok: false, detail: expect.stringContaining('BOT_TOKEN') } },
      { status: 502 },
    ]);
    const visibleOutput = [responses, await getChannel(daemon), await getOutbox(daemon), daemon.output];
    expect(JSON.stringify(visibleOutput)).not.toContain('botSecret');
  });
});

describe('Signal', () => {
  test('after the stream breaks Troupe listens again, and a repeated envelope starts no second turn', async () => {
    const signal = await startSignal();
    const daemon = await startWithChannel(signal);
    const envelope = signal.simulateMessage(ALLOWED_SENDER, 'once');
    await expect.poll(signal.texts).toEqual(['You said: once']);
    signal.closeStreams();
    signal.deliver(envelope);
    signal.deliver({ ...envelope, timestamp: 1, dataMessage: undefined, receiptMessage: { isRead: true } });
    signal.simulateMessage(ALLOWED_SENDER, null, { reaction: { emoji: '👍' } });
    signal.simulateMessage(ALLOWED_SENDER, 'group talk', { groupInfo: { groupId: 'Zm9v' } });
    signal.simulateMessage(ALLOWED_SENDER, 'last');
    await expect.poll(signal.texts).toEqual(['You said: once', 'You said: last']);
    expect(await listJobs(daemon)).toHaveLength(2);
  });

  test('a sender with a hidden number is identified by UUID, and a group can be a recipient', async () => {
    const signal = await startSignal();
    const daemon = await startWithChannel(signal, ECHO, { allow: [ALLOWED_SENDER.uuid, 'group:Zm9v+/=='] });
    await sendMessage(daemon, 'group:Zm9v+/==', 'all');
    signal.simulateMessage({ uuid: ALLOWED_SENDER.uuid }, 'hello');
    await expect
      .poll(() => signal.sent)
      .toMatchObject([{ body: { groupId: 'Zm9v+/==' } }, { to: ALLOWED_SENDER.uuid }]);
  });

  test('a short rate limit is retried; a long one and an unregistered number are failures', async () => {
    const signal = await startSignal();
    const daemon = await startWithChannel(signal);
    const createRateLimitError = (retryAfterSeconds) =>
      createSignalError(-5, 'Rate limited', { type: 'RATE_LIMIT_FAILURE', retryAfterSeconds });
    const outcomes = [];
    for (const error of [
      createRateLimitError(1),
      createSignalError(-1, 'Failed to send', { type: 'UNREGISTERED_FAILURE' }),
      createRateLimitError(3600),
    ]) {
      signal.next.push(error);
      outcomes.push(await sendMessage(daemon, ALLOWED_SENDER.number, 'hello'));
    }
    expect(outcomes).toMatchObject([
      { status: 200 },
      { status: 502, body: { error: expect.stringContaining('UNREGISTERED_FAILURE') } },
      { status: 502, body: { error: expect.stringContaining('rate limit lasts another') } },
    ]);
  });
});
