import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { startDaemon as startInProcess } from '../../../http/daemon.ts';
import { tokensExtension } from '../../../runtime/extensions/tokens/index.ts';
import { spawnAgent } from '../../../runtime/work/agent/spawn.ts';
import {
  createToolStep,
  createPlaybookConfig,
  createTempDirectory,
  startDaemon,
} from '../../support/daemon.ts';
import { callTool, connectMcpClient } from './fixtures.ts';

const slow = [{ wait_seconds: 600 }];
const callJsonTool = async (daemon, name, args) => JSON.parse((await callTool(daemon, name, args)).text);

test('the operator tools return the same data as the API', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ quick: [createToolStep('shell', { command: 'echo hi' }), { say: 'ok' }], slow }),
  );
  const { run_id: id } = await daemon.startRun('greet');
  const detail = await daemon.waitForEnd(id);
  const live = [await daemon.startRun('a', { agent: 'slow' }), await daemon.startRun('b', { agent: 'slow' })];

  expect(await callJsonTool(daemon, 'read_agent_status', { id })).toEqual(detail);
  const first = await callJsonTool(daemon, 'list_active_agents', { limit: 1 });
  expect(first).toMatchObject({ agents: [{ id: live[0].work_id }], total: 2 });
  expect(await callJsonTool(daemon, 'list_active_agents', { after: first.next })).toMatchObject({
    agents: [{ id: live[1].work_id }],
    next: null,
  });

  const events = await daemon.listEvents(id);
  const latest = await callJsonTool(daemon, 'read_agent_events', { id, limit: 2 });
  expect(latest).toEqual({ events: events.slice(-2), next: events.at(-1).seq, earlier: true });
  const start = await callJsonTool(daemon, 'read_agent_events', { id, after: 0, limit: 3 });
  const rest = await callJsonTool(daemon, 'read_agent_events', { id, after: start.next });
  expect([...start.events, ...rest.events]).toEqual(events);
  expect([start.more, rest.more]).toEqual([true, false]);
});

test('an agent has an operator tool only if it names it, and gets valid JSON within its limit', async () => {
  const watch = [
    createToolStep('read_agent_events', { id: '{{message}}', after: 0, limit: 1000 }),
    { say: '{{result}}' },
  ];
  const talk = Array(40).fill({
    say: 'x'.repeat(2000),
    ...createToolStep('sessions_spawn', { action: 'list' }),
  });
  const config = createPlaybookConfig({ talk, watch, unnamed: watch });
  config.agents.watch.tools = ['read_agent_*'];
  const daemon = await startDaemon(config);
  const runAgent = async (agent, message) => (await daemon.post('/webhook', { agent, message })).body;
  const { response_id } = await runAgent('talk', 'go');

  expect((await runAgent('unnamed', response_id)).response).toMatch('There is no tool named');
  const { response } = await runAgent('watch', response_id);
  expect(response.length).toBeGreaterThan(40_000);
  expect(JSON.parse(response).more).toBe(true);
});

/** Starts an in-process daemon with custom `tools`. `connectAs` connects a client with a new token. */
async function startWithCallers(steps, tools = []) {
  const root = createTempDirectory();
  const configFile = join(root, 'troupe.toml');
  writeFileSync(configFile, stringify(createPlaybookConfig(steps)));
  const daemon = await startInProcess({ dataDir: join(root, 'data'), configFile, port: 0, tools });
  onTestFinished(() => daemon.close());
  // Registered again as internal tools, since a library user's tool does not receive the call's host.
  daemon.runtime.tools = new Map([...daemon.runtime.tools, ...tools.map((tool) => [tool.name, tool])]);
  async function connectAs(name) {
    const role = name === 'operator' || name === 'viewer' ? name : 'client';
    const agents = role === 'client' ? Object.keys(steps) : undefined;
    return connectMcpClient(
      daemon,
      (await daemon.runtime.extensions.getService(tokensExtension).create({ name, role, agents })).secret,
    );
  }
  return { ...daemon, connectAs };
}

test("replies are read by an agent's address, by its plan id over all its attempts, or for a batch", async () => {
  const reply = {
    name: 'answer_up',
    description: 'Logs a reply.',
    input: z.object({ type: z.string(), text: z.string() }),
    run({ type, text }, { host }) {
      host.log(type, { text, to: 'supervisor', deliveryId: 'd' });
      return 'sent';
    },
  };
  const send = (type) => createToolStep('answer_up', { type, text: '{{message}}' });
  const tasks = ['a', 'b'].map((task) => ({ task, agent: 'member' }));
  const daemon = await startWithCallers(
    {
      lead: [
        createToolStep('sessions_spawn', { action: 'spawn_batch', tasks, lanes: 1 }),
        createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' }),
        { say: '{{result}}' },
      ],
      member: [send('reply_sent'), send('escalation_sent')],
      slow,
    },
    [reply],
  );
  const client = await daemon.connectAs('operator');
  const getReplyTexts = async (id) =>
    (await client.use('read_agent_replies', { id })).replies.map(
      ({ type, payload }) => `${type} ${payload.text}`,
    );

  const { result } = await client.use('start_job', { task: 'go', wait_seconds: 20 });
  const { batch_id, completed } = JSON.parse(result);
  expect(await getReplyTexts(batch_id)).toEqual([
    'reply_sent a',
    'escalation_sent a',
    'reply_sent b',
    'escalation_sent b',
  ]);
  expect(await getReplyTexts(completed[1].run_id)).toEqual(['reply_sent b', 'escalation_sent b']);

  const { id } = await client.use('start_run', { task: 'plan', agent: 'slow' });
  const placement = {
    parent: daemon.runtime.tree.get(Number(id.slice(1))),
    attribution: { agentId: 'lane-1' },
  };
  for (const task of ['first', 'second']) {
    const agent = spawnAgent(daemon.runtime, { task, agent: 'member' }, placement);
    agent.start();
    await agent.waitForEnd();
  }
  expect(await getReplyTexts('lane-1')).toHaveLength(4);
  expect(await client.use('read_agent_status', { id: 'lane-1' })).toMatchObject({
    task: 'second',
    agent_id: 'lane-1',
  });
  const otherClient = await daemon.connectAs('one');
  await expect(otherClient.use('read_agent_status', { id: 'lane-1' })).rejects.toThrow(
    'There is no work item',
  );
});

test('over /mcp a viewer is read-only, and a client can access only its own work', async () => {
  const daemon = await startWithCallers({ slow });
  const [viewer, one, two] = await Promise.all(['viewer', 'one', 'two'].map(daemon.connectAs));
  const { id } = await one.use('start_run', { task: 'mine' });

  const { tools } = await viewer.listTools();
  expect(tools.filter(({ name }) => !/^(get|list|read)_/.test(name))).toEqual([]);
  expect(await viewer.use('get_work', { id })).toMatchObject({ task: 'mine' });
  await expect(viewer.use('kill_work', { id })).rejects.toThrow('The role viewer has no tool');
  await expect(viewer.use('start_job', { task: 'x' })).rejects.toThrow('The role viewer has no tool');

  for (const tool of ['list_work', 'list_active_agents']) {
    expect([(await one.use(tool)).total, (await two.use(tool)).total]).toEqual([1, 0]);
  }
  for (const tool of [
    'get_work',
    'steer_run',
    'kill_work',
    'read_agent_status',
    'read_agent_events',
    'read_agent_replies',
  ]) {
    const args = tool === 'steer_run' ? { id, message: 'x' } : { id };
    await expect(two.use(tool, args)).rejects.toThrow('There is no work item');
  }
  expect(await one.use('kill_work', { id })).toMatchObject({ killed: 1 });
});

test('a wait that times out removes its listener from the work item', async () => {
  const daemon = await startWithCallers({ slow });
  const client = await daemon.connectAs('operator');
  const { id } = await client.use('start_run', { task: 'wait' });
  const waitForEnd = vi.spyOn(daemon.runtime.tree.get(Number(id.slice(1))), 'waitForEnd');
  expect(await client.use('get_work', { id, wait_seconds: 0.01 })).toMatchObject({ state: 'running' });
  expect(waitForEnd.mock.settledResults).toMatchObject([{ type: 'rejected' }]);
});

test("a memory tool is served over /mcp as its caller's job", async () => {
  const [one, two] = await Promise.all(['one', 'two'].map((await startWithCallers({ slow })).connectAs));
  await one.use('memory_store', { content: 'The key is under the mat.' });
  const search = async (client) => (await client.use('memory_search', { query: 'key' })).memories.length;
  expect([await search(one), await search(two)]).toEqual([1, 0]);
});
