import { expect, onTestFinished, test } from 'vitest';
import { startDaemon } from '../../support/daemon.ts';
import { startModelServer } from '../../support/model-server.ts';
import { requestTool, PROVIDER_BY_PROTOCOL, startModelDaemon } from '../../support/model-daemon.ts';

test.each(Object.keys(PROVIDER_BY_PROTOCOL))(
  '%s: a run with parallel calls stores reasoning that can be read',
  async (protocol) => {
    const calls = ['a', 'b'].flatMap((path) => requestTool('read_file', { path }).calls);
    const { daemon, server } = await startModelDaemon(
      ({ step }) =>
        step === 0 ? { reasoning: 'Read both files first.', calls } : { text: 'Neither exists.' },
      { protocol, agent: { temperature: 0.5 } },
    );
    const { work_id } = await daemon.startRun('Go');
    expect(await daemon.waitForEnd(work_id)).toMatchObject({ state: 'succeeded', result: 'Neither exists.' });
    const { body, maxOutputTokens } = server.requests[1];
    expect([(body.generationConfig ?? body).temperature, maxOutputTokens]).toEqual([0.5, 32_000]);
    expect(JSON.stringify(body)).toContain('Read both files first.');

    const messages = await daemon.listAllPages(`/api/runtime/tasks/${work_id}/transcript`, 'messages');
    expect(messages.flatMap(({ reasoning }) => reasoning ?? [])).toEqual(['Read both files first.']);
    expect((await daemon.runCli('logs', work_id, '--reasoning')).stdout).toContain(
      'reasoning: Read both files first.',
    );
  },
);

test.each(['GEMINI_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY'])(
  '%s selects a priced Gemini model as the default agent',
  async (variable) => {
    const server = await startModelServer({
      protocol: 'google',
      key: 'secret-key',
      reply: () => ({ text: 'Hello' }),
    });
    onTestFinished(() => server.close());
    const daemon = await startDaemon(
      { providers: { google: { kind: 'google', base_url: server.url } } },
      { env: { [variable]: 'secret-key' } },
    );
    const { work_id } = await daemon.startRun('Go', { budget_usd: 5 });
    expect((await daemon.waitForEnd(work_id)).result).toBe('Hello');
    const [{ payload }] = await daemon.listEvents(work_id, 'usage_delta');
    expect([payload.model, payload.costUsd > 0]).toEqual(['google/gemini-4-hydrogen', true]);
  },
);

test('tools beyond max_tools remain callable, and the health view lists them', async () => {
  const dispatch = requestTool('call_listed_tool', { name: 'read_file', arguments: { path: 'missing.txt' } });
  const { daemon, server } = await startModelDaemon(
    ({ step }) => (step === 0 ? dispatch : { text: 'Done' }),
    {
      model: { max_tools: 2 },
    },
  );
  const { work_id } = await daemon.startRun('Go');
  await daemon.waitForEnd(work_id);
  expect(server.requests[0].tools).toHaveLength(2);
  expect(await daemon.listEvents(work_id, 'tool_call')).toMatchObject([{ payload: { tool: 'read_file' } }]);
  expect((await daemon.get('/api/providers')).models[0].notice).toMatch(/limit is 2, so these are omitted/);
});

test('a provider that stops answering is down after a probe times out', { timeout: 90_000 }, async () => {
  const replies = [{ text: 'ok' }, new Promise(() => {})];
  const { daemon } = await startModelDaemon(() => replies.shift());
  const probe = async () =>
    (await daemon.post('/api/providers/probe', { model: 'local/small', timeout_seconds: 15 })).body.ok;
  expect([await probe(), await probe()]).toEqual([true, false]);
  expect((await daemon.get('/api/providers')).models[0].health).toMatchObject({
    state: 'down',
    error_rate: 0.5,
    last_error: { message: expect.stringMatching(/sent no answer in \d+ s/) },
  });
});
