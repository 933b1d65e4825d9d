import { execFileSync } from 'node:child_process';
import { appendFileSync, renameSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_LINE_BYTES, FileTail } from '../../../cli/watch/tail.ts';
import { watchArtifacts } from '../../../cli/watch/watch.ts';
import { createDirectory } from '../plans/fixtures.ts';

const toJsonLine = (value) => `${JSON.stringify(value)}\n`;
const createMessageLine = (text, ts = 1) => toJsonLine({ ts, type: 'assistant_message', payload: { text } });

/** Writes non-string values as JSON. */
const createArtifacts = (files) =>
  createDirectory(
    Object.fromEntries(
      Object.entries(files).map(([name, value]) => [
        name,
        typeof value === 'string' ? value : toJsonLine(value),
      ]),
    ),
  );

function createTail() {
  const file = join(createArtifacts({ log: '' }), 'log');
  const tail = new FileTail(file, 1 << 20);
  return { file, read: () => Array.fromAsync(tail.read()) };
}

const LOG = 'runtime/b2/agents/w1/events.jsonl';
const RUNTIME = {
  'runtime/b1/registry.json': { updatedAt: 1, agents: { old: {} } },
  'runtime/b2/registry.json': { updatedAt: 2, agents: { w1: { role: 'worker', status: 'running', pid: 7 } } },
  'runtime/b2/lanes/lane-1.json': { laneNumber: 1, taskId: 'NEW-1', progress: { checked: 5, total: 14 } },
  'runtime/b2/lanes/lane-2.json': '{"laneNum',
  [LOG]: createMessageLine('Reading'),
  'mailbox/b2/w1/inbox/1-a.msg.json': { id: '1-a', from: 'supervisor', to: 'w1', content: 'Hurry' },
};
const LEGACY = {
  'lane-state-orch-lane-3.json': {
    taskId: 'OLD-1',
    phase: 'running',
    workerStatus: 'running',
    workerCostUsd: 0.5,
  },
  'worker-conversation-orch-lane-3.jsonl':
    toJsonLine({
      type: 'message_end',
      message: { role: 'assistant', content: [{ type: 'text', text: 'Hello' }] },
    }) + toJsonLine({ type: 'message_update' }),
  'telemetry/op-lane-3-reviewer.jsonl': toJsonLine({
    type: 'tool_execution_start',
    toolName: 'read',
    args: { path: 'a' },
  }),
};

test('lines are read whole wherever a write is split, even inside a character', async () => {
  const lines = fc.array(fc.string({ unit: 'grapheme' }), { minLength: 1 });
  await fc.assert(
    fc.property(lines, fc.nat(), async (written, splitIndex) => {
      const { file, read } = createTail();
      const bytes = Buffer.from(`${written.join('\n')}\n`);
      appendFileSync(file, bytes.subarray(0, splitIndex % bytes.length));
      const first = await read();
      appendFileSync(file, bytes.subarray(splitIndex % bytes.length));
      expect([...first, ...(await read())]).toEqual(written);
    }),
    { seed: 5, numRuns: 50 },
  );
});

test('a tail loses and repeats nothing across rotation, truncation and an overlong line', async () => {
  const { file, read } = createTail();
  appendFileSync(file, 'one\ntw');
  expect(await read()).toEqual(['one']);
  appendFileSync(file, 'o\n');
  renameSync(file, `${file}.1`);
  writeFileSync(file, 'three\n');
  expect(await read()).toEqual(['two', 'three']);
  writeFileSync(file, 'truncated, then longer\n');
  expect(await read()).toEqual(['truncated, then longer']);
  appendFileSync(file, `${'x'.repeat(MAX_LINE_BYTES * 3)}\nfour\n`);
  expect(await read()).toEqual([null, 'four']);
  expect(await read()).toEqual([]);
});

test('a log that grows by 1 GB is followed in bounded memory', async () => {
  const { file, read } = createTail();
  await read();
  const before = process.resourceUsage().maxRSS;
  truncateSync(file, 2 ** 30);
  appendFileSync(file, '\nend\n');
  expect(await read()).toEqual([null, 'end']);
  expect((process.resourceUsage().maxRSS - before) / 1024).toBeLessThan(150);
});

test('the runtime files of the latest batch are preferred, and their changes are followed', async () => {
  const root = createArtifacts({ ...RUNTIME, ...LEGACY });
  const updates = watchArtifacts(root);
  const next = async () => (await updates.next()).value;
  expect(await next()).toMatchObject({
    batchId: 'b2',
    source: 'runtime',
    agents: [{ agentId: 'w1', pid: 7 }],
    lanes: [{ taskId: 'NEW-1' }],
    mail: [{ status: 'pending' }],
    conversation: [{ agentId: 'w1', text: 'Reading' }],
  });
  renameSync(join(root, 'mailbox/b2/w1/inbox'), join(root, 'mailbox/b2/w1/ack'));
  appendFileSync(join(root, LOG), createMessageLine('Done'));
  expect(await next()).toMatchObject({ kind: 'board', mail: [{ content: 'Hurry', status: 'delivered' }] });
  expect(await next()).toMatchObject({ kind: 'entry', text: 'Done' });
});

test('while two batches write alternately, no line of either is shown twice', async () => {
  const root = createArtifacts(RUNTIME);
  const updates = watchArtifacts(root);
  const next = async () => (await updates.next()).value;
  const update = (batch, updatedAt) =>
    writeFileSync(join(root, 'runtime', batch, 'registry.json'), toJsonLine({ updatedAt }));
  expect(await next()).toMatchObject({ batchId: 'b2', conversation: [{ text: 'Reading' }] });
  update('b1', 3);
  expect(await next()).toMatchObject({ batchId: 'b1' });
  update('b2', 4);
  appendFileSync(join(root, LOG), createMessageLine('Done'));
  expect([await next(), await next()]).toMatchObject([{ batchId: 'b2' }, { text: 'Done' }]);
});

test('undelivered mail is shown as failed', async () => {
  const root = createArtifacts({
    ...RUNTIME,
    'mailbox/b2/w1/failed/2-b.msg.json': { id: '2-b', timestamp: 2 },
  });
  expect((await watchArtifacts(root).next()).value.mail).toMatchObject([
    { status: 'pending' },
    { status: 'failed' },
  ]);
});

test('a batch without a runtime directory is read from the legacy files', async () => {
  const root = createArtifacts({
    ...RUNTIME,
    ...LEGACY,
    'batch-state.json': { batchId: 'b3', updatedAt: 3 },
  });
  expect((await watchArtifacts(root).next()).value).toMatchObject({
    batchId: 'b3',
    source: 'legacy',
    lanes: [{ laneNumber: 3, taskId: 'OLD-1', worker: { costUsd: 0.5 } }],
    conversation: [
      { type: 'assistant_message', text: 'Hello' },
      { type: 'tool_call', text: 'read {"path":"a"}' },
    ],
  });
});

test('troupe watch prints the end of a 1 GB log with control characters escaped', () => {
  const root = createArtifacts(RUNTIME);
  truncateSync(join(root, LOG), 2 ** 30);
  appendFileSync(join(root, LOG), `\n${createMessageLine('\x1b[2Jgone\nLANE')}`);
  const troupe = (...args) =>
    execFileSync(process.execPath, ['dist/cli/main.js', 'watch', ...args], {
      encoding: 'utf8',
      stdio: 'pipe',
    });
  const text = troupe(root, '--once');
  expect(text).toMatch(/NEW-1.*5\/14[^]*pending +Hurry/);
  expect(text).toContain('assistant_message  \\u001b[2Jgone LANE');
  expect(JSON.parse(troupe(root, '--once', '--json')).conversation).toMatchObject([
    { text: '\x1b[2Jgone\nLANE' },
  ]);
  expect(() => troupe(join(root, 'nowhere'))).toThrow('is not a directory');
});
