import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  createToolStep,
  createPlaybookConfig,
  createTempDirectory,
  runTroupe,
} from '../../support/daemon.ts';
import { startModelServer } from '../../support/model-server.ts';
import { useNats } from '../../support/nats.ts';
import { requireProgram } from '../../support/programs.ts';
import { startModelDaemon } from '../../support/model-daemon.ts';

const { startNats, startFleet } = useNats();
const runEcho = async (daemon) =>
  daemon.waitForEnd((await daemon.startRun('hello', { agent: 'echo', mode: 'remote' })).run_id);
const collectToolResults = async (daemon) => {
  const { run_id } = await daemon.startRun('go', { mode: 'remote' });
  await daemon.waitForEnd(run_id);
  return (await daemon.listEvents(run_id, 'tool_result')).map(({ payload }) => payload.summary);
};

test('a node calls the provider of its own config, and none that only the daemon names', async () => {
  const { daemon, server } = await startModelDaemon(() => ({ text: 'daemon' }), { start: startFleet });
  const nodeServer = await startModelServer({ protocol: 'openai', reply: () => ({ text: 'node' }) });
  onTestFinished(() => nodeServer.close());
  const local = { kind: 'openai-compatible', base_url: nodeServer.url, api_key_env: 'NODE_KEY' };
  const env = { NODE_KEY: 'node-secret', LOCAL_KEY: 'also-on-the-node' };
  await daemon.addNode('own', { labels: { has: 'own' }, env, config: { providers: { local } } });
  await daemon.addNode('none', { labels: { has: 'none' }, env, config: { providers: {} } });
  const runOn = async (has) =>
    daemon.waitForEnd((await daemon.startRun('hi', { mode: 'remote', labels: { has } })).run_id);

  expect(await runOn('own')).toMatchObject({ result: 'node' });
  expect(await runOn('none')).toMatchObject({
    exit_class: 'model_access_error',
    error: expect.stringContaining('Node none calls only the providers of its own config'),
  });
  expect(nodeServer.requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer node-secret']);
  expect(server.requests).toEqual([]);
});

test('tools on a node can read neither its keys nor its data directory, even inside the workspace', async () => {
  const steps = [
    createToolStep('shell', { command: 'echo "[$NODE_KEY]"' }),
    createToolStep('read_file', { path: 'data/node/id' }),
  ];
  const daemon = await startFleet(createPlaybookConfig({ reader: [...steps, { say: 'Done.' }] }));
  const providers = { own: { kind: 'openai', base_url: daemon.url, api_key_env: 'NODE_KEY' } };
  await daemon.addNode('a', { env: { NODE_KEY: 'node-secret' }, config: { providers, workspace: '.' } });

  const [printed, read] = await collectToolResults(daemon);

  expect(printed).toBe('[]\n');
  expect(read).toContain("one of Troupe's own files");
});

describe('in the sandbox', () => {
  requireProgram('bwrap');
  test("a command can write in its node's workspace, and cannot see the node's data directory", async () => {
    const steps = [
      createToolStep('shell', { command: 'touch made && ls -A data made $NATS_TOKEN' }),
      { say: 'Done.' },
    ];
    const config = createPlaybookConfig({ boxed: steps }, { approval: 'auto', sandbox: true });
    const daemon = await startFleet(
      { ...config, nats: { token_env: 'NATS_TOKEN' } },
      { nats: await startNats(['-js', '--auth', 'right']), env: { NATS_TOKEN: 'right' } },
    );
    await daemon.addNode('a', { config: { workspace: '.' } });

    expect(await collectToolResults(daemon)).toEqual(['made\n\ndata:\n']);
  });
});

test('a sandbox with network access is rejected while NATS is unauthenticated: on a node, in the daemon and for ACP', async () => {
  const sandboxed = { approval: 'auto', sandbox: { network: true } };
  const config = createPlaybookConfig(
    { boxed: [createToolStep('shell', { command: 'touch ran' }), { say: '{{result}}' }] },
    sandboxed,
  );
  config.agents.program = { ...sandboxed, acp: ['touch', 'ran'] };
  const daemon = await startFleet(config);
  await daemon.addNode('a', { config: { workspace: daemon.workspace } });

  for (const fields of [{ mode: 'remote' }, { mode: 'task' }, { agent: 'program' }]) {
    const { result, error } = await daemon.waitForEnd((await daemon.startRun('go', fields)).run_id);
    expect(error ?? result).toMatch(/accepts unauthenticated clients.*token_env/);
  }
  expect(existsSync(join(daemon.workspace, 'ran'))).toBe(false);
});

test('a server without JetStream, and bad flags, are refused with the cause', async () => {
  const nats = await startNats([]);
  const node = (...flags) =>
    runTroupe(['node', '--nats', nats.url, '--data-dir', join(createTempDirectory(), 'data'), ...flags]);

  await expect(startFleet({}, { nats })).rejects.toThrow('Start nats-server with -js');
  expect(await node()).toMatchObject({ code: 1, stderr: expect.stringContaining('no JetStream') });
  expect((await node('--label', 'linux')).stderr).toContain('key=value');
  expect((await node('--name', 'a.b')).stderr).toContain('letters, digits');
});

test('a second daemon needs a fleet of its own, and then shares no node with the first', async () => {
  const first = await startFleet();
  const { nats } = first;
  await first.addNode('a');

  await expect(startFleet({}, { nats })).rejects.toThrow('Another daemon already runs the fleet "default"');
  const second = await startFleet({ nats: { fleet: 'staging' } }, { nats });
  await second.addNode('b');

  expect([(await runEcho(first)).node, (await runEcho(second)).node]).toEqual(['a', 'b']);
  expect((await first.get('/api/nodes')).total).toBe(1);
});

test("a node cannot use another's name or data directory", async () => {
  const daemon = await startFleet();
  const node = await daemon.addNode('a');

  await expect(daemon.addNode('a')).rejects.toThrow('A node with another data directory is named a');
  expect((await runTroupe(node.args)).stderr).toContain('Another node is using');
  expect(await runEcho(daemon)).toMatchObject({ result: 'hello' });
});
