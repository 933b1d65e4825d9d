import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { git, createRepository, runPlan } from '../plans/fixtures.ts';
import {
  waitForRequests,
  isRunning,
  waitForEvent,
  listPayloads,
  waitForApproval,
  createScriptedAgent,
  startAcpDaemon,
  steerRun,
} from './fixtures.ts';

const readDetachedPid = (daemon) => Number(readFileSync(join(daemon.workspace, 'detached-pid'), 'utf8'));

async function startUnresponsiveAgent(coder = createScriptedAgent()) {
  const daemon = await startAcpDaemon(coder);
  const { work_id } = await daemon.startRun('unresponsive');
  await waitForEvent(daemon, work_id, 'tool_call');
  const [{ pid }] = await waitForRequests(daemon, 1);
  return { daemon, work_id, pids: [pid, readDetachedPid(daemon)] };
}

test("a job's agent gets its prompt, and its overlapping calls each get one result", async () => {
  const daemon = await startAcpDaemon({ ...createScriptedAgent(), prompt: 'Be brief.' });
  const { body } = await daemon.post('/webhook', { message: 'overlap' });
  expect(body).toMatchObject({ response: 'Done.', model: 'acp/node' });
  expect(await waitForRequests(daemon, 1)).toMatchObject([{ text: 'Be brief.\n\noverlap' }]);

  const [{ work_id }] = (await daemon.get('/api/jobs')).jobs;
  const ids = (await listPayloads(daemon, work_id, 'tool_call')).map(({ callId }) => callId);
  expect(new Set(ids).size).toBe(3);
  expect(await listPayloads(daemon, work_id, 'tool_result')).toMatchObject([
    { callId: ids[0], summary: 'first done' },
    { callId: ids[1], summary: 'second done' },
    { callId: ids[2], summary: expect.stringContaining('outcome is unknown') },
  ]);
  expect((await daemon.get('/api/providers')).models).toEqual([]);
});

test('a call is logged with its whole arguments while it runs, however it is announced', async () => {
  const daemon = await startAcpDaemon(createScriptedAgent());
  const { work_id } = await daemon.startRun('pending-calls');
  await expect
    .poll(() => listPayloads(daemon, work_id, 'tool_call'))
    .toMatchObject([
      { argsPreview: '{"title":"bash","command":"make"}' },
      { argsPreview: '{"title":"bash","command":"make test"}' },
    ]);
});

test("a plan's worker runs in its worktree, and what it writes is merged", async () => {
  const daemon = await startAcpDaemon(createScriptedAgent());
  const repo = createRepository(daemon, 'repo');
  const plan = await runPlan(daemon, { repo, tasks: [{ id: 'only', prompt: 'Add a table.' }] });
  await plan.waitForEnd();
  expect(git(repo, 'show', `${plan.branch}:heard.jsonl`)).toContain('Add a table.');
});

test('a steer cancels the prompt, and is the next one in the same session', async () => {
  const daemon = await startAcpDaemon(createScriptedAgent());
  const { work_id } = await daemon.startRun('wait');
  const [first] = await waitForRequests(daemon, 1);
  await steerRun(daemon, work_id, 'Finish now.');
  expect((await daemon.waitForEnd(work_id)).result).toBe('Done.');
  expect(await waitForRequests(daemon, 2)).toEqual([first, { ...first, text: 'Finish now.' }]);
});

test('a program that ignores a cancel is killed, and its replacement gets the history', async () => {
  const { daemon, work_id, pids } = await startUnresponsiveAgent();
  await steerRun(daemon, work_id, 'Finish now.');
  expect(pids.filter(isRunning)).toEqual([]);
  expect((await daemon.waitForEnd(work_id)).result).toBe('Done.');
  const [, { text }] = await waitForRequests(daemon, 2);
  expect(text).toMatch(/Do not repeat.*unresponsive.*outcome is unknown.*process was ended.*Finish now\.$/s);
});

test.each(['true', 'false'])(
  'a kill with cascade=%s ends a program that ignores SIGTERM, and its detached child',
  async (cascade) => {
    const { daemon, work_id, pids } = await startUnresponsiveAgent();
    await daemon.post(`/api/runtime/tasks/${work_id}/kill?cascade=${cascade}`);
    expect((await daemon.waitForEnd(work_id)).exit_class).toBe('user_killed');
    expect(pids.filter(isRunning)).toEqual([]);
  },
);

test.each(['SIGKILL', 'SIGTERM'])(
  'after %s of the daemon no process is left, and the prompt is sent as history, not repeated',
  async (signal) => {
    const { daemon, work_id, pids } = await startUnresponsiveAgent(createScriptedAgent('--resume'));
    await daemon.stop(signal);
    await daemon.start();
    expect(pids.filter(isRunning)).toEqual([]);
    expect(await daemon.waitForEnd(work_id)).toMatchObject({ result: 'Done.', attempt: 2 });
    const [first, resumed, { text }] = await waitForRequests(daemon, 3);
    expect(resumed).toEqual({ method: 'resume', sessionId: first.sessionId });
    expect(text).toMatch(/Do not repeat.*unresponsive.*endless.*Now:\n\nYour process was ended/s);
    expect(await listPayloads(daemon, work_id, 'tool_result')).toMatchObject([{ isError: true }]);
  },
);

test('a permission request is withdrawn when the daemon restarts', async () => {
  const daemon = await startAcpDaemon(createScriptedAgent());
  const { work_id } = await daemon.startRun('ask');
  const { id } = await waitForApproval(daemon);
  await daemon.crashAndRestart();
  expect((await daemon.post(`/api/approvals/${id}`, { decision: 'approve' })).status).toBe(409);
  expect(await listPayloads(daemon, work_id, 'approval_decided')).toMatchObject([{ decision: 'withdrawn' }]);
  expect((await daemon.waitForEnd(work_id)).result).toBe('Done.');
});

test('a pause stops the program, and a resume sends an interruption notice', async () => {
  const daemon = await startAcpDaemon(createScriptedAgent('--resume'));
  const { work_id } = await daemon.startRun('wait');
  const [{ pid }] = await waitForRequests(daemon, 1);
  await daemon.post(`/api/runtime/tasks/${work_id}/pause`);
  await daemon.waitForRow({ id: work_id, parked_on: 'paused' });
  expect(isRunning(pid)).toBe(false);
  await daemon.post(`/api/runtime/tasks/${work_id}/resume`);
  expect((await daemon.waitForEnd(work_id)).result).toBe('Done.');
  expect((await waitForRequests(daemon, 3))[2].text).toMatch(/^An operator paused you/);
});

test.each([
  [['--resume'], /^Second\.$/],
  [['--load'], /^Second\.$/],
  [['--load', '--forgets'], /First\..*you said\]\nDone\..*Now:\n\nSecond\.$/s],
  [[], /First\..*you said\]\nDone\..*Now:\n\nSecond\.$/s],
])('the turns of a session have continuity with an agent started with %j', async (flags, prompt) => {
  const daemon = await startAcpDaemon(createScriptedAgent(...flags));
  const { session_id } = (await daemon.post('/api/sessions')).body;
  for (const message of ['First.', 'Second.'])
    expect((await daemon.post(`/api/sessions/${session_id}/message`, { message })).body.reply).toBe('Done.');
  expect((await waitForRequests(daemon, 2)).at(-1).text).toMatch(prompt);
});

test('a crash ends the run with its stderr, and a retry continues the conversation', async () => {
  const daemon = await startAcpDaemon(createScriptedAgent());
  const { work_id, job_id } = (await daemon.post('/webhook?mode=async', { message: 'crash' })).body;
  expect((await daemon.waitForEnd(work_id)).exit_class).toBe('process_crash');
  const crash = await waitForEvent(daemon, work_id, 'agent_crashed');
  expect(crash).toMatchObject({ exitCode: 3, stderrTail: 'fatal error\n' });
  expect(readFileSync(crash.stderrPath, 'utf8')).toBe('fatal error\n');

  await daemon.post(`/api/jobs/${job_id}/retry`);
  expect(await daemon.waitForEnd(work_id)).toMatchObject({ result: 'Done.', attempt: 2 });
});

test('with restarts, a run outlives its program, and needs no second slot', async () => {
  const daemon = await startAcpDaemon(
    { ...createScriptedAgent(), restarts: 1 },
    { limits: { max_workers: 1 } },
  );
  const { work_id } = await daemon.startRun('crash');
  expect(await daemon.waitForEnd(work_id)).toMatchObject({ result: 'Done.', attempt: 2 });
});

test('a program that cannot start, authenticate or continue fails its run with the cause', async () => {
  const failures = {
    missing: [{ acp: ['no-such-agent'] }, 'spawn_failure', /no-such-agent is not on the PATH/],
    exits: [{ acp: ['sh', '-c', 'echo bad flag >&2; exit 2'] }, 'spawn_failure', /code 2.*bad flag/s],
    unset: [
      { ...createScriptedAgent(), secrets_env: ['NO_SUCH_KEY'] },
      'spawn_failure',
      /NO_SUCH_KEY, which is not set/,
    ],
    anonymous: [
      createScriptedAgent('--needs-auth'),
      'model_access_error',
      /not signed in.*auth_method are: api-key/,
    ],
    refusing: [
      { ...createScriptedAgent('--needs-auth'), auth_method: 'api-key' },
      'api_error',
      /refused to continue/,
    ],
  };
  const agents = Object.fromEntries(Object.entries(failures).map(([name, [agent]]) => [name, agent]));
  const daemon = await startAcpDaemon(undefined, { agents });
  for (const [agent, [, exit_class, error]] of Object.entries(failures)) {
    const { work_id } = await daemon.startRun('refuse', { agent });
    expect(await daemon.waitForEnd(work_id)).toMatchObject({
      exit_class,
      error: expect.stringMatching(error),
    });
  }
});

test('a program that does not speak ACP times out and is killed', async () => {
  const daemon = await startAcpDaemon(
    { acp: ['sh', '-c', 'echo Welcome; sleep 300'] },
    { limits: { model_idle_seconds: 0.3 } },
  );
  const { error, pid } = await daemon.waitForEnd((await daemon.startRun('Hello.')).work_id);
  expect(error).toContain('did not answer in ACP');
  expect(isRunning(pid)).toBe(false);
});
