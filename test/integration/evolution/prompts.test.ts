import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { requireSubstring, MAIN_AGENT_PATH, PROMPTS, replyWithPrice, startEvolutionRig } from './fixtures.ts';

test('a draft is made from the failures by a run with no tools, and changes nothing', async () => {
  let isTruncated = false;
  const { daemon, server, postOk, saveCase } = await startEvolutionRig((request) =>
    isTruncated ? { text: '<prompt>Half', truncated: true } : replyWithPrice(request),
  );
  const runDraft = async () => {
    await daemon.waitForEnd((await postOk(`${MAIN_AGENT_PATH}/drafts`)).work_id);
    return daemon.get(MAIN_AGENT_PATH);
  };
  await saveCase('Hello', requireSubstring('Welcome'));
  expect((await daemon.post(`${MAIN_AGENT_PATH}/drafts`)).body.error).toContain('nothing to draft from');
  await saveCase('Price?', requireSubstring('euros'));

  const { active } = await daemon.get(MAIN_AGENT_PATH);
  const drafted = await runDraft();
  const { tools, messages } = server.requests.at(-1);
  expect(tools).toEqual([]);
  expect(JSON.parse(messages[0].text)).toMatchObject({
    prompt: PROMPTS.first,
    failing: [{ request: 'Price?', answer: 'It costs 42.' }],
    passing: [{ request: 'Hello' }],
  });
  expect(drafted.active).toBe(active);
  expect(await daemon.get(`${MAIN_AGENT_PATH}/prompt?version=${drafted.draft.version}`)).toEqual({
    prompt: PROMPTS.better,
  });

  isTruncated = true;
  expect(await runDraft()).toMatchObject({
    draft: { version: null, error: expect.stringContaining('no complete prompt') },
    versions: drafted.versions,
  });
});

test('an activation is rejected for a stale version, a rollback to an unused one, or unapplied config edits', async () => {
  const { daemon, postOk, addVersion } = await startEvolutionRig();
  const { active: replaces } = await daemon.get(MAIN_AGENT_PATH);
  const version = await addVersion(PROMPTS.better);
  const getError = async (verb, body) => (await daemon.post(`${MAIN_AGENT_PATH}/${verb}`, body)).body.error;
  expect(await getError('promote', { version, replaces: 'stale' })).toContain(`now has version ${replaces}`);
  expect(await getError('rollback', { version, replaces })).toContain('never been in use');
  appendFileSync(daemon.configFile, '\n[limits]\nmax_steps = 3\n');
  expect(await getError('promote', { version, replaces })).toContain('not applied');
  await postOk('/api/config/reload');
  expect(await postOk(`${MAIN_AGENT_PATH}/promote`, { version, replaces })).toEqual({ active: version });
});

test('a manual edit is in the history, and can be rolled back', async () => {
  const { daemon, postOk } = await startEvolutionRig();
  const original = readFileSync(daemon.configFile, 'utf8');
  await daemon.stop();
  writeFileSync(daemon.configFile, original.replace(PROMPTS.first, PROMPTS.worse));
  await daemon.start();
  const [edited, first] = (await daemon.get(MAIN_AGENT_PATH)).history;
  await postOk(`${MAIN_AGENT_PATH}/rollback`, { version: first.version, replaces: edited.version });
  expect(readFileSync(daemon.configFile, 'utf8')).toBe(original);
  await daemon.crashAndRestart();
  expect((await daemon.get(MAIN_AGENT_PATH)).history.map(({ cause }) => cause)).toEqual([
    'rolled_back',
    'configured',
    'configured',
  ]);
});

test('an agent that is an external command is neither replayed nor drafted for', async () => {
  const { daemon } = await startEvolutionRig(replyWithPrice, {
    config: { agents: { coder: { acp: ['true'] } } },
  });
  for (const [verb, body] of Object.entries({
    comparisons: { candidate: 'any' },
    drafts: { guidance: 'Be brief' },
  })) {
    const refusal = await daemon.post(`/api/evolution/agents/coder/${verb}`, body);
    expect([refusal.status, refusal.body.error]).toEqual([
      400,
      expect.stringContaining('cannot be replayed'),
    ]);
  }
});

test('only an operator reads or changes the config and its prompts', async () => {
  const { daemon, postOk } = await startEvolutionRig();
  for (const role of ['viewer', 'client']) {
    const { token } = await postOk('/api/tokens', {
      name: role,
      role,
      ...(role === 'client' && { agents: ['main'] }),
    });
    for (const key of [
      'GET /api/config',
      'PUT /api/config',
      'POST /api/config/reload',
      `GET ${MAIN_AGENT_PATH}`,
      `POST ${MAIN_AGENT_PATH}/promote`,
    ])
      expect((await daemon.request(...key.split(' '), undefined, { token })).status).toBe(403);
  }
});
