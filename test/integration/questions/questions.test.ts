import { expect, test } from 'vitest';
import { createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { issueToken } from '../access/fixtures.ts';
import { COLOURS, createAskStep, QUESTION_CONFIG, waitForQuestions } from './fixtures.ts';

const sendAnswer = (daemon, id, answer, caller) => daemon.post(`/api/questions/${id}`, { answer }, caller);

test('a question waits across a crash and a drain, refuses invalid answers, and takes one valid answer', async () => {
  const daemon = await startDaemon(QUESTION_CONFIG);
  const { work_id } = await daemon.startRun('Which colour?', { mode: 'process' });
  const [question] = await waitForQuestions(daemon);
  expect(question).toMatchObject({
    text: 'Which colour?',
    schema: { type: 'string', enum: COLOURS },
    state: 'open',
    lineage: [{ id: work_id }],
  });
  for (const signal of ['SIGKILL', 'SIGTERM']) {
    await daemon.stop(signal);
    await daemon.start();
    await daemon.waitForRow({ id: work_id, parked_on: 'reply' });
    expect(await daemon.get('/api/questions')).toEqual({ questions: [question], total: 1 });
  }

  const { id } = question;
  for (const [answer, status, cause] of [
    ['mauve', 400, '["red","green","blue"]'],
    [null, 400, 'must be string'],
    [undefined, 400, 'answer'],
    ['x'.repeat(100_000), 413, 'the limit is 100000'],
  ]) {
    const refusal = { status, body: { error: expect.stringContaining(cause) } };
    expect(await sendAnswer(daemon, id, answer)).toMatchObject(refusal);
  }
  expect((await sendAnswer(daemon, work_id, 'red')).status).toBe(404);

  const replies = await Promise.all(COLOURS.map((colour) => sendAnswer(daemon, id, colour)));
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
  const { body: answered } = replies.find(({ status }) => status === 200);
  expect(answered).toMatchObject({ state: 'answered', answered_by: 'operator' });
  expect((await daemon.waitForEnd(work_id)).result).toBe(`Answer: ${answered.answer}`);
  expect(await daemon.get(`/api/questions/${id}`)).toEqual(answered);
  expect((await daemon.listEvents(id)).map(({ type }) => type)).toEqual([
    'question_asked',
    'question_closed',
  ]);
});

test('an answer to a paused run survives a crash, and the question is not asked again', async () => {
  const daemon = await startDaemon(QUESTION_CONFIG);
  const { work_id } = await daemon.startRun('Why?', { agent: 'write' });
  const [{ id }] = await waitForQuestions(daemon);
  await daemon.crashAndRestart('--paused');
  expect((await sendAnswer(daemon, id, 'Because "é".\nTruly.')).status).toBe(200);
  await daemon.crashAndRestart();
  await daemon.post(`/api/runtime/tasks/${work_id}/resume`);
  expect((await daemon.waitForEnd(work_id)).result).toBe('Answer: Because "é".\nTruly.');
  expect(await daemon.listEvents(work_id, 'question_asked')).toHaveLength(1);
});

test('a kill, a timeout and an interrupting steer each withdraw the question', async () => {
  const daemon = await startDaemon(QUESTION_CONFIG);
  const kill = (id, query = '') => daemon.post(`/api/runtime/tasks/${id}/kill${query}`);
  for (const [withdraw, state, fields] of [
    [({ run }) => kill(run), 'cancelled'],
    [({ run }) => kill(run, '?cascade=false'), 'cancelled'],
    [({ call }) => kill(call, '?cascade=false'), 'succeeded'],
    [({ id }) => kill(id), 'succeeded'],
    [({ run }) => daemon.post(`/api/runtime/tasks/${run}/message`, { message: 'red' }), 'succeeded'],
    [() => {}, 'failed', { timeout_seconds: 3 }],
  ]) {
    const { work_id: run } = await daemon.startRun('Which colour?', fields);
    const { id, parent: call } = await daemon.waitForRow({ actor_kind: 'question' });
    await withdraw({ run, call, id });
    expect((await daemon.waitForEnd(run)).state, `${withdraw}`).toBe(state);
    expect(await daemon.listRows()).toEqual([]);
    const refusal = { status: 409, body: { error: `Question ${id} was withdrawn.` } };
    expect(await sendAnswer(daemon, id, 'red')).toMatchObject(refusal);
  }
});

test("a client sees and answers only its own work's questions, and a viewer answers none", async () => {
  const daemon = await startDaemon(QUESTION_CONFIG);
  const agents = ['choose', 'delegate'];
  const owner = await issueToken(daemon, 'owner', 'client', { agents });
  const other = await issueToken(daemon, 'other', 'client', { agents });
  const viewer = await issueToken(daemon, 'viewer', 'viewer');
  const { work_id } = (await daemon.post('/api/runs', { task: 'Mine?', agent: 'delegate' }, owner)).body;
  const [{ id }] = await waitForQuestions(daemon);
  await daemon.startRun("The operator's?");
  await waitForQuestions(daemon, 2);

  const onlyOwn = { questions: [{ id, lineage: [{ id: work_id }, {}] }], total: 1 };
  expect(await daemon.get('/api/questions', owner)).toMatchObject(onlyOwn);
  expect(await daemon.get(`/api/questions?under=${work_id}`)).toMatchObject(onlyOwn);
  expect(await daemon.listAllPages('/api/questions?limit=1', 'questions')).toHaveLength(2);
  expect(await daemon.get('/api/questions', other)).toEqual({ questions: [], total: 0 });
  await expect(daemon.get(`/api/questions/${id}`, other)).rejects.toThrow('404');
  expect((await sendAnswer(daemon, id, 'red', other)).status).toBe(404);
  expect((await sendAnswer(daemon, id, 'red', viewer)).status).toBe(403);
  expect((await sendAnswer(daemon, id, 'red', owner)).body.answered_by).toBe('token:owner');
});

test('an agent has ask_user only if its tools list it', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: [createAskStep('?'), { say: '{{result}}' }] }),
  );
  const { work_id } = await daemon.startRun('Ask.');
  expect((await daemon.waitForEnd(work_id)).result).toContain('There is no tool named "ask_user"');
});
