import * as fc from 'fast-check';
import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { merge } from '../../../console/pages/config/merge.ts';
import { setPrompt } from '../../../runtime/extensions/config-editor/set-prompt.ts';

/** Pairs of an input file and the expected file after its prompt is set to `New`. */
const FORMS = [
  [
    '[agents.main] # a\nprompt   = "Old" # b\nmodel = "m"\n',
    '[agents.main] # a\nprompt   = "New" # b\nmodel = "m"\n',
  ],
  ["[agents.main]\n'prompt' = 'Old'\n", "[agents.main]\n'prompt' = 'New'\n"],
  ['[agents.main]\nprompt = """\n[agents.x]\nprompt = "a\\"""""\n', '[agents.main]\nprompt = "New"\n'],
  ["[ agents . \"main\" ]\nprompt = '''a # b'''", '[ agents . "main" ]\nprompt = \'New\''],
  [
    '[agents.main]\n  model = "m" # why\n\n# next\n[agents.main.labels]\nprompt = "x"\n',
    '[agents.main]\n  model = "m" # why\n  prompt = "New"\n\n# next\n[agents.main.labels]\nprompt = "x"\n',
  ],
  ['[agents.main]\ntools = [\n "a", # b\n]', '[agents.main]\ntools = [\n "a", # b\n]\nprompt = "New"'],
  [
    'agents.main.model = "m"\nagents.b.prompt = "😀"\n',
    'agents.main.model = "m"\nagents.main.prompt = "New"\nagents.b.prompt = "😀"\n',
  ],
  [
    '[agents]\nb = { prompt = "😀" }\nmain = { model = "m" }\n',
    '[agents]\nb = { prompt = "😀" }\nmain = { model = "m", prompt = "New" }\n',
  ],
  [
    'agents = { main.model = "m", b.model = "n" }',
    'agents = { main.model = "m", main.prompt = "New", b.model = "n" }',
  ],
  ['agents = { main = {\n prompt = "Old", # c\n} }', 'agents = { main = {\n prompt = "New", # c\n} }'],
];

test.each(FORMS)('only the prompt changes in %j', (before, after) => {
  expect(setPrompt(before, 'main', 'New')).toBe(after);
});

test('any prompt round-trips in every TOML form', async () => {
  const specialCharacter = fc.constantFrom(
    '"',
    "'",
    '\\',
    '\n',
    '\r',
    '\t',
    '\0',
    '\x7f',
    '\x85',
    '#',
    ' ',
    'a',
    '$&',
    '😀',
  );
  await fc.assert(
    fc.property(fc.constantFrom(...FORMS), fc.string({ unit: specialCharacter }), ([text], prompt) => {
      expect(parse(setPrompt(text, 'main', prompt)).agents.main.prompt).toBe(prompt);
    }),
    { seed: 7, numRuns: 2000 },
  );
});

test('a multi-line prompt is written as a multi-line string', () => {
  expect(setPrompt('[agents.main]\nprompt = "Old"\n', 'main', 'Say "hi" first.\nThen stop.')).toBe(
    '[agents.main]\nprompt = """\nSay "hi" first.\nThen stop."""\n',
  );
});

test('an agent that is not in the file is rejected, and the error names the table to add', () => {
  expect(() => setPrompt('# nothing\n', 'main', 'New')).toThrow('Add [agents.main]');
});

test('two edits of a file are merged by line, and the local edit wins a conflict', async () => {
  const base = 'a = 1\n\n[limits]\nmax_steps = 20\n\n[retention]\nz = 1';
  const local = base.replace('20', '30');
  expect(merge(base, local, `# top\n${base}\ny = 2\n`)).toEqual({
    text: `# top\n${local}\ny = 2\n`,
    conflictCount: 0,
  });
  expect(merge(base, local, base.replace('20', '25').replace('z = 1', 'z = 9'))).toEqual({
    text: local.replace('z = 1', 'z = 9'),
    conflictCount: 1,
  });
  const file = fc.array(fc.constantFrom('a', 'b', 'c = 1', '')).map((lines) => lines.join('\n'));
  await fc.assert(
    fc.property(file, file, (base, edited) => {
      expect([merge(base, edited, base).text, merge(base, base, edited).text]).toEqual([edited, edited]);
    }),
    { seed: 7, numRuns: 1000 },
  );
});
