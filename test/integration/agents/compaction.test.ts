import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createProse, runToEnd } from '../../support/modes.ts';
import { requestTool, HANG, requestShell, startModelDaemon } from '../../support/model-daemon.ts';

const model = { context_window: 32_000 };
const isSummaryRequest = ({ tools }) => tools.length === 0;
const reportContextPct = (percent) => ({ usage: { input: percent * 320, output: 10 } });
const getPrompt = ({ messages }) => messages.map(({ text }) => text).join('\n');
const countCopies = (request, text) => getPrompt(request).split(text).length - 1;

test('the task and operator messages stay verbatim through repeated compactions and a crash', async () => {
  const task = `${createProse(3000)} Never touch the production database.`;
  const steer = `${createProse(1500, 4)} Do not push to main.`;
  let stepCount = 0;
  let hasCrashed = false;
  const { daemon, server } = await startModelDaemon(
    (request) => {
      if (isSummaryRequest(request)) return { text: 'Some files were read.' };
      if (!getPrompt(request).includes('push to main') || (stepCount === 30 && !hasCrashed)) return HANG;
      if (++stepCount > 45) return { text: 'done', ...reportContextPct(40) };
      return {
        ...requestShell(`seq ${stepCount} 500`),
        ...reportContextPct(stepCount % 20 === 0 ? 80 : 20 + (stepCount % 20) * 2.5),
      };
    },
    { model },
  );
  const { run_id } = await daemon.startRun(task);
  await expect.poll(() => server.open).toBe(1);
  await daemon.post(`/api/runtime/tasks/${run_id}/message`, { message: steer });
  await expect.poll(() => stepCount === 30 && server.requests.length === 33).toBe(true);
  hasCrashed = true;
  await daemon.crashAndRestart();

  expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: 'done' });
  expect(server.requests.filter(isSummaryRequest)).toHaveLength(2);
  for (const request of server.requests.slice(1))
    expect([countCopies(request, task), countCopies(request, steer)]).toEqual([1, 1]);
});

test('a long session keeps its first and latest messages verbatim, within a share of the window', async () => {
  let turnCount = 0;
  const { daemon, server } = await startModelDaemon(
    (request) =>
      isSummaryRequest(request)
        ? { text: 'A long talk.' }
        : { text: 'ok', ...reportContextPct(++turnCount === 30 ? 80 : 10 + turnCount * 2) },
    { model },
  );
  const { session_id } = (await daemon.post('/api/sessions')).body;
  const messages = Array.from({ length: 31 }, (_, index) => createProse(2000, index));

  for (const message of messages) await daemon.post(`/api/sessions/${session_id}/message`, { message });

  const last = server.requests.at(-1);
  expect([0, 1, 28, 29, 30].map((index) => countCopies(last, messages[index]))).toEqual([1, 0, 1, 1, 1]);
  expect(getPrompt(last).length).toBeLessThan(model.context_window);
});

test('a truncated summary is rejected, and a shorter one is requested', async () => {
  let summaryCount = 0;
  const { daemon, server } = await startModelDaemon(
    (request) => {
      if (isSummaryRequest(request))
        return ++summaryCount === 1 ? { text: 'The task is to aud', truncated: true } : { text: 'WHOLE' };
      return summaryCount === 0 ? { ...requestShell('true'), ...reportContextPct(80) } : { text: 'done' };
    },
    { model },
  );

  const run = await runToEnd(daemon, 'Audit the ledger.');

  const [first, second] = server.requests
    .filter(isSummaryRequest)
    .map((request) => Number(/at most (\d+) words/.exec(getPrompt(request))[1]));
  expect(second).toBe(first / 2);
  expect(getPrompt(server.requests.at(-1))).toContain('WHOLE');
  expect(getPrompt(server.requests.at(-1))).not.toContain('The task is to aud');
  expect(
    (await daemon.listEvents(run.id, 'compaction_finished')).map(({ payload }) => payload.success),
  ).toEqual([false, true]);
});

/** Counts a prompt as Ollama does: it drops the oldest messages until the rest fits `contextSize`. */
function countLikeOllama({ body }, contextSize) {
  const countTokens = (value) => Math.ceil(JSON.stringify(value ?? '').length / 4);
  const messages = [...body.messages];
  const getTotal = () => countTokens(body.tools) + countTokens(messages);
  while (getTotal() > contextSize && messages.length > 1) messages.shift();
  return { usage: { input: Math.min(contextSize, getTotal()), output: 20 } };
}

test.for([
  ['the third call', 4096, 600, 3],
  ['a task that alone is too long', 4096, 40_000, 1],
  ['nothing, when the context is large enough', 32_768, 600, undefined],
])(
  'a server that silently drops messages is detected at: %s',
  async ([, contextSize, taskBytes, failingCall]) => {
    const { daemon, server } = await startModelDaemon(
      (request) => ({
        ...(request.step < 5 ? requestTool('read_file', { path: `${request.step}.txt` }) : { text: 'done' }),
        ...countLikeOllama(request, contextSize),
      }),
      { model, agent: { tools: ['read_file'] } },
    );
    for (let index = 0; index < 5; index++)
      writeFileSync(join(daemon.workspace, `${index}.txt`), createProse(9000, index));

    const run = await runToEnd(daemon, createProse(taskBytes));

    if (!failingCall) return expect(run.result).toBe('done');
    expect(run).toMatchObject({
      exit_class: 'context_overflow',
      error: expect.stringContaining('OLLAMA_CONTEXT_LENGTH'),
    });
    expect(server.requests).toHaveLength(failingCall);
  },
);

test('truncation is detected when tool arguments fill the prompt, and not when a turn drops its schema', async () => {
  const { daemon } = await startModelDaemon(
    (request) => ({
      ...(request.task === 'write'
        ? requestTool('write_file', { path: `${request.step}.txt`, content: createProse(3000, request.step) })
        : { text: '"ok"' }),
      ...countLikeOllama(request, 4096),
    }),
    { model, agent: { tools: ['write_file'] } },
  );
  const { session_id } = (await daemon.post('/api/sessions')).body;
  const sendMessage = (fields) =>
    daemon.post(`/api/sessions/${session_id}/message`, { message: createProse(300), ...fields });

  expect(await runToEnd(daemon, 'write')).toMatchObject({ exit_class: 'context_overflow' });
  await sendMessage({ output_schema: { type: 'string', description: createProse(3000) } });
  expect((await sendMessage()).body.reply).toBe('"ok"');
});
