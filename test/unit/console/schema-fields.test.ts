import { expect, test } from 'vitest';
import { z } from 'zod';
import { createField, readField } from '../../../console/ui/schema-fields.ts';

const Decision = z.object({
  type: z.literal('DECIDE'),
  ship: z.boolean(),
  count: z.int().default(2),
  reviewer: z.string().nullable(),
  labels: z.array(z.enum(['bug', 'docs'])),
  window: z.object({ hours: z.number() }).optional(),
  extra: z.record(z.string(), z.number()).optional(),
});

function createForm() {
  const root = createField(z.toJSONSchema(Decision, { io: 'input' }), 'Answer');
  return {
    fields: Object.fromEntries(root.properties),
    read: () => JSON.parse(JSON.stringify(readField(root))),
  };
}

test('empty controls give defaults, nulls and omitted properties, and a required choice has no default', () => {
  const { fields, read } = createForm();
  expect(read).toThrow('Ship is required.');
  fields.ship.selected = [1];
  expect(read()).toEqual({ type: 'DECIDE', ship: false, count: 2, reviewer: null, labels: [] });
});

test('each control is read as the type of its schema, and a malformed one is named', () => {
  const { fields, read } = createForm();
  fields.ship.selected = [0];
  fields.labels.selected = [1, 0];
  fields.reviewer.text = '007';
  fields.window.properties[0][1].text = '1.5';
  fields.extra.text = '{"a": 1}';
  expect(read()).toMatchObject({
    reviewer: '007',
    labels: ['bug', 'docs'],
    window: { hours: 1.5 },
    extra: { a: 1 },
  });
  fields.extra.text = '{a';
  expect(read).toThrow('Extra is not valid JSON');
  fields.count.text = 'many';
  expect(read).toThrow('Count must be a number.');
});
