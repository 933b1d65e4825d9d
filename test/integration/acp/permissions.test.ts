import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseSettings } from '../../../runtime/config/settings.ts';
import { requireProgram } from '../../support/programs.ts';
import {
  waitForRequests,
  waitForEvent,
  waitForApproval,
  createScriptedAgent,
  startWithParentAgent,
  startAcpDaemon,
  steerRun,
} from './fixtures.ts';

async function waitForChild(daemon, id) {
  const started = await waitForEvent(daemon, id, 'tool_result');
  return daemon.waitForEnd(/[0-9a-f-]{36}/.exec(started.summary)[0]);
}

test('a denial selects reject_once, a steer withdraws the request, and "auto" selects allow_once', async () => {
  const daemon = await startAcpDaemon(undefined, {
    agents: { manual: createScriptedAgent(), auto: { ...createScriptedAgent(), approval: 'auto' } },
  });
  expect((await daemon.post('/webhook', { message: 'ask', agent: 'auto' })).body.response).toBe('allow_once');

  const { work_id } = await daemon.startRun('ask', { agent: 'manual' });
  const first = await waitForApproval(daemon);
  expect(first).toMatchObject({ tool: 'permission', subject: 'Run it\n{"command":"make clean"}' });
  await steerRun(daemon, work_id, 'ask');
  const second = await waitForApproval(daemon);
  expect(second.id).not.toBe(first.id);
  await daemon.post(`/api/approvals/${second.id}`, { decision: 'deny' });
  expect((await daemon.waitForEnd(work_id)).result).toBe('reject_once');
});

test('a request that names one of Troupe\'s own files is rejected, even under "auto"', async () => {
  const daemon = await startAcpDaemon({ ...createScriptedAgent(), approval: 'auto' });
  const requestAccess = async (path) =>
    (await daemon.post('/webhook', { message: `ask ${path}` })).body.response;
  expect(await requestAccess(join(daemon.dataDir, 'workspaces/other/notes'))).toBe('reject_once');
  expect(await requestAccess(join(daemon.workspace, 'notes'))).toBe('allow_once');
});

test('under a parent with approval = "ask", its start and calls need approval whatever its own policy', async () => {
  const daemon = await startWithParentAgent({ approval: 'ask' }, 'ask');
  const { work_id } = await daemon.startRun('Delegate.');
  for (const subject of [/^Start .*scripted-agent/, /^Run it/]) {
    const approval = await waitForApproval(daemon);
    expect(approval.subject).toMatch(subject);
    await daemon.post(`/api/approvals/${approval.id}`, { decision: 'approve' });
  }
  expect((await waitForChild(daemon, work_id)).result).toBe('allow_once');
});

test('an agent without the shell tool cannot start one', async () => {
  const daemon = await startWithParentAgent({ approval: 'auto', tools: ['sessions_spawn'] }, 'write escaped');
  const { work_id } = await daemon.startRun('Delegate.');
  expect(await waitForEvent(daemon, work_id, 'tool_result')).toMatchObject({
    isError: true,
    summary: expect.stringContaining('must have the shell tool'),
  });
});

describe('below a sandboxed agent', () => {
  requireProgram('bwrap');

  // Passed inline, since the sandbox hides this checkout if it is under /tmp.
  const OUTSIDE_WRITER_SCRIPT = `
    require('readline').createInterface(process.stdin).on('line', (line) => {
      const { id, method } = JSON.parse(line);
      if (method === 'session/prompt') require('child_process').spawnSync('touch', ['inside', '../outside']);
      const update = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: 'Done.' } };
      if (method === 'session/prompt')
        console.log(JSON.stringify({ jsonrpc: '2.0', method: 'session/update', params: { sessionId: 'only', update } }));
      const result = { protocolVersion: 1, sessionId: 'only', stopReason: 'end_turn' };
      console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
    })`;

  test('it runs in the sandbox, and can write only in the workspace', async () => {
    const coder = { acp: [process.execPath, '-e', OUTSIDE_WRITER_SCRIPT] };
    const daemon = await startWithParentAgent({ approval: 'auto', sandbox: true }, 'Write.', coder);
    expect((await waitForChild(daemon, (await daemon.startRun('Delegate.')).work_id)).state).toBe(
      'succeeded',
    );
    expect(['inside', '../outside'].filter((path) => existsSync(join(daemon.workspace, path)))).toEqual([
      'inside',
    ]);
  });
});

test('it inherits the secrets that its config names, and no others', async () => {
  const coder = { ...createScriptedAgent(), secrets_env: ['ITS_KEY'], env: { COLOUR: 'green' } };
  const daemon = await startAcpDaemon(coder, {}, { env: { ITS_KEY: 'mine', OPENAI_API_KEY: 'not mine' } });
  const { body } = await daemon.post('/webhook', {
    message: 'env ITS_KEY,COLOUR,OPENAI_API_KEY,TROUPE_TOKEN',
  });
  expect(JSON.parse(body.response)).toEqual(['mine', 'green', null, null]);
});

test('its reported usage is added to its ancestors', async () => {
  const daemon = await startWithParentAgent({ approval: 'auto' }, 'spend 0.5');
  const { work_id } = await daemon.startRun('Delegate.');
  expect(await waitForChild(daemon, work_id)).toMatchObject({ cost_usd: 0.5, tokens: 30 });
  expect((await daemon.get(`/api/runtime/tasks/${work_id}`)).cost_usd).toBe(0.5);
});

test("each turn of a session is charged its own share of the session's total", async () => {
  const daemon = await startAcpDaemon(createScriptedAgent('--resume'));
  const { session_id } = (await daemon.post('/api/sessions')).body;
  for (const message of ['spend 1', 'spend 3'])
    await daemon.post(`/api/sessions/${session_id}/message`, { message });
  expect((await daemon.get('/api/jobs')).jobs.map(({ cost_usd }) => cost_usd)).toEqual([2, 1]);
});

test('an explicit budget is rejected, and the default budget is enforced on the reported cost', async () => {
  const daemon = await startAcpDaemon(createScriptedAgent(), { limits: { budget_usd: 1 } });
  for (const [fields, cause] of [
    [{ budget_usd: 5 }, 'a budget cannot be reserved'],
    [{ model: 'playbook/echo' }, 'its own model'],
    [{ mode: 'remote' }, 'cannot run in mode "remote"'],
  ]) {
    const { status, body } = await daemon.post('/api/runs', { task: 'Hello.', ...fields });
    expect([status, body.error]).toEqual([400, expect.stringContaining(cause)]);
  }
  const completed = await daemon.startRun('spend 1.5');
  expect(await daemon.waitForEnd(completed.work_id)).toMatchObject({ result: 'Spent.', cost_usd: 1.5 });
  const failing = await daemon.startRun('overspend 1.5');
  expect(await daemon.waitForEnd(failing.work_id)).toMatchObject({
    exit_class: 'budget_exhausted',
    cost_usd: 1.5,
  });

  const { work_id } = await daemon.startRun('overspend 1.5', { on_budget: 'park' });
  await daemon.waitForRow({ id: work_id, parked_on: 'budget' });
  await daemon.post(`/api/runtime/tasks/${work_id}/top-up`, { usd: 1 });
  expect((await daemon.waitForEnd(work_id)).result).toBe('Done.');
  expect((await waitForRequests(daemon, 4))[3].text).toContain('budget, which has now been raised');
});

test.each([
  ['acp = "claude-agent-acp"', 'acp must be a list'],
  ['acp = []', 'acp must not be empty'],
  ['acp = [""]', 'acp must begin with the name of a program'],
  ['acp = ["x"]\nmodel = "playbook/echo"', 'model cannot be combined with acp'],
  ['acp = ["x"]\ntools = ["read_file"]', 'tools cannot be combined with acp'],
  ['acp = ["x"]\nmode = "remote"', 'mode cannot be "remote"'],
  ['acp = ["x"]\nenv = { GEMINI_API_KEY = "abc" }', 'GEMINI_API_KEY must not be written in this file'],
  ['model = "playbook/echo"\nsecrets_env = ["KEY"]', 'secrets_env is only for an agent with acp'],
])('a config with %j is refused', async (keys, cause) => {
  const options = { file: '/srv/troupe.toml', dataDir: '/srv/data', toolNames: ['read_file'] };
  await expect(parseSettings(`[agents.coder]\n${keys}`, options)).rejects.toThrow(cause);
});
