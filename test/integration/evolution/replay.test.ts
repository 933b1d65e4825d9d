import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { waitUntil } from '../../support/daemon.ts';
import { requestTool, HANG, requestShell, requestSpawn } from '../../support/model-daemon.ts';
import { requireSubstring, MAIN_AGENT_PATH, PROMPTS, replyWithPrice, startEvolutionRig } from './fixtures.ts';

const listVerdicts = ({ cases }) =>
  cases.map(({ baseline, candidate }) => `${baseline.verdict} ${candidate.verdict}`);

test('a replay gets the real tool declarations and the recorded results in order, with no side effects', async () => {
  const script = ({ step, messages }) =>
    step < 2
      ? requestShell('echo x >> marks; wc -l < marks')
      : {
          text: messages
            .filter(({ role }) => role === 'tool')
            .map(({ text }) => /\d/.exec(text))
            .join(),
        };
  const { daemon, server, saveCase, postOk, compare } = await startEvolutionRig(script, {
    agent: { mode: 'process' },
  });
  await saveCase('Count', [
    { kind: 'equals', value: '1,2' },
    { kind: 'calls', value: 'shell' },
  ]);
  rmSync(join(daemon.workspace, 'marks'));
  writeFileSync(daemon.configFile, readFileSync(daemon.configFile, 'utf8').replace('"auto"', '"ask"'));
  await postOk('/api/config/reload');

  const comparison = await compare('Another');
  expect([comparison.conclusion, listVerdicts(comparison)]).toEqual(['tie', ['pass pass']]);
  expect(existsSync(join(daemon.workspace, 'marks'))).toBe(false);
  expect(server.requests.at(-1).body.tools).toEqual(server.requests[0].body.tools);
  const { candidate } = comparison.cases[0];
  expect(await daemon.waitForEnd(candidate.run)).toMatchObject({
    mode: 'task',
    role: 'replay',
    prompt_version: comparison.candidate.version,
    cost_usd: candidate.cost_usd,
  });
  expect(candidate.cost_usd).toBeGreaterThan(0);
});

test('a call with no recording is inconclusive, though the answer would have passed', async () => {
  const unrecordedCalls = {
    Shell: requestShell('touch made'),
    Spawn: requestSpawn('child'),
    Unknown: requestTool('teleport', {}),
    Broken: requestTool('shell', '{'),
  };
  const { daemon, listRequests, saveCase, compare } = await startEvolutionRig(({ system, task, step }) =>
    system.startsWith('Stray') && step === 0 ? unrecordedCalls[task] : { text: 'Done' },
  );
  for (const task of Object.keys(unrecordedCalls)) await saveCase(task, requireSubstring('Done'));
  const comparison = await compare('Stray');
  expect(listVerdicts(comparison)).toEqual(Array(4).fill('pass inconclusive'));
  expect(comparison).toMatchObject({ conclusion: 'inconclusive', decided: 0, candidate: { passed: 0 } });
  expect(comparison.cases[0].candidate.reason).toBe('No recording of shell {"command":"touch made"}.');
  expect([existsSync(join(daemon.workspace, 'made')), listRequests('child')]).toEqual([false, []]);
});

test('a case outlives the archiving of its run', async () => {
  const { daemon, saveCase, compare } = await startEvolutionRig();
  const { run } = await saveCase('Price?', requireSubstring('42 euros'));
  const config = readFileSync(daemon.configFile, 'utf8');
  await daemon.stop();
  writeFileSync(daemon.configFile, `${config}\n[retention]\nmax_age_days = 1e-9\n`);
  await daemon.start();
  await waitUntil(async () =>
    (await daemon.get(`${MAIN_AGENT_PATH}/runs`)).runs.every(({ id }) => id !== run),
  );
  expect((await compare(PROMPTS.better)).conclusion).toBe('better');
});

test("a comparison resumes after a crash, and a session's turn keeps the turns before it", async () => {
  let isStuck = false;
  const { daemon, server, postOk, startComparison, waitForConclusion } = await startEvolutionRig(
    ({ messages }) =>
      isStuck
        ? HANG
        : { text: `You said ${messages.filter(({ role }) => role === 'user').map(({ text }) => text)}` },
  );
  const { session_id } = await postOk('/api/sessions');
  for (const message of ['one', 'two', 'three'])
    await postOk(`/api/sessions/${session_id}/message`, { message });
  const { id: run } = (await daemon.get(`${MAIN_AGENT_PATH}/runs`)).runs.find(({ task }) => task === 'two');
  const expectations = [{ kind: 'equals', value: 'You said one,two' }];
  for (const name of ['a', 'b', 'c']) await postOk('/api/evolution/cases', { run, name, expectations });

  isStuck = true;
  const id = await startComparison('Another');
  await expect.poll(() => server.open).toBe(4);
  await daemon.stop('SIGKILL');
  isStuck = false;
  await daemon.start();
  expect(listVerdicts(await waitForConclusion(id))).toEqual(Array(3).fill('pass pass'));
});

test('a comparison is stopped by a kill or by its budget, and neither gives a winner', async () => {
  const { daemon, server, saveCase, startComparison, waitForConclusion, compare } = await startEvolutionRig(
    (request) => (request.system.startsWith('Stuck') ? HANG : replyWithPrice(request)),
  );
  const saved = await saveCase('Hello', requireSubstring('Welcome'));
  const deleteCase = () => daemon.request('DELETE', `/api/evolution/cases/${saved.id}`);
  const id = await startComparison('Stuck');
  await waitUntil(() => server.requests.some(({ system }) => system.startsWith('Stuck')));
  expect((await deleteCase()).status).toBe(409);
  await daemon.post(`/api/runtime/tasks/${id}/kill`);
  expect(await waitForConclusion(id)).toMatchObject({ conclusion: 'killed', candidate: { inconclusive: 1 } });
  await expect.poll(() => server.open).toBe(0);

  const requestCount = server.requests.length;
  const overBudget = await compare(PROMPTS.worse, { budget_usd: 0.0001 });
  expect([overBudget.conclusion, server.requests.length]).toEqual(['inconclusive', requestCount]);
  expect(overBudget.cases[0].candidate.reason).toMatch(/budget/);
  expect((await deleteCase()).status).toBe(200);
});

test('a comparison that cannot spawn all its replays starts none', async () => {
  const { daemon, server, saveCase, addVersion } = await startEvolutionRig(replyWithPrice, {
    config: { limits: { max_live_per_job: 1 } },
  });
  await saveCase('Hello', requireSubstring('Welcome'));
  expect(
    (await daemon.post(`${MAIN_AGENT_PATH}/comparisons`, { candidate: await addVersion('New') })).status,
  ).toBe(429);
  expect([
    await daemon.listRows(),
    (await daemon.get(MAIN_AGENT_PATH)).comparisons,
    server.requests.length,
  ]).toEqual([[], [], 1]);
});

test('a run or an expectation that cannot be checked is refused with the cause', async () => {
  const { daemon, finishRun } = await startEvolutionRig(({ task }) =>
    task === 'Wait' ? HANG : { text: 'Hi' },
  );
  const getSaveError = async (run, expectations) =>
    (await daemon.post('/api/evolution/cases', { run, expectations })).body.error;
  const run = await finishRun('Hello');
  expect(await getSaveError((await daemon.startRun('Wait')).work_id, requireSubstring('x'))).toContain(
    'has not ended',
  );
  expect(await getSaveError(run, [{ kind: 'not_calls', value: 'shel' }])).toContain('no tool named "shel"');
  expect(await getSaveError(run, [{ kind: 'matches', value: '(' }])).toContain('not RE2 syntax');
  expect((await daemon.get(MAIN_AGENT_PATH)).cases).toEqual([]);
});

test('steering that a run read is part of its case, and a replay that is steered is inconclusive', async () => {
  const { daemon, server, postOk, startComparison, waitForConclusion } = await startEvolutionRig(
    ({ system, last }) =>
      (system.startsWith('Stuck') ? !last.text.startsWith('Greet') : last.text.endsWith('In French'))
        ? { text: 'Bonjour' }
        : HANG,
  );
  const steer = (id) => postOk(`/api/runtime/tasks/${id}/message`, { message: 'In French' });
  const { work_id: run } = await daemon.startRun('Greet');
  await expect.poll(() => server.open).toBe(1);
  await steer(run);
  await daemon.waitForEnd(run);
  const saved = await postOk('/api/evolution/cases', { run, expectations: requireSubstring('Bonjour') });
  expect((await daemon.get(`/api/evolution/cases/${saved.id}`)).task).toBe('Greet\n\nIn French');

  const id = await startComparison('Stuck');
  await waitUntil(() => server.requests.some(({ system }) => system.startsWith('Stuck')));
  await steer((await daemon.get(`/api/evolution/comparisons/${id}`)).cases[0].candidate.run);
  expect((await waitForConclusion(id)).cases[0]).toMatchObject({
    baseline: { verdict: 'pass' },
    candidate: { verdict: 'inconclusive', reason: 'It was steered.', answer: 'Bonjour' },
  });
});

test('a model that uses a call id again after a summary gets the recording of the new call', async () => {
  const createEchoCall = (id, word, input) => ({
    calls: [{ id, name: 'shell', args: { command: `echo ${word}` } }],
    usage: { input, output: 1 },
  });
  const { saveCase, compare } = await startEvolutionRig(
    ({ task, step, last }) => {
      if (task.startsWith('Summarise')) return { text: 'So far, so good.' };
      if (step === 0) return createEchoCall('call_0', 'one', 10);
      if (last.text.includes('one')) return createEchoCall('call_1', 'two', 97_000);
      return last.text.includes('two') ? createEchoCall('call_0', 'three', 10) : { text: last.text };
    },
    { model: { context_window: 100_000 } },
  );
  await saveCase('Count', requireSubstring('three'));
  expect(listVerdicts(await compare('Another'))).toEqual(['pass pass']);
});
