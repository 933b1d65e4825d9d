import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  createToolStep,
  waitUntil,
  createPlaybookConfig,
  createTempDirectory,
  startDaemon,
} from '../../support/daemon.ts';
import { requestTool, isRunning, startModelDaemon } from '../../support/model-daemon.ts';
import { startReferenceHttpServer } from './http-server.ts';
import { callTool, connectMcpClient, REFERENCE_SERVER, getServer, MISBEHAVING_SERVER } from './fixtures.ts';

const sum = [createToolStep('ref__get-sum', { a: 2, b: 3 }), { say: '{{result}}' }];
const LONG_RUNNING_TOOL = 'ref__trigger-long-running-operation';

const startJob = async (daemon, name, args) =>
  (await daemon.post('/mcp/v1/tools/call?mode=async', { name, arguments: args })).body;
const killAndGetOutcomes = async (daemon, id) =>
  (await daemon.post(`/api/runtime/tasks/${id}/kill`)).body.targets.map(({ outcome }) => outcome);

/** Starts a `wait` call on the misbehaving server, and returns once the server is executing it. */
async function startBlockingCall(daemon, args = {}) {
  const began = join(createTempDirectory(), 'began');
  const job = await startJob(daemon, 'bad__wait', { began, ...args });
  const pid = await waitUntil(() => existsSync(began) && Number(readFileSync(began, 'utf8')));
  return { ...job, pid };
}

test("an agent's call to the reference server waits for approval, also across a crash, and then runs", async () => {
  const daemon = await startDaemon({
    ...createPlaybookConfig({ sum }, { tools: ['ref__*'] }),
    mcp: { ref: REFERENCE_SERVER },
  });
  const { run_id } = await daemon.startRun('add');
  await daemon.waitForRow({ kind: 'tool_call', parked_on: 'approval' });
  await daemon.crashAndRestart();

  const [approval] = await waitUntil(async () => {
    const { approvals } = await daemon.get('/api/approvals');
    return approvals.length > 0 && approvals;
  });
  expect(approval).toMatchObject({ tool: 'ref__get-sum', subject: '{"a":2,"b":3}' });
  await daemon.post(`/api/approvals/${approval.id}`, { decision: 'approve' });
  expect((await daemon.waitForEnd(run_id)).result).toBe('The sum of 2 and 3 is 5.');
});

test.each(['openai', 'anthropic'])(
  "a strict %s server accepts MCP servers' tools, and their results",
  async (protocol) => {
    const reply = ({ step, last }) =>
      step === 0 ? requestTool('ref__echo', { message: 'hi' }) : { text: last.text };
    const { daemon } = await startModelDaemon(reply, {
      protocol,
      config: { mcp: { ref: REFERENCE_SERVER, bad: MISBEHAVING_SERVER } },
    });
    expect((await daemon.post('/webhook', { message: 'go' })).body.response).toBe('Echo: hi');
  },
);

test('a stdio server gets only the secrets that its config names, and commands do not get those', async () => {
  const env = { SERVER_KEY: 'for-the-server', OPENAI_API_KEY: 'for-the-model', UNRELATED: 'private' };
  const ref = { ...REFERENCE_SERVER, secrets_env: ['SERVER_KEY'], env: { node_env: 'a plain value' } };
  const daemon = await startDaemon({ ...createPlaybookConfig({ sum }), mcp: { ref } }, { env });
  const { text } = await callTool(daemon, 'ref__get-env');
  expect(JSON.parse(text)).toMatchObject({ SERVER_KEY: '[redacted]', node_env: 'a plain value' });
  // A leaked value would be redacted too, so the only marker must be SERVER_KEY's.
  expect(text.match(/\[redacted]/g)).toHaveLength(1);
  expect(text).not.toMatch(/for-the-model|private|test-token/);
  expect((await callTool(daemon, 'shell', { command: 'echo "[$SERVER_KEY]"' })).text).toBe('[]\n');
});

test("results are converted to text, and a server's rejection is an error result", async () => {
  const daemon = await startDaemon({ mcp: { memory: REFERENCE_SERVER } });
  expect((await callTool(daemon, 'memory__get-tiny-image')).text).toMatch(
    /\[image\/png, \d+ bytes, left out]/,
  );
  expect(await callTool(daemon, 'memory__get-sum', { a: 'two' })).toMatchObject({ isError: true });
  // The tools of an upstream server are not re-exported at /mcp, regardless of the server's name.
  const { tools } = await (await connectMcpClient(daemon)).listTools();
  expect(tools.filter(({ name }) => name.includes('__'))).toEqual([]);
});

test('a sandboxed agent has MCP tools only if it names their server', async () => {
  const config = createPlaybookConfig(
    { plain: sum, star: sum, named: sum },
    { approval: 'auto', sandbox: true },
  );
  config.agents.star.tools = ['*'];
  config.agents.named.tools = ['ref__get-*'];
  const daemon = await startDaemon({ ...config, mcp: { ref: REFERENCE_SERVER } });
  const runAgent = async (agent) => (await daemon.post('/webhook', { message: 'add', agent })).body.response;
  expect(await runAgent('plain')).toMatch('There is no tool named');
  expect(await runAgent('star')).toMatch('There is no tool named');
  expect(await runAgent('named')).toBe('The sum of 2 and 3 is 5.');
});

test('a call that ignores its cancellation is killed with its server, and the next call gets a new one', async () => {
  const daemon = await startDaemon({ mcp: { bad: MISBEHAVING_SERVER } });
  const child = Number((await callTool(daemon, 'bad__fork', { detached: true })).text);
  const { work_id, pid } = await startBlockingCall(daemon);
  expect(await killAndGetOutcomes(daemon, work_id)).toEqual(['killed', 'killed']);
  expect([pid, child].filter(isRunning)).toEqual([]);
  expect((await callTool(daemon, 'bad__flood', { size: 2 })).text).toBe('xx');
});

test("a kill does not abort another job's call on the same server, and completes after it", async () => {
  const daemon = await startDaemon({ mcp: { bad: MISBEHAVING_SERVER } });
  const gate = join(daemon.root, 'gate');
  const otherCall = await startBlockingCall(daemon, { gate });
  const { work_id, pid } = await startBlockingCall(daemon);
  expect(await killAndGetOutcomes(daemon, work_id)).toEqual(['requested', 'requested']);
  writeFileSync(gate, '');
  expect((await daemon.waitForEnd(otherCall.work_id)).result).toBe('released');
  expect((await daemon.waitForEnd(work_id)).state).toBe('cancelled');
  expect(isRunning(pid)).toBe(false);
});

test('a server stays up when it confirms a cancellation, or must not be restarted', async () => {
  const daemon = await startDaemon({ mcp: { bad: { ...MISBEHAVING_SERVER, restart_on_cancel: false } } });
  const confirmed = await startBlockingCall(daemon, { confirm: true });
  expect(await killAndGetOutcomes(daemon, confirmed.work_id)).toEqual(['killed', 'killed']);
  const ignored = await startBlockingCall(daemon);
  expect(await killAndGetOutcomes(daemon, ignored.work_id)).toEqual(['killed', 'unknown']);
  expect(await getServer(daemon, 'bad')).toMatchObject({ state: 'connected', pid: confirmed.pid });
});

test.each(['SIGTERM', 'SIGKILL'])('a stdio server does not outlive a daemon ended by %s', async (signal) => {
  const daemon = await startDaemon({ mcp: { bad: MISBEHAVING_SERVER } });
  const fork = async (detached) => Number((await callTool(daemon, 'bad__fork', { detached })).text);
  const [helper, escaped] = [await fork(false), await fork(true)];
  const { pid } = await getServer(daemon, 'bad');
  await daemon.stop(signal);
  await expect.poll(() => [pid, helper].filter(isRunning)).toEqual([]);
  if (signal === 'SIGKILL') await daemon.start();
  expect(isRunning(escaped)).toBe(false);
});

test('a server that crashes fails its call with a redacted cause, and is restarted', async () => {
  const mcp = { bad: { ...MISBEHAVING_SERVER, secrets_env: ['SERVER_KEY'] } };
  const daemon = await startDaemon({ mcp }, { env: { SERVER_KEY: 'hunter2' } });
  const { pid } = await getServer(daemon, 'bad');
  expect(await callTool(daemon, 'bad__crash')).toEqual({
    isError: true,
    text: 'The MCP server bad failed the call. It exited with code 3. lost [SERVER_KEY]',
  });
  await waitUntil(async () => ![pid, undefined].includes((await getServer(daemon, 'bad')).pid));
});

test('servers that cannot start are shown with the cause, and the daemon works', async () => {
  const daemon = await startDaemon({
    mcp: {
      missing: { command: 'no-such-program' },
      no_directory: { ...MISBEHAVING_SERVER, cwd: 'nowhere' },
      no_secret: { ...MISBEHAVING_SERVER, secrets_env: ['NOT_SET'] },
    },
  });
  const { servers } = await daemon.get('/api/mcp/servers');
  expect(servers.map(({ state, error }) => [state, error])).toEqual([
    ['down', expect.stringMatching(/no-such-program.*not found/)],
    ['down', expect.stringMatching(/directory .*nowhere does not exist/)],
    ['down', expect.stringMatching(/NOT_SET, which is not set/)],
  ]);
  expect((await callTool(daemon, 'shell', { command: 'echo up' })).text).toBe('up\n');
  expect((await daemon.post('/api/mcp/servers/other/reconnect')).status).toBe(404);
});

test("a server's cwd may start with ~", async () => {
  const daemon = await startDaemon(
    { mcp: { bad: { ...MISBEHAVING_SERVER, cwd: '~' } } },
    { env: { HOME: createTempDirectory() } },
  );
  expect(await getServer(daemon, 'bad')).toMatchObject({ state: 'connected' });
});

test("a result is truncated to the agent's limit, and one above the message size limit fails", async () => {
  const flood = [createToolStep('bad__flood', { size: 1_000_000 }), { say: '{{result}}' }];
  const daemon = await startDaemon({ ...createPlaybookConfig({ flood }), mcp: { bad: MISBEHAVING_SERVER } });
  const { response } = (await daemon.post('/webhook', { message: 'go' })).body;
  expect(response).toMatch(/^x{47950}\n\[952050 more characters]$/);
  expect((await callTool(daemon, 'bad__flood', { size: 17 * 2 ** 20 })).text).toMatch(
    'more than 16777216 bytes',
  );
});

test('a tool that a server adds appears, under a name and a schema that providers accept', async () => {
  const daemon = await startDaemon({ mcp: { bad: MISBEHAVING_SERVER } });
  await callTool(daemon, 'bad__grow');
  const added = await waitUntil(async () =>
    (await daemon.get('/mcp/v1/tools/list')).tools.find(({ name }) => name.startsWith('bad__new_tool_')),
  );
  expect(added).toMatchObject({ server: 'bad', needs_approval: true });
  expect(added.inputSchema).toEqual({ type: 'object', properties: { list: { type: 'array', items: {} } } });
  expect((await callTool(daemon, added.name)).text).toBe('here');
});

async function startWithHttpServer() {
  const remote = await startReferenceHttpServer('remote-key');
  const mcp = { ref: { url: remote.url, token_env: 'REMOTE_KEY' } };
  const daemon = await startDaemon(
    { ...createPlaybookConfig({ sum }), mcp },
    { env: { REMOTE_KEY: 'remote-key' } },
  );
  return { remote, daemon };
}

test("a server's path and query, which can be its secret, are not shown", async () => {
  const { origin } = new URL((await startReferenceHttpServer('remote-key')).url);
  const daemon = await startDaemon({ mcp: { hosted: { url: `${origin}/s/hunter2/mcp?key=hunter2` } } });
  const responses = [await daemon.get('/api/mcp/servers'), await daemon.get('/api/status')];
  expect(responses[0].servers).toMatchObject([{ target: origin }]);
  expect(JSON.stringify(responses)).not.toContain('hunter2');
});

test('an agent uses an HTTP server, including after session expiry and a server restart', async () => {
  const { remote, daemon } = await startWithHttpServer();
  const runAgent = async () => (await daemon.post('/webhook', { message: 'add' })).body.response;
  expect(await runAgent()).toBe('The sum of 2 and 3 is 5.');
  remote.sessions.clear();
  expect(await runAgent()).toBe('The sum of 2 and 3 is 5.');

  remote.received.length = 0;
  const interrupted = await startJob(daemon, LONG_RUNNING_TOOL, { duration: 30, steps: 1 });
  await expect.poll(() => remote.received).toContain('tools/call');
  remote.stop();
  expect((await daemon.waitForEnd(interrupted.work_id)).result).toMatch('The MCP server ref failed the call');
  await expect.poll(() => getServer(daemon, 'ref')).toMatchObject({ state: 'down' });
  await startReferenceHttpServer('remote-key', remote.port);
  await expect.poll(() => getServer(daemon, 'ref')).toMatchObject({ state: 'connected' });
  expect(await runAgent()).toBe('The sum of 2 and 3 is 5.');
});

test('a kill cancels a call to an HTTP server, and reports its outcome as unknown', async () => {
  const { remote, daemon } = await startWithHttpServer();
  const { work_id } = await startJob(daemon, LONG_RUNNING_TOOL, { duration: 30, steps: 1 });
  await expect.poll(() => remote.received).toContain('tools/call');
  expect(await killAndGetOutcomes(daemon, work_id)).toEqual(['killed', 'unknown']);
  await expect.poll(() => remote.received).toContain('notifications/cancelled');
});

test("one daemon's agents can use another daemon's /mcp", async () => {
  const far = await startDaemon(createPlaybookConfig({ far: [{ say: 'far: {{message}}' }] }));
  const near = await startDaemon({ mcp: { far: { url: `${far.url}/mcp`, token_env: 'TROUPE_TOKEN' } } });
  const { text } = await callTool(near, 'far__start_job', { task: 'hello', wait_seconds: 20 });
  expect(JSON.parse(text).result).toBe('far: hello');
});
