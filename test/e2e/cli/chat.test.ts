import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { ReplyWriter } from '../../../cli/chat/turn.ts';
import { issueToken } from '../../integration/access/fixtures.ts';
import { spawnCli } from './fixtures.ts';
import { createToolStep, Daemon, createPlaybookConfig, startDaemon, TOKEN } from '../../support/daemon.ts';
import { startModelServer } from '../../support/model-server.ts';

const slow = [{ wait_seconds: 600 }];
const echoSteps = [{ say: 'You said: {{message}}' }];

function startChat(daemon, ...flags) {
  const chat = spawnCli(daemon, 'chat', ...flags);
  return Object.assign(chat, {
    type: (line) => chat.child.stdin.write(`${line}\n`),
    waitForOutput: (text) => expect.poll(() => chat.stdout + chat.stderr).toMatch(text),
    /** Ends the input, and waits for the exit code. */
    finish: (text = '') => (chat.child.stdin.end(text), chat.code),
  });
}

test('a reply is streamed, Ctrl-C cancels its turn, and a second Ctrl-C exits', async () => {
  const model = await startModelServer({
    protocol: 'openai',
    reply: () => ({ text: 'So far so', hang: true }),
  });
  onTestFinished(() => model.close());
  const daemon = await startDaemon({
    providers: { local: { kind: 'openai-compatible', base_url: model.url } },
    agents: { main: { model: 'local/small' } },
  });
  const chat = startChat(daemon, '--daemon');
  chat.type('hello');
  await expect.poll(() => chat.stdout).toBe('So far so');
  expect(await daemon.listRows()).toMatchObject([{ job_kind: 'session_message', state: 'running' }]);

  chat.child.kill('SIGINT');
  await chat.waitForOutput('was cancelled');
  await expect.poll(() => model.open).toBe(0);
  expect(chat.child.exitCode).toBeNull();
  chat.child.kill('SIGINT');
  expect(await chat.code).toBe(130);
});

test('piped lines are answered in order, untruncated and escaped, and the session can be resumed', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: echoSteps }));
  const chat = startChat(daemon);
  const long = 'word '.repeat(1000).trim();
  expect(await chat.finish(`\uFEFFone\r\n\r\n${long}\n//etc\n\x1b[2Jlast`)).toBe(0);
  expect(chat.stdout).toBe(
    ['one', long, '/etc', '\\u001b[2Jlast'].map((said) => `You said: ${said}\n`).join(''),
  );

  const [, id] = /--session (\S+)/.exec(chat.stderr);
  for (const flags of [['--session', id], ['--continue']]) {
    const again = startChat(daemon, ...flags);
    expect(await again.finish('more\n')).toBe(0);
    expect([again.stdout, again.stderr]).toEqual(['You said: more\n', expect.stringContaining('> /etc')]);
  }
  expect(await daemon.get('/api/sessions')).toMatchObject([{ session_id: id, message_count: 12 }]);
});

test('/sessions, /steer and /kill act on a /bg run, and a parked steer does not block input', async () => {
  const daemon = await startDaemon({ ...createPlaybookConfig({ slow }), limits: { steer_queue: 1 } });
  const chat = startChat(daemon);
  chat.type('/bg --daemon dig a hole');
  const { id, run_id } = await daemon.waitForRow({ name: 'sub-agent: dig a hole' });
  chat.type(`/steer --daemon ${run_id.slice(0, 13)} go deeper`);
  await expect
    .poll(() => daemon.listEvents(id, 'message_delivered'))
    .toMatchObject([{ payload: { text: expect.stringContaining('go deeper') } }]);

  await daemon.post(`/api/runtime/tasks/${id}/pause`);
  chat.type(`/steer ${id} fills the queue\n/steer ${id} parks\n/sessions --daemon`);
  await chat.waitForOutput(`steer → ${id}`);
  chat.type(`/kill ${id} --daemon`);
  await chat.waitForOutput(new RegExp(`${id} +sub_agent +killed`));
  await chat.waitForOutput('The message was not delivered');
  await chat.waitForOutput(`${id} was cancelled`);
  expect(await daemon.listRows()).toEqual([]);
});

test("a sub-agent's approval is shown and answered, and the follow-up turn is shown", async () => {
  const lead = [
    createToolStep('sessions_spawn', { task: '{{message}}', agent: 'worker' }),
    { say: 'Started.' },
  ];
  const worker = [
    createToolStep('shell', { command: 'touch {{message}}' }),
    { say: 'Did {{message}}: {{result}}' },
  ];
  const daemon = await startDaemon(createPlaybookConfig({ lead, worker }, { approval: 'ask' }));
  const chat = startChat(daemon);
  chat.type('yes');
  await chat.waitForOutput(/Started\.[^]*touch[^]*\/approve w\d+/);
  chat.type('/approve');
  await expect.poll(() => chat.stdout).toMatch(/Received: [^]*Did yes/);
  chat.type('no');
  await chat.waitForOutput(/(\/approve w\d+[^]*){2}/);
  chat.type('/deny --daemon not today');
  await expect.poll(() => chat.stdout).toContain('denied this call: not today');
  expect(['yes', 'no'].map((name) => existsSync(join(daemon.workspace, name)))).toEqual([true, false]);
  expect(await chat.finish()).toBe(0);
});

test('an /approve that was meant for a withdrawn command does not approve the next one', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: [createToolStep('shell', { command: 'true' })] }, {}),
  );
  const chat = startChat(daemon);
  chat.type('first\nsecond');
  await chat.waitForOutput(/\/approve w\d+/);
  const [{ lineage }] = (await daemon.get('/api/approvals')).approvals;
  await daemon.post(`/api/runtime/tasks/${lineage[0].id}/kill`);
  await chat.waitForOutput(/(\/approve w\d+[^]*){2}/);
  chat.type('/approve');
  await chat.waitForOutput('An earlier approval no longer waits');
  expect((await daemon.get('/api/approvals')).total).toBe(1);
});

test('a chat survives a daemon crash, and prints each reply once', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: slow }));
  const chat = startChat(daemon);
  chat.type('before\n/bg aside');
  await chat.waitForOutput('in the background');
  await daemon.stop('SIGKILL');
  await chat.waitForOutput('Lost the daemon');
  chat.type('during');
  await daemon.configure(createPlaybookConfig({ main: echoSteps })).start();
  await chat.waitForOutput(/finished:\n {2}You said: aside/);
  expect(await chat.finish()).toBe(0);
  expect(chat.stdout.match(/^You said: .*/gm)).toEqual(['You said: before', 'You said: during']);
});

test('behind a proxy, a message typed while the daemon is down is sent after it restarts', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: echoSteps }));
  let refusedPosts = 0;
  const proxy = createServer((client) => {
    const upstream = connect(daemon.port, '127.0.0.1');
    client.on('error', () => upstream.destroy());
    once(upstream, 'connect').then(
      () => pipeline(client, upstream, client, () => {}),
      () =>
        client.once('data', (request) => {
          if (String(request).startsWith('POST')) refusedPosts++;
          client.end(
            'HTTP/1.1 502 Bad Gateway\r\nContent-Type: text/html\r\nConnection: close\r\n\r\n<h1>502</h1>',
          );
        }),
    );
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  const chat = startChat(daemon, '--url', `http://127.0.0.1:${proxy.address().port}`, '--token', TOKEN);
  chat.type('before');
  await chat.waitForOutput('You said: before');

  await daemon.stop();
  await chat.waitForOutput('Lost the daemon');
  chat.type('during');
  await expect.poll(() => refusedPosts).toBeGreaterThan(0);
  await daemon.start();

  expect([await chat.finish(), chat.stdout]).toEqual([0, 'You said: before\nYou said: during\n']);
});

test('without a daemon, chat prints how to start one', async () => {
  const chat = startChat(new Daemon());
  expect([await chat.code, chat.stderr]).toEqual([1, expect.stringContaining('troupe serve')]);
});

test('invalid commands print errors; a client cannot approve, and its chat exits on revocation', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ asks: [createToolStep('shell', { command: 'true' })] }, { approval: 'ask' }),
  );
  const { token } = await issueToken(daemon, 'ci', 'client', { agents: ['asks'] });
  const chat = startChat(daemon, '--token', token);
  chat.type('/nope\n/steer w1\n/kill w999\n/approve\n/help\ngo');
  await chat.waitForOutput(
    /no command \/nope[^]*Usage: \/steer[^]*no work item[^]*Nothing in this chat[^]*\/approve w/,
  );
  expect(chat.stdout).toContain('/bg <task>');
  chat.type('/approve');
  await chat.waitForOutput('needs the role operator');
  await daemon.post('/api/tokens/ci/revoke');
  expect([await chat.code, chat.stderr]).toEqual([1, expect.stringContaining('was revoked')]);
});

test('each message is printed exactly once, even with split, repeated or late drafts', async () => {
  const message = fc.record({
    text: fc.string({ unit: 'grapheme' }),
    cuts: fc.array(fc.nat(40)),
    late: fc.boolean(),
  });
  const property = fc.property(fc.array(message), (messages) => {
    let shown = '';
    const replies = new ReplyWriter({
      appendReply: (text) => (shown += text),
      endReply: () => (shown += '|'),
      printNotice() {},
    });
    for (const { text, cuts, late } of messages) {
      let sent = 0;
      for (const cut of cuts.map((cut) => Math.min(cut, text.length))) {
        const offset = cut < sent ? 0 : sent;
        replies.applyDraft(offset, text.slice(offset, (sent = cut)));
      }
      replies.finish(text);
      if (late) replies.applyDraft(sent, text.slice(sent));
    }
    expect(shown).toBe(messages.map(({ text }) => `${text}|`).join(''));
  });
  await fc.assert(property, { seed: 6 });
});
