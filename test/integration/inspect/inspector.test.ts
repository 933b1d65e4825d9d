import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInspector } from '@statelyai/inspect';
import { expect, onTestFinished, test } from 'vitest';
import { createActor, createMachine } from 'xstate';
import { startDaemon as startInProcess } from '../../../http/daemon.ts';
import { spawnCli } from '../../e2e/cli/fixtures.ts';
import {
  createToolStep,
  Daemon,
  waitUntil,
  createPlaybookConfig,
  startDaemon,
  TOKEN,
  runTroupe,
} from '../../support/daemon.ts';
import { issueToken, toBearerHeaders } from '../access/fixtures.ts';

const waits = [{ wait_seconds: 600, say: 'Waited.' }];
const getInspection = (daemon, id) => daemon.get(`/api/runtime/tasks/${id}/machine`);

test('inspecting an unwatched actor returns its chart, context and transition history', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: [createToolStep('shell', { command: 'sleep 600' })] }),
  );
  await daemon.startRun('work');
  const process = await daemon.waitForRow({ step: 'executing' });

  const { chart, states, context, steps, behind } = await getInspection(daemon, 'w1');
  expect([chart.machine, states, behind]).toEqual(['agent', ['running.acting'], false]);
  expect(context).toMatchObject({ work: '[AgentWork]', steps: 1, stop: null });
  const listCauses = (step) =>
    step.transitions.map((id) => chart.transitions[id]).map(({ event, guard }) => event ?? guard);
  expect(steps.map((step) => [...listCauses(step), ...step.states, step.context.steps])).toEqual([
    ['queued', 0],
    ['ADMITTED', 'running.deciding', 0],
    [null, 'running.thinking', 0],
    ['REPLIED', 'running.deciding', 1],
    ['hasOpenCalls', 'running.acting', 1],
  ]);
  expect(await getInspection(daemon, process.id)).toMatchObject({
    chart: { machine: 'process' },
    states: ['running.executing'],
  });
});

test('neither a provider key nor the operator token is shown', async () => {
  const key = 'sk-local-0123456789';
  const providers = {
    local: { kind: 'openai-compatible', base_url: 'http://127.0.0.1:1/v1', api_key_env: 'LOCAL_KEY' },
  };
  const daemon = await startDaemon(
    { ...createPlaybookConfig({ main: [{ say: '{{message}}' }] }), providers },
    { env: { LOCAL_KEY: key, TROUPE_TOKEN: '' } },
  );
  const token = readFileSync(`${daemon.dataDir}/token`, 'utf8').trim();
  const socket = await daemon.openSocket('/api/inspect', { authorization: `Bearer ${token}` });
  await daemon.post('/webhook', { message: `${key} and ${token}` }, { token });
  const last = await waitUntil(() => socket.messages.find(({ snapshot }) => snapshot?.status === 'stopped'));
  expect(last.snapshot.context.outcome.text).toBe('[redacted] and [redacted]');
  expect(JSON.stringify(socket.messages)).not.toMatch(new RegExp(`${key}|${token}`));
});

test('the stream has the fields that @statelyai/inspect sends, and definitions that XState accepts', async () => {
  const referenceEvents = [];
  const { inspect } = createInspector({
    send: (event) => referenceEvents.push(JSON.parse(JSON.stringify(event))),
  });
  const parent = createMachine({ invoke: { src: createMachine({}) } });
  createActor(parent, { inspect }).start();

  const daemon = await startDaemon(
    createPlaybookConfig({ main: [createToolStep('shell', { command: 'sleep 600' })] }),
  );
  const { messages } = await daemon.openSocket('/api/inspect');
  await daemon.startRun('work');
  await daemon.waitForRow({ step: 'executing' });
  await daemon.post('/api/runtime/tasks/w1/kill');
  await expect.poll(() => messages.filter(({ snapshot }) => snapshot?.status === 'stopped')).toHaveLength(3);

  const listFields = (events) =>
    [...new Set(events.flatMap((event) => Object.keys(event).map((name) => `${event.type} ${name}`)))].sort();
  expect(listFields(messages)).toEqual(listFields(referenceEvents));
  expect(messages[0]._version).toBe(referenceEvents[0]._version);

  const actors = messages.filter(({ type }) => type === '@xstate.actor');
  expect(actors.map(({ definition }) => createMachine(JSON.parse(definition)).id)).toEqual([
    'agent',
    'tool_call',
    'process',
  ]);
  expect(actors.map(({ parentId }) => parentId)).toEqual([
    undefined,
    actors[0].sessionId,
    actors[1].sessionId,
  ]);
  expect(messages).toContainEqual(
    expect.objectContaining({
      sourceId: actors[0].sessionId,
      sessionId: actors[1].sessionId,
      event: expect.objectContaining({ type: 'CANCEL' }),
    }),
  );
});

test("one item's stream sends each step once, and closes when the item leaves the tree", async () => {
  const daemon = await startDaemon(createPlaybookConfig({ waits }));
  await daemon.startRun('watched');
  await daemon.startRun('other');
  const socket = await daemon.openSocket('/api/inspect?work=w1');
  const closed = once(socket, 'close');
  await daemon.post('/api/runtime/kill');
  await closed;

  const steps = socket.messages.flatMap((message) => message.inspection?.steps ?? message.steps ?? []);
  expect(steps.map(({ number }) => number)).toEqual([1, 2, 3, 4, 5]);
  expect(steps.slice(-2).flatMap(({ states }) => states)).toEqual(['cancelling', 'cancelled']);
  await expect(daemon.openSocket('/api/inspect?work=w1')).rejects.toThrow('404');
  await expect(daemon.openSocket('/api/inspect', { authorization: `Bearer not-${TOKEN}` })).rejects.toThrow(
    '401',
  );
});

test('a row has the kind of its actor, as well as the gateway kind', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ waits }));
  const { work_id: id } = await daemon.startRun('watched');
  await daemon.post(`/api/runtime/tasks/${id}/message`, { message: 'Hello.', mode: 'next' });
  await daemon.post('/mcp/v1/tools/call', { name: 'shell', arguments: { command: 'true' } });
  const { rows } = await daemon.get('/api/runtime/search');
  expect(rows.map(({ actor_kind, kind }) => [actor_kind, kind]).reverse()).toEqual([
    ['agent', 'sub_agent'],
    ['delivery', 'tool_call'],
    ['job', 'sub_agent'],
    ['tool_call', 'tool_call'],
    ['process', 'process'],
  ]);
});

const toggleMachine = createMachine({
  id: 'toggle',
  context: { port: { url: 'https://user:password@example.test' } },
  initial: 'off',
  states: { off: { on: { FLIP: 'on' } }, on: { on: { FLIP: 'off' } } },
});

/** Starts a daemon in this process, so that a test can register service actors. */
async function startEmbeddedDaemon() {
  const daemon = new Daemon().configure({});
  const { dataDir, configFile } = daemon;
  const { url, runtime, close } = await startInProcess({ dataDir, configFile, port: 0, token: TOKEN });
  onTestFinished(() => close());
  daemon.url = url;
  const addActor = (name) => {
    const actor = createActor(toggleMachine);
    runtime.serviceActors.set(name, actor);
    return actor.start();
  };
  return { daemon, serviceActors: runtime.serviceActors, addActor };
}

test('a service actor is listed, inspected without its port, and streamed until it is removed', async () => {
  const { daemon, serviceActors, addActor } = await startEmbeddedDaemon();
  const actor = addActor('test/b');
  addActor('test/a');
  actor.send({ type: 'FLIP' });
  expect((await daemon.get('/api/actors')).actors).toEqual([
    { name: 'test/a', machine: 'toggle', states: ['off'] },
    { name: 'test/b', machine: 'toggle', states: ['on'] },
  ]);
  const { chart, context, behind } = await daemon.get('/api/actors/test%2Fb/machine');
  expect([chart.machine, context, behind]).toEqual(['toggle', {}, false]);

  const socket = await daemon.openSocket('/api/inspect?actor=test/b');
  const closed = once(socket, 'close');
  await waitUntil(() => socket.messages[0]);
  actor.send({ type: 'FLIP' });
  serviceActors.delete('test/b');
  await closed;
  const steps = socket.messages.flatMap((message) => message.inspection?.steps ?? message.steps ?? []);
  expect(steps.flatMap(({ states }) => states)).toEqual(['off', 'on', 'off']);
  await expect(daemon.openSocket('/api/inspect?actor=test/b')).rejects.toThrow('404');
  await expect(daemon.openSocket('/api/inspect?actor=test/a&work=w1')).rejects.toThrow('400');
});

test('only operators receive service actors', async () => {
  const { daemon, addActor } = await startEmbeddedDaemon();
  const viewerHeaders = toBearerHeaders(await issueToken(daemon, 'v', 'viewer'));
  addActor('test/earlier');
  const sockets = [
    await daemon.openSocket('/api/inspect'),
    await daemon.openSocket('/api/inspect', viewerHeaders),
  ];
  addActor('test/later');
  await daemon.startRun('Hello', { agent: 'echo' });

  const listMachines = ({ messages }) =>
    messages.flatMap(({ definition }) => (definition ? [JSON.parse(definition).id] : []));
  await expect.poll(() => sockets.map(listMachines)).toEqual([['toggle', 'toggle', 'agent'], ['agent']]);
  await expect(daemon.openSocket('/api/inspect?actor=test/later', viewerHeaders)).rejects.toThrow('403');
});

test('troupe inspect prints the active state, and with --follow each transition until the end', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ waits }));
  await daemon.startRun('watched');
  await daemon.waitForRow({ step: 'thinking' });
  expect((await daemon.runCli('inspect', 'w1')).stdout).toMatch(
    /● running\n +○ deciding\n +● thinking[^]*ADMITTED +→ running.deciding/,
  );

  const follower = spawnCli(daemon, 'inspect', 'w1', '--follow');
  await expect.poll(() => follower.stdout).toContain('Transitions:');
  await daemon.post('/api/runtime/tasks/w1/kill');
  expect(await follower.code).toBe(0);
  expect(follower.stdout).toMatch(/CANCEL +→ cancelling .*\n.*\[isSettled\] +→ cancelled .*\n$/);
  expect(await daemon.runCli('inspect', 'w1', '--follow')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already ended'),
  });
});

test('docs/machines.md matches the machine definitions', async () => {
  const { stdout } = await runTroupe(['inspect', '--diagrams']);
  const advice = 'Run: node dist/cli/main.js inspect --diagrams > docs/machines.md';
  expect(readFileSync(new URL('../../../docs/machines.md', import.meta.url), 'utf8'), advice).toBe(stdout);
});
