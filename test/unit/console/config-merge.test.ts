import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { merge } from '../../../console/pages/config/merge.ts';

/** A TOML file with one table per value, so edits of two values are never adjacent. */
const toToml = (values) => values.map((value, index) => `[s${index}]\nk${index} = ${value}`).join('\n');

test('a merge keeps the edits of both sides, and counts only the conflicting ones', async () => {
  const value = fc.constantFrom(0, 0, 1, 2);
  const property = fc.property(fc.array(fc.tuple(value, value)), (pairs) => {
    const [base, mine, theirs] = [() => 0, ([own]) => own, ([, other]) => other].map((side) =>
      toToml(pairs.map(side)),
    );
    expect(merge(base, mine, theirs)).toEqual({
      text: toToml(pairs.map(([own, other]) => own || other)),
      conflictCount: pairs.filter(([own, other]) => own && other && own !== other).length,
    });
  });
  await fc.assert(property, { seed: 7, numRuns: 100 });
});
