import { expect, test } from 'vitest';
import { evaluateExpectations } from '../../../runtime/extensions/evolution/expectations.ts';
import { computeConclusion } from '../../../runtime/extensions/evolution/results.ts';

const run = { answer: 'It costs 42 Euros.\r\nBye\n', tools: ['read_file'] };

test.each([
  ['contains', 'euros', 'dollars'],
  ['not_contains', 'dollars', 'EUROS'],
  ['equals', 'It costs 42 Euros.\nBye', 'It costs 42 Euros.'],
  ['matches', '(?i)\\d+ euros', '^\\d+$'],
  ['calls', 'read_file', 'shell'],
  ['not_calls', 'shell', 'read_file'],
])('%s passes for %j, and fails for %j', (kind, met, unmet) => {
  expect(evaluateExpectations([{ kind, value: met }], run).verdict).toBe('pass');
  expect(
    evaluateExpectations(
      [met, unmet].map((value) => ({ kind, value })),
      run,
    ),
  ).toEqual({ verdict: 'fail', reason: expect.stringContaining(unmet) });
});

test('a pattern with catastrophic backtracking is evaluated, and an invalid or oversized one is rejected', () => {
  const evaluatePattern = (value) =>
    evaluateExpectations([{ kind: 'matches', value }], { answer: `${'a'.repeat(20_000)}!`, tools: [] });
  expect(evaluatePattern('^(a+)+$').verdict).toBe('fail');
  expect(() => evaluatePattern('(?=a)')).toThrow('not RE2 syntax');
  expect(() => evaluatePattern('a{1,900}')).toThrow('too large');
});

test.each([
  ['fail>pass pass>pass', 'better'],
  ['fail>pass inconclusive>inconclusive', 'better'],
  ['pass>fail', 'worse'],
  ['fail>pass pass>fail', 'tie'],
  ['fail>pass pass>inconclusive', 'inconclusive'],
  ['inconclusive>pass', 'inconclusive'],
])('the candidate of %s is %s', (cases, conclusion) => {
  const pairs = cases.split(' ').map((pair) => pair.split('>').map((verdict) => ({ verdict })));
  expect(computeConclusion(pairs.map(([baseline, candidate]) => ({ baseline, candidate })))).toBe(conclusion);
});
