import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { createPlaybookConfig, createTempDirectory, startDaemon, TOKEN } from '../../support/daemon.ts';
import { connectMcpClient, resolvePackageEntry } from './fixtures.ts';

const config = createPlaybookConfig({ quick: [{ say: 'Did {{message}}' }], slow: [{ wait_seconds: 600 }] });

test.each([
  ['legacy', 'legacy'],
  ['auto', 'modern'],
])(
  'the official client (%s) lists the tools, and starts, polls, steers and kills work',
  async (mode, era) => {
    const daemon = await startDaemon(config);
    const client = await connectMcpClient(daemon, TOKEN, { versionNegotiation: { mode } });
    expect(client.getProtocolEra()).toBe(era);
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(
      expect.arrayContaining(['start_job', 'start_run', 'get_work', 'list_work', 'steer_run', 'kill_work']),
    );

    const { job_id } = await client.use('start_job', { task: 'it' });
    expect(await client.use('get_work', { id: job_id, wait_seconds: 20 })).toMatchObject({
      result: 'Did it',
    });
    expect(await daemon.get(`/api/jobs/${job_id}`)).toMatchObject({
      kind: 'mcp_tool_call',
      status: 'succeeded',
    });

    const { id, run_id } = await client.use('start_run', { task: 'wait', agent: 'slow' });
    expect(await client.use('list_work')).toMatchObject({ items: [{ id, run_id }], total: 1, next: null });
    const { delivery_id } = await client.use('steer_run', { id: run_id, message: 'turn left' });
    await expect
      .poll(() => daemon.get(`/api/deliveries/${delivery_id}`))
      .toMatchObject({ state: 'delivered' });
    expect(await client.use('kill_work', { id })).toMatchObject({ targets: [{ id, outcome: 'killed' }] });
    expect(await daemon.listRows()).toEqual([]);
  },
);

test('work survives a client disconnect and a crash, and a repeated idempotency key returns it', async () => {
  const daemon = await startDaemon(config);
  const first = await connectMcpClient(daemon);
  const start = { task: 'wait', agent: 'slow', idempotency_key: 'once' };
  const waiting = first.use('start_job', { ...start, wait_seconds: 600 }).catch(() => 'disconnected');
  const { id } = await daemon.waitForRow({ state: 'running' });
  await first.close();
  expect(await waiting).toBe('disconnected');
  await daemon.crashAndRestart();
  expect(await (await connectMcpClient(daemon)).use('start_job', start)).toMatchObject({
    id,
    state: 'running',
  });
});

test('invalid calls fail with their cause, and the endpoint checks token, origin and size', async () => {
  const daemon = await startDaemon({ ...config, limits: { body_bytes: 2000 } });
  const client = await connectMcpClient(daemon);
  await expect(client.use('start_job', { task: ' ' })).rejects.toThrow('task: must not be empty');
  await expect(client.use('get_work', { id: 'w99' })).rejects.toThrow('There is no work item "w99"');
  await expect(client.use('shell', { command: 'true' })).rejects.toThrow('no tool of that name');

  const ping = { jsonrpc: '2.0', id: 1, method: 'ping' };
  const getStatus = async (...args) => (await daemon.request(...args)).status;
  expect(await getStatus('POST', '/mcp', ping, { token: '' })).toBe(401);
  expect(await getStatus('POST', '/mcp', ping, { headers: { origin: 'http://other.example' } })).toBe(403);
  expect(await getStatus('POST', '/mcp', { ...ping, pad: 'x'.repeat(2000) })).toBe(413);
  expect(await getStatus('GET', '/mcp')).toBe(405);
  expect(await getStatus('DELETE', '/mcp')).toBe(405);
});

test('/mcp/v1/tools/list returns the directly callable tools for GET and POST', async () => {
  const daemon = await startDaemon(config);
  const listed = await daemon.get('/mcp/v1/tools/list');
  expect((await daemon.post('/mcp/v1/tools/list')).body).toEqual(listed);
  expect(listed.tools[0]).toMatchObject({ name: 'shell', inputSchema: { required: ['command'] } });
});

test('the conformance scenarios that apply to a server of tools pass', async () => {
  const daemon = await startDaemon(config);
  // The suite cannot send a token, so a proxy adds one. Host and Origin pass through as they are.
  const proxy = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${TOKEN}` };
    const forward = request(daemon.url + incoming.url, { method: incoming.method, headers }, (reply) =>
      reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(forward.on('error', () => outgoing.destroy()));
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => proxy.close().closeAllConnections());

  const url = `http://127.0.0.1:${proxy.address().port}/mcp`;
  for (const scenario of ['server-initialize', 'ping', 'tools-list', 'dns-rebinding-protection']) {
    const args = [resolvePackageEntry('conformance'), 'server', '--url', url, '--scenario', scenario];
    const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: createTempDirectory() });
    expect(stdout, scenario).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
  }
});
