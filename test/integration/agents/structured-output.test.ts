import { writeFileSync } from 'node:fs';
import { join as joinPath } from 'node:path';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { checkOutput, parseOutput } from '../../../runtime/work/agent/output-schema.ts';
import { startDaemon } from '../../support/daemon.ts';
import { createProse, MODES, runToEnd, useModes } from '../../support/modes.ts';
import {
  requestJoin,
  requestSpawn,
  requestSpawnBatch,
  startModelDaemon,
} from '../../support/model-daemon.ts';

const startInMode = useModes();
const Report = z.object({
  severity: z.enum(['low', 'high']),
  owner: z.email().nullable(),
  findings: z.array(z.object({ line: z.int().positive(), note: z.string() })),
});
const output_schema = z.toJSONSchema(Report);
const createReport = (findingCount) => ({
  severity: 'high',
  owner: null,
  findings: Array.from({ length: findingCount }, (_, index) => ({
    line: index + 1,
    note: createProse(200, index),
  })),
});
const report = createReport(5);

describe.each(MODES)('in %s mode', (mode) => {
  test('an invalid answer is repaired, and one that stays invalid fails as invalid_output', async () => {
    const answers = [
      'Here is my report.',
      JSON.stringify({ ...report, severity: 'severe', extra: 1 }),
      `Fixed:\n\n\`\`\`json\n${JSON.stringify(report, null, 2)}\n\`\`\`\n`,
    ];
    const { daemon, listRequests } = await startInMode(mode, ({ task, step }) => ({
      text: answers[task === 'audit' ? step : 1],
    }));

    const run = await runToEnd(daemon, 'audit', { output_schema });

    expect((await daemon.get(`/api/runs/${run.run_id}`)).output).toEqual(report);
    expect(JSON.parse(run.result)).toEqual(report);
    const [first, second, third] = listRequests('audit');
    expect(first.system).toContain(JSON.stringify(output_schema));
    expect(second.messages.at(-1).text).toContain('not valid JSON');
    expect(third.messages.at(-1).text).toMatch(/"extra".*\/severity.*\["low","high"\]/);

    const failed = await runToEnd(daemon, 'hopeless', { output_schema });
    expect(failed).toMatchObject({
      exit_class: 'invalid_output',
      error: expect.stringContaining('/severity'),
      steps: 4,
    });
    expect(failed.output).toBeUndefined();
  });
});

test('a value above the tool result limit is not truncated by a join or a child result', async () => {
  const large = createReport(400);
  const json = JSON.stringify(large);
  const { daemon, listRequests } = await startModelDaemon(({ task, step, last, messages }) => {
    if (task === 'child')
      return {
        text: step === 0 ? json.slice(0, 50_000) : json.slice(50_000),
        chunks: 20,
        truncated: step === 0,
      };
    if (task === 'lone') return step === 0 ? requestSpawn('child', { output_schema }) : { text: 'noted' };
    if (step === 0) return requestSpawnBatch(['child', 'child'], { output_schema });
    const [{ name, args }] = requestJoin(messages[2]).calls;
    return step < 3
      ? { calls: [{ name, args: { ...args, offset: JSON.parse(last.text).next_offset } }] }
      : { text: 'noted' };
  });

  await runToEnd(daemon, 'batch');
  await runToEnd(daemon, 'lone');

  const pages = listRequests('batch')
    .at(-1)
    .messages.filter(({ role }) => role === 'tool')
    .slice(1);
  expect(pages.flatMap(({ text }) => JSON.parse(text).completed.map(({ output }) => output))).toEqual([
    large,
    large,
  ]);
  expect(listRequests('lone').at(-1).messages.at(-1).text).toContain(json);
});

test('jobs, session turns and the CLI take a schema and return its value', async () => {
  const daemon = await startDaemon();
  const message = JSON.stringify(report);
  const { session_id } = (await daemon.post('/api/sessions', { agent: 'echo' })).body;
  const file = joinPath(daemon.root, 'schema.json');
  writeFileSync(file, `\uFEFF${JSON.stringify(output_schema, null, 2).replaceAll('\n', '\r\n')}`);

  const job = (await daemon.post('/webhook', { message, agent: 'echo', output_schema })).body;
  const turn = (await daemon.post(`/api/sessions/${session_id}/message`, { message, output_schema })).body;
  const cli = await daemon.runCli('run', message, '--agent', 'echo', '--output-schema', file);

  const stored = (await daemon.get(`/api/jobs/${job.response_id}`)).result;
  expect([job.output, stored.output, turn.output, JSON.parse(cli.stdout)]).toEqual(Array(4).fill(report));
  for (const value of [null, false, 0])
    expect(
      await runToEnd(daemon, `${value}`, { agent: 'echo', output_schema: { const: value } }),
    ).toMatchObject({ output: value });
});

test('a schema that cannot be used is refused with the cause', async () => {
  const daemon = await startDaemon();
  const cases = [
    [{ type: 'objekt' }, '/type'],
    [{ $ref: '#/$defs/missing' }, '#/$defs/missing'],
    [{ type: 'string', pattern: '(' }, 'regular expression'],
    [{ $schema: 'http://json-schema.org/draft-03/schema#' }, 'draft-07'],
    [{ description: 'x'.repeat(200_000) }, '100000'],
    ['object', 'output_schema'],
  ];
  for (const [schema, cause] of cases) {
    const { status, body } = await daemon.post('/api/runs', { task: 'x', output_schema: schema });
    expect([status, body.error]).toEqual([400, expect.stringContaining(cause)]);
  }
});

test('each dialect is validated by its own rules, and two schemas may share an $id', () => {
  const $id = 'urn:example:pair';
  const draft7 = { $schema: 'http://json-schema.org/draft-07/schema#', $id, items: [{ type: 'string' }] };
  const latest = { $id, prefixItems: [{ type: 'number' }] };

  expect([checkOutput(draft7, '["a"]'), checkOutput(latest, '[1]')]).toEqual([
    { result: '["a"]' },
    { result: '[1]' },
  ]);
  expect([checkOutput(draft7, '[1]').error, checkOutput(latest, '["a"]').error]).toEqual([
    '/0 must be string',
    '/0 must be number',
  ]);
});

test('a pattern with catastrophic backtracking times out', () => {
  const { error } = checkOutput({ type: 'string', pattern: '^(a+)+$' }, `"${'a'.repeat(80)}!"`);
  expect(error).toContain('timed out');
});

test('numbers and property names are validated and returned exactly', () => {
  expect(checkOutput({ multipleOf: 0.01 }, '19.99')).toEqual({ result: '19.99' });
  expect(checkOutput({ type: 'number' }, '1e999').error).toContain('must be number');
  expect(checkOutput({ required: ['constructor'] }, '{}').error).toContain('constructor');
  expect(JSON.stringify(parseOutput('{"id":12345678901234567890}'))).toBe('{"id":12345678901234567890}');
});

test('inline reasoning is stripped from the answer', async () => {
  const { daemon } = await startModelDaemon(() => ({
    text: `<think>${createProse(900)}</think>\n${JSON.stringify(report)}`,
  }));
  expect(await runToEnd(daemon, 'audit', { output_schema })).toMatchObject({ output: report, steps: 1 });
});
