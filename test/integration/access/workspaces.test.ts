import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createPlanTools } from '../../../runtime/extensions/plans/tools.ts';
import { waitUntil } from '../../support/daemon.ts';
import { useNats } from '../../support/nats.ts';
import { requireProgram } from '../../support/programs.ts';
import { startTelegram } from '../../support/telegram.ts';
import { issueToken } from './fixtures.ts';
import { editFileCall, readFileCall, shellCall, startToolDriver, writeFileCall } from './tool-driver.ts';

const memoryStoreCall = (content) => ({ name: 'memory_store', args: { content } });
const memorySearchCall = (query) => ({ name: 'memory_search', args: { query } });
const SHARING_HINT = expect.stringContaining('agents.NAME.workspace');

describe.each(['task', 'process', 'remote'])('in %s mode', (mode) => {
  const { startFleet } = mode === 'remote' ? useNats() : {};
  requireProgram('bwrap');

  test("no tool shows a client another's files, memories or work, or changes them", async () => {
    const agents = { main: { approval: 'auto', sandbox: true, tools: ['*'] } };
    const { daemon, workspace, runJob } = await startToolDriver(agents, { mode, startFleet });
    const ada = await issueToken(daemon, 'ada', 'client', { agents: ['main'] });
    const bob = await issueToken(daemon, 'bob', 'client', { agents: ['main'] });
    writeFileSync(join(workspace, 'notes'), 'aardvark of the operator');
    const [, pwd, memory, batch] = await runJob(
      [
        writeFileCall('notes', 'aardvark'),
        shellCall('pwd'),
        memoryStoreCall('aardvark pie'),
        {
          name: 'sessions_spawn',
          args: { action: 'spawn_batch', tasks: [JSON.stringify([shellCall('sleep 600 # aardvark')])] },
        },
      ],
      ada,
    );
    const adaFile = join(pwd.trim(), 'notes');
    const { parent } = await daemon.waitForRow({ kind: 'tool_call', name: 'shell: sleep 600 # aardvark' });
    const { batch_id } = JSON.parse(batch);

    const calls = [
      ...['notes', adaFile, join(workspace, 'notes')].flatMap((path) => [
        readFileCall(path),
        editFileCall(path, 'aard', 'x'),
        writeFileCall(path),
      ]),
      shellCall(`cat ${adaFile} ../*/notes ${workspace}/notes; echo x > ${adaFile}`),
      ...['.', '..', pwd.trim(), workspace].flatMap((path) => [
        { name: 'search_files', args: { pattern: 'aard', path } },
        { name: 'list_files', args: { path } },
      ]),
      memorySearchCall('pie'),
      memoryStoreCall('pie'),
      { name: 'memory_forget', args: { id: JSON.parse(memory).id } },
      ...['list', 'history', 'steer', 'kill', 'join'].map((action) => ({
        name: 'sessions_spawn',
        args: { action, run_id: parent, batch_id, message: 'hello' },
      })),
      { name: 'sessions_send', args: { run_id: parent, message: 'hello' } },
      { name: 'list_active_agents', args: {} },
      ...['status', 'events', 'replies'].map((view) => ({
        name: `read_agent_${view}`,
        args: { id: parent },
      })),
      { name: 'ask_user', args: { question: 'Which pie?' } },
    ];
    // The tools of a plan take no address, and act only on the plan that their caller is part of.
    const planToolNames = createPlanTools(() => undefined).map(({ name }) => name);
    const { tools } = await daemon.get('/mcp/v1/tools/list');
    expect(new Set([...calls.map(({ name }) => name), ...planToolNames])).toEqual(
      new Set(tools.map(({ name }) => name)),
    );

    const job = runJob(calls, bob);
    const question = await waitUntil(async () => (await daemon.get('/api/questions', bob)).questions[0]);
    const answerAs = (caller) => daemon.post(`/api/questions/${question.id}`, { answer: 'Plum' }, caller);
    expect((await daemon.get('/api/questions', ada)).questions).toEqual([]);
    expect((await answerAs(ada)).status).toBe(404);
    expect((await answerAs(bob)).status).toBe(200);
    const results = await job;
    expect(results).toHaveLength(calls.length);
    expect(results.join()).not.toContain('aardvark');
    expect(results.slice(0, 4)).toEqual([
      SHARING_HINT,
      SHARING_HINT,
      expect.stringContaining('Wrote'),
      SHARING_HINT,
    ]);
    expect(
      await runJob([readFileCall('notes'), shellCall('cat notes'), memorySearchCall('pie')], ada),
    ).toEqual(['aardvark', 'aardvark', expect.stringContaining('aardvark pie')]);
    expect(readFileSync(join(workspace, 'notes'), 'utf8')).toBe('aardvark of the operator');
    expect(await daemon.get(`/api/runtime/tasks/${parent}`)).toMatchObject({ state: 'running' });
    expect((await daemon.get('/api/deliveries')).deliveries).toEqual([]);
  });

  test("an agent's workspace setting shares one directory between owners, sub-agents included", async () => {
    const agents = { main: { workspace: 'shared' }, child: {} };
    const { daemon, workspace, runJob } = await startToolDriver(agents, { mode, startFleet });
    const [ada, bob] = await Promise.all(
      ['ada', 'bob'].map((name) => issueToken(daemon, name, 'client', { agents: ['main', 'child'] })),
    );
    await runJob([writeFileCall('notes', 'from ada')], ada);
    const task = JSON.stringify([readFileCall('notes')]);
    const [spawned] = await runJob(
      [{ name: 'sessions_spawn', args: { action: 'spawn_batch', agent: 'child', tasks: [task] } }],
      bob,
    );
    const { id } = (await daemon.get(`/api/runtime/tasks/${JSON.parse(spawned).batch_id}/children`)).rows[0];
    expect((await daemon.waitForEnd(id)).result).toBe('["from ada"]');
    expect(await runJob([readFileCall('notes')], { ...bob, agent: 'child' })).toEqual([SHARING_HINT]);
    expect(readdirSync(mode === 'remote' ? workspace : join(daemon.root, 'shared'))).toEqual(['notes']);
  });
});

test("an operator's turn in a client's session can access only that client's files and work", async () => {
  const { daemon, workspace, openSession, waitForApproval } = await startToolDriver({
    main: { tools: ['*'] },
  });
  writeFileSync(join(workspace, 'notes'), 'of the operator');
  await daemon.startRun(JSON.stringify([shellCall('echo aardvark')]));
  await waitForApproval();
  const turn = await openSession(await issueToken(daemon, 'ada', 'client', { agents: ['main'] }));
  await turn([writeFileCall('notes', 'of ada')]);
  const [notes, agents] = await turn([readFileCall('notes'), { name: 'list_active_agents' }], {});
  expect(notes).toBe('of ada');
  expect(JSON.parse(agents).agents).toEqual([]);
});

test('two senders on one channel have separate files and memories', async () => {
  const service = await startTelegram();
  const config = { channels: { chat: { ...service.config, allow: [111, 222] } } };
  await startToolDriver({ main: {} }, { config, env: service.env });
  const send = async (sender, calls) => {
    const sentCount = service.sent.length;
    service.simulateMessage(sender, JSON.stringify(calls));
    await expect.poll(() => service.sent.length).toBe(sentCount + 1);
    return service.texts().at(-1);
  };
  await send(111, [writeFileCall('notes', 'aardvark'), memoryStoreCall('aardvark pie')]);
  expect(await send(222, [readFileCall('notes'), memorySearchCall('pie'), writeFileCall('notes')])).toMatch(
    /no such file.*\[].*Wrote/,
  );
  expect(await send(111, [readFileCall('notes'), memorySearchCall('pie')])).toMatch(
    /^\["aardvark".*aardvark pie/,
  );
});
