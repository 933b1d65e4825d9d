import { createRequire } from 'node:module';
import type { RE2JS } from 're2js';
import { z } from 'zod';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import { toHeadline } from '../../lib/text.ts';

export const Expectation = z.strictObject({
  kind: z.enum(['contains', 'not_contains', 'equals', 'matches', 'calls', 'not_calls']),
  value: z
    .string()
    .regex(/\S/, 'must not be empty')
    .max(4000)
    .describe("A text, a pattern or a tool's name."),
});
export type Expectation = z.infer<typeof Expectation>;

export const Evaluation = z.object({
  verdict: z.enum(['pass', 'fail', 'inconclusive']),
  reason: z.string().describe('Why it is not a pass.'),
});
export type Evaluation = z.infer<typeof Evaluation>;

/** The parts of a run that expectations are evaluated against. */
interface RunOutput {
  answer: string;
  tools: readonly string[];
}

/** A match takes at most this many steps for each character. */
const MAX_PROGRAM_SIZE = 500;

const require = createRequire(import.meta.url);

/** RE2 does not backtrack. It is loaded synchronously, as a verdict is written in its run's last commit. */
function compilePattern(pattern: string): RE2JS {
  const { RE2JS } = require('re2js') as typeof import('re2js');
  const createRefusal = (reason: string) =>
    new Refusal('invalid', `The pattern "${toHeadline(pattern)}" ${reason}.`);
  let compiled: RE2JS;
  try {
    compiled = RE2JS.compile(pattern);
  } catch (error) {
    throw createRefusal(
      `is not RE2 syntax, which has no lookaround or backreferences: ${getErrorMessage(error)}`,
    );
  }
  if (compiled.programSize() > MAX_PROGRAM_SIZE)
    throw createRefusal('is too large. Shorten it, or lower its {counts}');
  return compiled;
}

const normalizeText = (text: string) => text.replaceAll('\r\n', '\n').normalize();
const includesText = (text: string, part: string) =>
  normalizeText(text).toLowerCase().includes(normalizeText(part).toLowerCase());

const MATCHERS: Record<
  Expectation['kind'],
  { test(value: string, run: RunOutput): boolean; failurePrefix: string }
> = {
  contains: {
    test: (part, { answer }) => includesText(answer, part),
    failurePrefix: 'The answer does not contain',
  },
  not_contains: {
    test: (part, { answer }) => !includesText(answer, part),
    failurePrefix: 'The answer contains',
  },
  equals: {
    test: (text, { answer }) => normalizeText(answer).trim() === normalizeText(text).trim(),
    failurePrefix: 'The answer is not',
  },
  matches: {
    test: (pattern, { answer }) => compilePattern(pattern).matcher(answer.trim()).find(),
    failurePrefix: 'The answer does not match',
  },
  calls: { test: (name, { tools }) => tools.includes(name), failurePrefix: 'It did not call' },
  not_calls: { test: (name, { tools }) => !tools.includes(name), failurePrefix: 'It called' },
};

/** Throws a `Refusal` for an invalid or oversized pattern. */
export function evaluateExpectations(expectations: readonly Expectation[], run: RunOutput): Evaluation {
  const failures = expectations
    .filter(({ kind, value }) => !MATCHERS[kind].test(value, run))
    .map(({ kind, value }) => `${MATCHERS[kind].failurePrefix} "${toHeadline(value, 200)}".`);
  return { verdict: failures.length > 0 ? 'fail' : 'pass', reason: failures.join(' ') };
}
