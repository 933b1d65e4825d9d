import { once } from 'node:events';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { toBearerHeaders, issueToken } from './fixtures.ts';

const slow = [{ wait_seconds: 600 }];
const getAuthStatus = async (daemon, credentials) =>
  (await daemon.request('GET', '/api/me', undefined, credentials)).status;

async function signIn(daemon, credentials) {
  const { url } = (await daemon.post('/api/console/links', {}, credentials)).body;
  const { headers } = await fetch(url, { redirect: 'manual' });
  return { token: null, headers: { cookie: headers.get('set-cookie').split(';')[0] } };
}

test('a token is shown once and stored as a hash, and its creation and revocation survive a crash', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: slow, other: slow }));
  const created = await daemon.runCli('token', 'create', 'CI', '--agents', 'other, main', '--budget', '$3');
  expect(created.stderr).toContain('client token "ci" (other, main; $3 a day; $3 a job)');
  const credentials = { token: created.stdout.trim() };
  await daemon.crashAndRestart();
  expect(await daemon.get('/api/me', credentials)).toMatchObject({ role: 'client', token: 'ci' });

  const listed = (await daemon.runCli('token', 'list')).stdout;
  expect(listed).toMatch(/ci +client +active +\d{4}-/);
  const files = readdirSync(daemon.dataDir).map((name) => join(daemon.dataDir, name));
  const stored = files.filter((file) => statSync(file).isFile()).map((file) => readFileSync(file, 'latin1'));
  expect([listed, daemon.output, ...stored].some((text) => text.includes(credentials.token))).toBe(false);

  await daemon.post('/api/tokens/ci/revoke');
  await daemon.crashAndRestart();
  expect(await getAuthStatus(daemon, credentials)).toBe(401);
  const duplicate = await daemon.post('/api/tokens', { name: 'Ci', role: 'viewer' });
  expect([duplicate.status, duplicate.body.error]).toEqual([
    409,
    expect.stringContaining('Names cannot be reused'),
  ]);
});

test('an invalid token request is rejected with the cause', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: slow }));
  for (const [body, cause] of [
    [{ role: 'client' }, 'at least one agent'],
    [{ role: 'client', agents: ['nope'] }, 'no agent named "nope"'],
    [{ role: 'client', agents: ['main'], budget: 1 }, 'budget'],
    [{ role: 'operator', daily_budget_usd: 0 }, 'Only a client token'],
    [{ role: 'viewer', name: 'a.b' }, 'letters, digits'],
  ]) {
    const { status, body: reply } = await daemon.post('/api/tokens', { name: 'x', ...body });
    expect([status, reply.error]).toEqual([400, expect.stringContaining(cause)]);
  }
  expect((await daemon.get('/api/tokens')).total).toBe(0);
});

test("revocation ends a token's sockets, sign-ins, links and requests, and with --kill its work", async () => {
  const daemon = await startDaemon(createPlaybookConfig({ slow }));
  const credentials = await issueToken(daemon, 'ci', 'client', { agents: ['slow'] });
  const operatorRun = await daemon.startRun('not theirs');
  const browser = await signIn(daemon, credentials);
  const link = (await daemon.post('/api/console/links', {}, credentials)).body.url;
  const sockets = [
    await daemon.openSocket('/api/feed', toBearerHeaders(credentials)),
    await daemon.openSocket('/api/inspect', browser.headers),
  ];
  const closed = Promise.all(sockets.map((socket) => once(socket, 'close')));
  const upload = request(`${daemon.url}/api/runs`, { method: 'POST', headers: toBearerHeaders(credentials) });
  upload.write('{"task":');
  const waiting = daemon.post('/webhook', { message: 'go' }, credentials);
  await daemon.waitForRow({ job_kind: 'webhook' });

  expect((await daemon.runCli('token', 'revoke', 'ci')).stdout).toContain(
    '1 of its work items are still live',
  );
  await closed;
  expect((await waiting).body.error).toContain('was revoked');
  expect((await once(upload.end('"late"}'), 'response'))[0].statusCode).toBe(401);
  expect(await getAuthStatus(daemon, browser)).toBe(401);
  expect((await fetch(link, { redirect: 'manual' })).headers.get('set-cookie')).toBeNull();

  expect((await daemon.runCli('token', 'revoke', 'ci', '--kill')).stdout).toMatch(/sub_agent +killed/);
  await issueToken(daemon, 'eyes', 'viewer');
  await daemon.post('/api/tokens/eyes/revoke?kill=true');
  expect(await daemon.listRows()).toMatchObject([{ id: operatorRun.work_id }]);
});

test("a viewer's link signs in as that viewer, across a restart, and its cookie cannot be renamed", async () => {
  const daemon = await startDaemon();
  await issueToken(daemon, 'boss', 'operator');
  const browser = await signIn(daemon, await issueToken(daemon, 'eyes', 'viewer'));
  await daemon.crashAndRestart();
  expect((await daemon.get('/api/me', browser)).role).toBe('viewer');
  for (const name of ['..', '.boss.']) {
    const cookie = browser.headers.cookie.replace('.eyes.', name);
    expect(await getAuthStatus(daemon, { token: null, headers: { cookie } })).toBe(401);
  }
});

test('a client cannot use an agent, model, mode or tool outside its grant, at any depth', async () => {
  const relay = [
    createToolStep('sessions_spawn', { task: 'x', model: 'playbook/other' }),
    { say: '{{result}}' },
  ];
  const daemon = await startDaemon(createPlaybookConfig({ other: slow, relay }));
  writeFileSync(join(daemon.workspace, 'notes'), 'private');
  const credentials = await issueToken(daemon, 'ci', 'client', { agents: ['relay'], job_budget_usd: 1 });
  const callTool = (name, args) => daemon.post('/mcp/v1/tools/call', { name, arguments: args }, credentials);
  expect(await daemon.get('/api/me', credentials)).toMatchObject({
    default_agent: 'relay',
    agents: [{ name: 'relay' }],
  });

  for (const overrides of [
    { agent: 'other' },
    { model: 'playbook/other' },
    { mode: 'process' },
    { labels: { a: 'b' } },
  ]) {
    expect((await daemon.post('/api/runs', { task: 'x', ...overrides }, credentials)).status).toBe(403);
    expect((await callTool('sessions_spawn', { task: 'x', ...overrides })).body.is_error).toBe(true);
  }
  expect((await daemon.post('/api/runs', { task: 'x', budget_usd: 2 }, credentials)).status).toBe(403);
  expect((await daemon.post('/api/sessions', { agent: 'other' }, credentials)).status).toBe(403);
  const relayed = await daemon.post('/webhook', { message: 'go', mode: 'task' }, credentials);
  expect(relayed.body.response).toContain('may not choose the model');

  const listToolNames = async (caller) =>
    (await daemon.get('/mcp/v1/tools/list', caller)).tools.map(({ name }) => name);
  const offered = await listToolNames(credentials);
  const withheld = (await listToolNames({})).filter((name) => !offered.includes(name));
  expect(withheld).toEqual(expect.arrayContaining(['shell', 'read_file', 'write_file', 'edit_file']));
  for (const name of withheld) expect((await callTool(name, { path: 'notes' })).status).toBe(403);
});

test('a client cannot resume work that an operator paused', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: slow }));
  const credentials = await issueToken(daemon, 'ci', 'client', { agents: ['main'] });
  const { work_id } = (await daemon.post('/api/runs', { task: 'spend' }, credentials)).body;
  await daemon.post('/api/runtime/pause');
  for (const path of [`/api/runtime/tasks/${work_id}/resume`, '/api/runtime/resume'])
    expect((await daemon.post(path, {}, credentials)).status).toBe(403);
});

test("a client's daily budget is enforced across concurrent jobs and a crash, for that client only", async () => {
  const config = createPlaybookConfig({
    paid: [{ say: 'ok', usage: { input_tokens: 0, output_tokens: 1000 } }],
  });
  Object.assign(config.playbooks.paid, { usd_per_mtok_out: 300, max_output_tokens: 1000 });
  const daemon = await startDaemon(config);
  const limits = { agents: ['paid'], daily_budget_usd: 1 };
  const [first, second] = [
    await issueToken(daemon, 'one', 'client', limits),
    await issueToken(daemon, 'two', 'client', limits),
  ];
  const postWebhook = (credentials) => daemon.post('/webhook', { message: 'go' }, credentials);

  const responses = await Promise.all(Array.from({ length: 10 }, () => postWebhook(first)));
  expect(responses.filter(({ status }) => status === 200)).toHaveLength(3);
  await daemon.crashAndRestart();
  expect((await postWebhook(first)).body.error).toContain('the $1 daily budget of token:one has $0.1 left');
  expect([(await postWebhook(second)).status, (await postWebhook({})).status]).toEqual([200, 200]);
  const { tokens } = await daemon.get('/api/tokens');
  expect(tokens.find(({ name }) => name === 'one').usd_today).toBeCloseTo(0.9);
});
