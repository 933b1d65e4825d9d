import { expect, test } from 'vitest';
import { z } from 'zod';
import { describeAnswer, parseAnswer } from '../../../runtime/lib/answer-text.ts';

const Colour = z.enum(['Red', 'green']);
const Ship = z.object({ ship: z.boolean() });
const ShipWithNote = Ship.extend({ note: z.string().optional() });
const Review = z.object({ verdict: Colour, tags: z.array(z.string()), score: z.number().nullish() });

test.each([
  [z.string(), ' 42 ', '42'],
  [z.string(), '{"a": 1}', '{"a": 1}'],
  [z.string().nullable(), '42', '42'],
  [Colour, 'red', 'Red'],
  [Colour, '2', 'green'],
  [Colour, '"green"', 'green'],
  [Colour, 'mauve', 'mauve'],
  [z.enum(['a', 'A']), 'A', 'A'],
  [z.enum(['2', '4']), '2', '2'],
  [z.literal([5, 10]), '1', 1],
  [z.boolean(), 'No', false],
  [z.boolean(), 'perhaps', 'perhaps'],
  [z.number(), '0', 0],
  [ShipWithNote, 'no', { ship: false }],
  [ShipWithNote, '{"ship": true, "note": "n"}', { ship: true, note: 'n' }],
  [Ship, 'y', { ship: true }],
  [Ship, '{"ship": false}', { ship: false }],
  [z.object({ note: z.string() }), '7', { note: '7' }],
  [Review, '{"verdict": "Red", "tags": []}', { verdict: 'Red', tags: [] }],
  [z.unknown(), 'null', null],
])('typed text becomes a value of the schema (%#)', (schema, text, expected) => {
  expect(parseAnswer(z.toJSONSchema(schema), text)).toEqual(expected);
});

test.each([
  [z.string(), []],
  [Colour, ['1. Red', '2. green']],
  [z.literal([5, 10]), ['- 5', '- 10']],
  [ShipWithNote, ['Answer yes or no.', 'Or in JSON: {"ship": true | false, "note"?: string}']],
  [Ship, ['Answer yes or no.']],
  [Review, ['Answer in JSON: {"verdict": "Red" | "green", "tags": [string, ...], "score"?: number | null}']],
])('the hint names what can be typed (%#)', (schema, expected) => {
  expect(describeAnswer(z.toJSONSchema(schema))).toEqual(expected);
});
