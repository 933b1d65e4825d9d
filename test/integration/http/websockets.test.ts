import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { openTroupe } from '../../../dist/runtime/index.js';
import { waitForFirstLine, readLines, shell } from '../recovery/fixtures.ts';
import {
  createToolStep,
  Daemon,
  waitUntil,
  createPlaybookConfig,
  startDaemon,
  TOKEN,
} from '../../support/daemon.ts';

const UPGRADE =
  'GET /api/feed HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n';

test('a request with Upgrade: h2c gets a normal response', async () => {
  const daemon = await startDaemon();
  const headers = { authorization: `Bearer ${TOKEN}`, connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c' };
  const sendRequest = async (method, path, body) =>
    json((await once(request(daemon.url + path, { method, headers }).end(body), 'response'))[0]);

  expect(await sendRequest('POST', '/webhook', '{"message": "hi", "agent": "echo"}')).toMatchObject({
    response: 'hi',
  });
  expect(await sendRequest('GET', '/api/jobs')).toMatchObject({ total: 1 });
});

test('a rejected WebSocket is closed even if the client keeps its side open', async () => {
  const daemon = await startDaemon();
  const client = connect({ host: '127.0.0.1', port: daemon.port, allowHalfOpen: true }).on('error', () => {});
  onTestFinished(() => void client.destroy());
  client.write(UPGRADE);

  expect(String(await once(client, 'data'))).toMatch(/^HTTP\/1.1 401/);
  // Only a fully closed socket responds to a write with a reset.
  await expect.poll(() => (client.write('.'), client.destroyed)).toBe(true);
});

test('resetting a WebSocket connection during recovery does not crash the daemon', async () => {
  // The next daemon is still recovering when it sends this command SIGTERM, and for a second after.
  const ignoresSigterm =
    "trap 'echo >> warned' TERM; exec >/dev/null 2>&1; echo $$ > ready; while :; do sleep 1; done";
  const daemon = await startDaemon(createPlaybookConfig({ main: [shell(ignoresSigterm), { say: 'Done.' }] }));
  const { work_id } = await daemon.startRun('go');
  await waitForFirstLine(daemon, 'ready');
  const client = () => connect({ host: '127.0.0.1', port: daemon.port });

  const restarted = daemon.crashAndRestart();
  await waitUntil(() => readLines(daemon, 'warned').length);
  const socket = client();
  socket.write(UPGRADE);
  // A malformed request is rejected at once, so its response proves that the upgrade request was read.
  await once(client().end('?'), 'data');
  socket.resetAndDestroy();
  await restarted;

  expect((await daemon.waitForEnd(work_id)).state).toBe('succeeded');
});

test('the feed of an archived item gives its row and replays its events', async () => {
  const daemon = await startDaemon();
  const { work_id, run_id } = await daemon.startRun('long ago', { agent: 'echo' });
  await daemon.waitForEnd(work_id);
  const events = await daemon.listEvents(work_id);
  await daemon.stop();
  await daemon.configure({ retention: { max_age_days: 1e-9 } }).start();
  await expect.poll(async () => (await daemon.get('/api/runtime/history')).rows).toEqual([]);

  const { messages } = await daemon.openSocket(`/api/feed?work=${run_id}&after=${events[0].seq}`);

  await expect
    .poll(() => messages)
    .toMatchObject([
      { type: 'snapshot', rows: [{ id: work_id, state: 'succeeded' }] },
      { type: 'changes', events: events.slice(1) },
    ]);
});

test('the feed throws when its consumer falls too far behind', async () => {
  const main = [
    createToolStep('sessions_spawn', {
      action: 'spawn_batch',
      agent: 'member',
      tasks: Array(1000).fill('member'),
    }),
    createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' }),
    { say: 'Done.' },
  ];
  const config = {
    ...createPlaybookConfig({ main, member: [{ say: 'Done.' }] }),
    limits: { max_live: 1100 },
  };
  const { dataDir, configFile } = new Daemon().configure(config);
  const troupe = await openTroupe({ dataDir, configFile });
  onTestFinished(() => troupe.close());
  const runBatch = async () => troupe.wait((await troupe.run({ task: 'go' })).id);
  const reader = troupe.watch()[Symbol.asyncIterator]();
  await reader.next();

  await runBatch();
  expect((await reader.next()).value.rows).toHaveLength(1000);
  for (let batch = 0; batch < 12; batch++) await runBatch();
  await expect(reader.next()).rejects.toThrow('fell too far behind');
});
