import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatDuration, formatTable } from '../../../cli/format.ts';
import { escapeControls } from '../../../cli/terminal.ts';

const controlCharacter = fc.constantFrom(
  '\x1b',
  '\r',
  '\n',
  '\t',
  '\x7f',
  '\x9b',
  '\u2028',
  '\u202e',
  '\u2066',
  '\\',
);
const text = fc.string({ unit: fc.oneof(controlCharacter, fc.string({ unit: 'binary', maxLength: 2 })) });
const assertProperty = (property) => fc.assert(property, { seed: 7 });

test('escaped text has no control character except newline and tab', () =>
  assertProperty(
    fc.property(
      text,
      (input) => !/(?![\n\t])[\p{Cc}\u2028\u202a-\u202e\u2066-\u2069]/u.test(escapeControls(input)),
    ),
  ));

test('escaping JSON preserves its value', () =>
  assertProperty(fc.property(text, (input) => JSON.parse(escapeControls(JSON.stringify(input))) === input)));

test('no cell adds a row to a table', () =>
  assertProperty(
    fc.property(
      fc.array(fc.tuple(text, text), { minLength: 1 }),
      (rows) => formatTable(rows).split('\n').length === rows.length,
    ),
  ));

test('printable text in any script is unchanged', () => {
  const input = 'naïve 日本語 می‌خواهم 👩‍💻\n\tindented';
  expect(escapeControls(input)).toBe(input);
});

test('a duration is formatted in seconds, minutes and hours', () => {
  expect([9, 60, 75, 3725].map((seconds) => formatDuration(seconds * 1000))).toEqual([
    '9s',
    '1m00s',
    '1m15s',
    '1h02m05s',
  ]);
});
