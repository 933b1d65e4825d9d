import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { splitMessage } from '../../../runtime/extensions/channels/split.ts';
import { createToolStep, Daemon, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { startModelServer } from '../../support/model-server.ts';
import { HOOK_SECRET, startDiscord, startSlack, startWebhook } from '../../support/webhooks.ts';
import { getChannel, waitUntilDrained, ECHO, getOutbox, sendMessage, startWithChannel } from './fixtures.ts';

test('parts fit the limit when escaped, split no character, and concatenate to the text', async () => {
  const escape = (text) => text.replaceAll('&', '&amp;');
  const texts = fc.string({ unit: fc.constantFrom('a', '&', ' ', '\n', '😀'), maxLength: 400, size: 'max' });
  await fc.assert(
    fc.property(texts, fc.integer({ min: 20, max: 100 }), (text, limit) => {
      const parts = [...splitMessage(text, limit, escape)];
      expect(parts.join('')).toBe(text);
      expect(parts.filter((part) => escape(part).length > limit || /\p{Surrogate}/u.test(part))).toEqual([]);
    }),
    { seed: 6 },
  );
});

test('the send route returns 404, 403, 400 and 502, and never exposes the URL', async () => {
  const hook = await startWebhook();
  const daemon = await startWithChannel(hook, ECHO, { allow: ['ops'] });
  const sent = await sendMessage(daemon, 'ops', 'hello');
  expect(sent.body).toEqual({ channel: 'chat', delivered: true, detail: 'Sent to ops.' });
  expect(hook.sent[0].body).toEqual({ type: 'message', id: '1', recipient: 'ops', text: 'hello' });

  hook.next.push(
    [500, `Cannot POST /hooks/${HOOK_SECRET}`],
    [302, '', { location: `${hook.url}/elsewhere` }],
  );
  const failures = [
    await daemon.post('/api/channels/nope/send', { recipient: 'ops', message: 'x' }),
    await sendMessage(daemon, 'stranger', 'x'),
    await sendMessage(daemon, 'ops', ' '),
    await sendMessage(daemon, 'ops', 'x'.repeat(40_001)),
    await sendMessage(daemon, 'ops', 'x'),
    await sendMessage(daemon, 'ops', 'x'),
  ];
  hook.isDown = true;
  failures.push(await sendMessage(daemon, 'ops', 'x'));
  expect(failures.map(({ status }) => status)).toEqual([404, 403, 400, 400, 502, 502, 502]);
  expect(failures[4].body.error).toBe('The webhook answered 500: Cannot POST /hooks/[secret]');
  expect(hook.sent).toHaveLength(1);

  const channel = await getChannel(daemon);
  expect(channel).toMatchObject({ queued: 0, health: { state: 'down', calls: 4, error_rate: 0.75 } });
  expect(JSON.stringify([failures, channel, await getOutbox(daemon), daemon.output])).not.toContain(
    HOOK_SECRET,
  );
});

test('Slack messages have mentions escaped, and respect its length and rate limits', async () => {
  const slack = await startSlack();
  const daemon = await startWithChannel(slack);
  expect((await daemon.post('/api/channels/chat/probe')).body.ok).toBe(true);
  expect((await sendMessage(daemon, 'default', `<!channel> ${'&'.repeat(1000)}`)).body.detail).toContain(
    '2 parts',
  );
  expect(slack.texts().join('')).toBe(`&lt;!channel&gt; ${'&amp;'.repeat(1000)}`);
  expect(slack.sent[0].body).toMatchObject({ mrkdwn: false, unfurl_links: false });
  expect(slack.rejections).toEqual([]);

  slack.next.push([429, 'rate_limited', { 'retry-after': '1' }], [410, 'channel_is_archived']);
  expect((await sendMessage(daemon, 'default', 'x')).body.error).toBe(
    'Slack answered 410: channel_is_archived',
  );
});

test('Discord messages have no markup or mentions, and respect its length and rate limits', async () => {
  const discord = await startDiscord();
  const daemon = await startWithChannel(discord);
  expect((await daemon.post('/api/channels/chat/probe')).body.ok).toBe(true);
  discord.next.push([
    429,
    { message: 'You are being rate limited.', retry_after: 0.3 },
    { 'retry-after': '1' },
  ]);
  await sendMessage(daemon, 'default', '# @everyone [bank](https://a.example/x_y) <@1>');
  expect(discord.sent[0].body).toEqual({
    content: '\\# @everyone \\[bank\\](https://a.example/x_y) \\<@1\\>',
    allowed_mentions: { parse: [] },
    flags: 4,
    query: '?wait=true',
  });
  await sendMessage(daemon, 'default', '*'.repeat(5500));
  expect(discord.texts().slice(1).join('')).toBe('\\*'.repeat(5500));
  expect(discord.rejections).toEqual([]);
});

test('an unset secret is reported by name, and an invalid config is rejected with its line', async () => {
  const daemon = await startWithChannel({ config: { kind: 'slack', url_env: 'NOT_SET' }, env: {} });
  expect((await sendMessage(daemon, 'default', 'x')).body.error).toBe(
    'The environment variable NOT_SET is not set.',
  );

  const { url } = await startWebhook();
  const telegram = { kind: 'telegram', token_env: 'BOT', base_url: url };
  const start = (chat) => new Daemon().configure({ ...ECHO, channels: { chat } }).start();
  await expect(start(telegram)).rejects.toThrow(/channels.chat.allow is required/);
  await expect(start({ ...telegram, allow: ['@me'] })).rejects.toThrow(
    /:\d+: channels.chat.allow.* must be a numeric chat id/,
  );
  await expect(start({ ...telegram, allow: [1, 2], notify: ['crash'], agent: 'nope' })).rejects.toThrow(
    /notify needs notify_to.*agent names no agent/s,
  );
});

test('a pending approval and an exhausted budget each send a notice with a console link', async () => {
  const hook = await startWebhook();
  const config = createPlaybookConfig({ main: [createToolStep('shell', { command: 'rm -r build' })] }, {});
  config.playbooks.main.usd_per_mtok_out = 1;
  const daemon = await startWithChannel(hook, config, { notify: ['approval', 'budget'] });
  const approvalRun = await daemon.startRun('clean');
  const exhaustedRun = await daemon.startRun('spend', { budget_usd: 0 });
  await expect
    .poll(() => hook.texts().sort())
    .toEqual([
      `${approvalRun.work_id} (sub-agent: clean) waits for approval:\nrm -r build\n${daemon.url}/#/approvals`,
      expect.stringMatching(
        `^${exhaustedRun.work_id} .* ran out of budget:\n.+\n${daemon.url}/#/lineage/${exhaustedRun.work_id}$`,
      ),
    ]);
});

test('a crash sends a notice after the restart, and a crash loop sends at most one per minute', async () => {
  const hook = await startWebhook();
  const config = {
    ...createPlaybookConfig({ main: [{ wait_seconds: 600 }] }),
    public_url: 'https://ops.example',
  };
  const daemon = await startWithChannel(hook, config, { notify: ['crash'] });
  const { work_id } = await daemon.startRun('wait');
  await daemon.crashAndRestart();
  await expect
    .poll(hook.texts)
    .toEqual([expect.stringMatching(`crashed:.*\n.+\nhttps://ops.example/#/lineage/${work_id}$`)]);
  await waitUntilDrained(daemon);

  await daemon.crashAndRestart();
  await daemon.crashAndRestart();
  const [delayed, first] = await getOutbox(daemon);
  expect(delayed).toMatchObject({ state: 'queued', text: expect.stringMatching(/And 1 more like it.$/) });
  expect(delayed.due_at_unix_ms - first.due_at_unix_ms).toBe(60_000);
});

test('two thousand members that fail together make at most two notices, which count them all', async () => {
  const hook = await startWebhook();
  const tasks = Array(2000).fill({ task: 'x', agent: 'member', budget_usd: 0 });
  const config = createPlaybookConfig({
    main: [createToolStep('sessions_spawn', { action: 'spawn_batch', tasks })],
    member: [{ say: 'x' }],
  });
  config.playbooks.member.usd_per_mtok_out = 1;
  const daemon = await startWithChannel(hook, config, { notify: ['budget'] });
  await daemon.startRun('fan out');
  const addEventCount = (sum, { text }) => sum + 1 + Number(/And (\d+) more/.exec(text)?.[1] ?? 0);
  await expect.poll(async () => (await getOutbox(daemon)).reduce(addEventCount, 0)).toBe(2000);
  expect((await getOutbox(daemon)).length).toBeLessThanOrEqual(2);
  await expect.poll(() => hook.sent.length).toBe(1);
});

test('a probe is one charged call with no tools, retry or fallback, and updates the model health', async ({
  onTestFinished,
}) => {
  let reply = { text: 'ok', usage: { input: 1000, output: 1 } };
  const server = await startModelServer({ protocol: 'openai', reply: () => reply });
  onTestFinished(() => server.close());
  const priced = { usd_per_mtok_in: 3, usd_per_mtok_out: 15 };
  const daemon = await startDaemon({
    providers: {
      local: { kind: 'openai-compatible', base_url: server.url, models: { a: priced, b: priced } },
    },
    agents: { main: { model: 'local/a', fallback: ['local/b'], prompt: 'A long prompt.' } },
  });
  const probe = async () => (await daemon.post('/api/providers/probe', { model: 'local/a' })).body;
  const getHealth = async () => (await daemon.get('/api/providers')).models.map(({ health }) => health);
  expect(await getHealth()).toMatchObject([{ state: 'unknown', error_rate: null }, { state: 'unknown' }]);

  const { ok, work_id } = await probe();
  expect(ok).toBe(true);
  expect(server.requests[0].body).toMatchObject({ messages: [{ role: 'user' }] });
  expect(server.requests[0].body.tools).toBeUndefined();
  expect((await daemon.listEvents(work_id, 'usage_delta'))[0].payload.costUsd).toBeCloseTo(0.003015, 6);
  expect((await getHealth())[0]).toMatchObject({ state: 'up', median_ms: expect.any(Number) });

  reply = { status: 503, error: 'Overloaded' };
  const states = [];
  for (let failures = 0; failures < 3; failures++) {
    expect(await probe()).toMatchObject({ ok: false, detail: expect.stringContaining('Overloaded') });
    states.push((await getHealth())[0].state);
  }
  expect(states).toEqual(['degraded', 'degraded', 'down']);
  expect(server.requests.map(({ model }) => model)).toEqual(['a', 'a', 'a', 'a']);
  expect((await getHealth())[0]).toMatchObject({
    error_rate: 0.75,
    last_error: { message: expect.stringContaining('Overloaded') },
  });
  expect((await daemon.post('/api/providers/probe', { model: 'nope/x' })).status).toBe(400);
});
