import { execFileSync } from 'node:child_process';
import * as fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { callModel } from '../../../runtime/models/call.ts';

const userMessage = (text, origin?) => ({ role: 'user', text, origin });
const createToolResult = ({ calls: [{ id, name }] }, text) => ({
  role: 'tool',
  callId: id,
  name,
  text,
  isError: false,
});

const call = (
  steps,
  messages,
  { purpose = 'step', signal = new AbortController().signal, onDelta = (_) => {} } = {},
) =>
  callModel(
    {
      source: { kind: 'playbook', steps },
      system: '',
      messages,
      tools: [],
      purpose,
      maxOutputTokens: 100,
      idleMs: 1000,
    },
    { signal, onDelta },
  );
const getNextReply = async (steps, messages) =>
  JSON.parse(JSON.stringify((await call(steps, messages)).message));
const parseArgs = (message) => JSON.parse(message.calls[0].input);

const steps = [
  { say: 'Starting {{message}}', calls: [{ tool: 'spawn', args: { tasks: ['{{ message }}!'] } }] },
  { say: 'Heard {{last}}', calls: [{ tool: 'list', args: {} }] },
  { calls: [{ tool: 'join', args: { id: '{{result.batch.id}}', size: '{{result.runs.length}}' } }] },
  { say: '{{message}}: {{result}}' },
];
const SPAWNED = '{"batch":{"id":"b1"},"runs":[1,2]}';

afterEach(() => void vi.useRealTimers());

test.each([
  ['a whole transcript', (messages) => messages],
  [
    'one that is compacted at every step',
    (messages) => [userMessage('Summary', 'summary'), ...messages.slice(-2)],
  ],
])('steps run in order with their placeholders filled, from %s', async (_, compact) => {
  let messages = [userMessage('work')];
  const replies = [];
  for (const text of [SPAWNED, 'not JSON', 'joined']) {
    const reply = await getNextReply(steps, messages);
    replies.push(reply);
    messages = compact([...messages, reply, createToolResult(reply, text)]);
  }
  replies.push(await getNextReply(steps, messages));
  expect(replies.map(({ text }) => text)).toEqual(['Starting work', 'Heard work', '', 'work: joined']);
  expect(parseArgs(replies[0])).toEqual({ tasks: ['work!'] });
  expect(parseArgs(replies[2])).toEqual({ id: 'b1', size: 2 });
});

test('a steer preserves the step index, and a new prompt resets it', async () => {
  const first = await getNextReply(steps, [userMessage('work')]);
  const messages = [userMessage('work'), first, createToolResult(first, SPAWNED)];
  expect((await getNextReply(steps, [...messages, userMessage('hurry', 'operator')])).text).toBe(
    'Heard hurry',
  );
  expect((await getNextReply(steps, [...messages, userMessage('more')])).text).toBe('Starting more');
});

test('after its last step a playbook acknowledges the latest message and calls no tool', async () => {
  const short = steps.slice(0, 1);
  const first = await getNextReply(short, [userMessage('work')]);
  const messages = [userMessage('work'), first, createToolResult(first, 'ok')];
  expect(await getNextReply(short, messages)).toMatchObject({ text: 'Done: ok', calls: [] });
  expect(await getNextReply(short, [...messages, userMessage('news', 'child')])).toMatchObject({
    text: 'Received: news',
    calls: [],
  });
});

test('the echo playbook streams the last message without expanding placeholders', async () => {
  const onDelta = vi.fn();
  const messages = [
    userMessage('one'),
    { role: 'assistant', text: 'one', calls: [] },
    userMessage('{{message}} $&', 'operator'),
  ];
  expect((await call([], messages, { onDelta })).message).toEqual({
    role: 'assistant',
    text: '{{message}} $&',
    calls: [],
  });
  expect(onDelta.mock.calls).toEqual([['text', '{{message}} $&']]);
});

test('a call that needs a missing value fails and names it', async () => {
  expect((await call(steps.slice(2), [userMessage('work')])).failure.message).toContain(
    '{{result.batch.id}}',
  );
});

test('a step can fail, and can declare its usage', async () => {
  expect(await call([{ fail: 'No {{message}}' }], [userMessage('luck')])).toMatchObject({
    failure: { message: 'No luck', retryable: false },
  });
  const usage = { input_tokens: 900, output_tokens: 7 };
  expect((await call([{ usage }], [userMessage('hi')])).usage).toMatchObject({
    inputTokens: 900,
    outputTokens: 7,
  });
  expect((await call([], [userMessage('x'.repeat(40))])).usage).toMatchObject({
    inputTokens: 10,
    outputTokens: 10,
  });
});

test('a step waits before it replies, and an abort ends the wait and its timer', async () => {
  vi.useFakeTimers();
  const waiting = [{ wait_seconds: 60, say: 'Up' }];
  const controller = new AbortController();
  const onDelta = vi.fn();
  const completed = call(waiting, [userMessage('hi')], { onDelta });
  const aborted = call(waiting, [userMessage('hi')], { signal: controller.signal });
  await vi.advanceTimersByTimeAsync(59_999);
  controller.abort();
  expect(await aborted).toEqual({ kind: 'aborted', usage: null });
  expect([vi.getTimerCount(), onDelta.mock.calls.length]).toEqual([1, 0]);
  await vi.advanceTimersByTimeAsync(1);
  expect((await completed).message.text).toBe('Up');
});

test('a summary request returns short text and runs no step', async () => {
  const { message } = await call(steps, [userMessage('x'.repeat(10_000))], { purpose: 'summary' });
  expect(message).toMatchObject({ text: expect.stringMatching(/^.{1,100}$/), calls: [] });
});

test('a placeholder in a shell command is never parsed as code, whether quoted or not', async () => {
  const command = `printf '%s|' {{message}} "it's {{message}}" 'a "{{message}}' \\"{{message}}`;
  const fragment = fc.constantFrom(
    "'",
    '"',
    '\\',
    '$(echo no)',
    '`echo no`',
    '$HOME',
    '; echo no',
    ' ',
    '\n',
    '*',
    'é',
  );
  await fc.assert(
    fc.asyncProperty(fc.string({ unit: fragment }), async (text) => {
      const reply = await getNextReply(
        [{ calls: [{ tool: 'shell', args: { command } }] }],
        [userMessage(text)],
      );
      const printed = execFileSync('sh', ['-c', parseArgs(reply).command], { encoding: 'utf8' });
      expect(printed).toBe(`${text}|it's ${text}|a "${text}|"${text}|`);
    }),
    { seed: 1, numRuns: 40 },
  );
});
