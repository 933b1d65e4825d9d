import { basename, join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { sortTopologically } from '../../../runtime/extensions/plans/input/graph.ts';
import { parsePrompt } from '../../../runtime/extensions/plans/input/prompt.ts';
import { readPlan } from '../../../runtime/extensions/plans/input/read-plan.ts';
import { scopesOverlap, tasksOverlap } from '../../../runtime/extensions/plans/input/scope.ts';
import { createStatus, readProgress } from '../../../runtime/extensions/plans/input/status.ts';
import { summarizePlan } from '../../../runtime/extensions/plans/input/summary.ts';
import { createDirectory } from '../../integration/plans/fixtures.ts';

async function read(files) {
  const root = createDirectory(files);
  const result = await readPlan(root);
  const { tasks, problems } = summarizePlan(result);
  return {
    root,
    plan: result.plan,
    tasks,
    problems: problems.map((text) => text.replaceAll(`${root}/`, '')),
  };
}

const parse = (text, folder = 'OPS-9-rotate-keys') =>
  parsePrompt(text, 'PROMPT.md', { folder, status: null }).task;

const PROMPT = `# Task: AUTH-014 - Add sign-in

**Size:** M
---
## Review Level: 2 (Plan + Code)

## Dependencies

- **Task:** AUTH-001 (see also AUTH-099)

## File Scope

- \`src/auth/**\` — leave \`Session\` alone

## Execution Target

Repo: API

### Step 0: Prepare
- [x] Read the design

\`\`\`
### Step 7: An example
- [ ] not work
\`\`\`

### Step 1: Build
#### Segment: web
- [ ] Add the form
#### Segment: api
- [ ] Add the route

## Segment DAG

Repos:
- web
- api

Edges:
- api -> web
`;

test('a plan.toml gives packets their repositories, and the plan is plain JSON', async () => {
  const { root, plan, problems } = await read({
    'plan.toml':
      'packets = "api/tasks"\nverify = "make"\n[repos]\napi = "api"\nweb = "web"\n[[tasks]]\nid = "ship"\ncommand = "make ship"\nrepo = "WEB"\nfiles = ["src"]\ndepends_on = ["auth-014"]',
    'web/index.html': '',
    'api/tasks/AUTH-014/PROMPT.md': PROMPT,
    'api/tasks/AUTH-001/prompt.md': '## Dependencies\n- GONE-1',
    'api/tasks/AUTH-001/.DONE': '',
  });
  expect(problems).toEqual([]);
  expect(JSON.parse(JSON.stringify(plan))).toEqual(plan);
  expect(plan).toMatchObject({
    lanes: 3,
    verify: 'make',
    repo: 'api',
    repos: { web: join(root, 'web') },
  });
  expect(plan.tasks).toMatchObject([
    { id: 'AUTH-001', done: true },
    {
      id: 'AUTH-014',
      title: 'Add sign-in',
      size: 'M',
      review: 2,
      dependsOn: ['AUTH-001'],
      files: ['src/auth/**'],
      repo: 'api',
      segments: [
        { repo: 'api', after: [] },
        { repo: 'web', after: ['api'] },
      ],
      steps: [
        { number: 0, checkboxes: [{ checked: true }] },
        { name: 'Build', checkboxes: [{ segment: 'web' }, { segment: 'api' }] },
      ],
    },
    { id: 'ship', work: { kind: 'shell', command: 'make ship' }, repo: 'web', dependsOn: ['AUTH-014'] },
  ]);
  expect(tasksOverlap(plan.tasks[1], plan.tasks[2])).toBe(true);
  expect(tasksOverlap({ ...plan.tasks[0], files: ['src'] }, plan.tasks[2])).toBe(false);
});

test.each([
  ['# Task: AUTH-014 — Sign-in', 'AUTH-014', 'Sign-in'],
  ['# AUTH-014: Sign-in', 'AUTH-014', 'Sign-in'],
  ['---\nid: 007\nname: Spy\n---\nText', '007', 'Spy'],
  ['---\nid: setup\n---\n# setup: Install', 'setup', 'Install'],
  ['# Rotate the keys', 'OPS-9', 'Rotate the keys'],
  ['Just do it', 'OPS-9', 'rotate-keys'],
])('%j has the id %s and the title %s', (text, id, title) => {
  expect(parse(text)).toMatchObject({ id, title });
});

test.each([
  ['**Requires:** A-1, A-2 and A-3', ['A-1', 'A-2', 'A-3']],
  ['- A-1 (after B-7)\n- billing/A-2 — like B-8\n- setup (why: tools)', ['A-1', 'A-2', 'setup']],
  ['- [A-1](../A-1/PROMPT.md) must be merged\n- `A-2`: the schema', ['A-1', 'A-2']],
  ['**None** — but see A-1\n\n- A-2 (follows this)', []],
  ['_None._', []],
  ['- **External:** a database\n\nA-1 is related.\n<!--\n- A-2\n-->', []],
])('the dependencies of %j are %j', (text, ids) => {
  expect(parse(`## Dependencies\n\n${text}\n\n## Notes\n- Z-1`).dependsOn).toEqual(ids);
});

test('a packet parses the same with any line ending, BOM, bullet or checkmark', async () => {
  const expected = { ...parse(PROMPT), work: null };
  const formats = fc.tuple(
    fc.constantFrom('\n', '\r\n', ' \n', '\n\n'),
    fc.constantFrom('', '\uFEFF'),
    fc.constantFrom('- ', '* ', '+ ', '1. ', '  - ', '• '),
    fc.constantFrom('[x]', '[X]'),
  );
  await fc.assert(
    fc.property(formats, ([newline, bom, bullet, checkmark]) => {
      const text = bom + PROMPT.replace(/^- /gm, bullet).replace('[x]', checkmark).replaceAll('\n', newline);
      expect({ ...parse(text), work: null }).toEqual(expected);
    }),
    { seed: 5 },
  );
});

test("a directory's plan.toml is found in any letter case", async () => {
  const { root, plan } = await read({
    'Plan.TOML': 'packets = "."\nverify = "make"',
    'A-1/PROMPT.md': '# A-1: First',
  });
  expect(plan).toMatchObject({ name: basename(root), verify: 'make', tasks: [{ id: 'A-1' }] });
});

test('each problem names its file and its ids', async () => {
  const task = (id, rest = '') => `[[tasks]]\nid = "${id}"\ncommand = "true"\n${rest}\n`;
  const { problems } = await read({
    'plan.toml':
      task('a', 'depends_on = ["B"]') +
      task('b', 'depends_on = ["a", "c"]') +
      task('../x', 'repo = "api"') +
      task('d') +
      task('D'),
  });
  expect(problems).toEqual([
    'plan.toml:5: b depends on c, which is not in the plan.',
    expect.stringContaining('plan.toml:9: The id "../x" is not a valid directory'),
    expect.stringContaining('plan.toml:9: ../x names an unknown repository, api.'),
    'plan.toml:17: The id D is already used by plan.toml:13.',
    'plan.toml:1: The dependencies form a cycle: a -> b -> a.',
  ]);
});

test.each([
  [{ 'plan.toml': 'lanes = ' }, 'plan.toml:1: This is not valid TOML'],
  [{ 'plan.toml': '[[tasks]]\nid = "a"' }, 'plan.toml:1: tasks[1] must have either a prompt or a command'],
  [{ 'plan.toml': '\nlane = 2' }, 'plan.toml:2: lane is not a known key'],
  [
    { 'plan.toml': '[[tasks]]\nid = "a"\ncommand = "true"\nreview = 2' },
    'a command, which is never reviewed',
  ],
  [{ 'plan.toml': '' }, 'The plan has no tasks'],
  [{ 'notes.txt': '' }, 'There are no task packets here'],
  [{ 'a/PROMPT.md': '---\nid: [\n---\n' }, 'a/PROMPT.md: The front matter is not valid YAML'],
  [{ 'a/PROMPT.md': '## Review Level: high' }, 'It must be 0, 1, 2 or 3'],
  [{ 'a/PROMPT.md': Buffer.from([0xff, 0xfe, 0x23, 0]) }, 'not valid for encoding utf-8'],
])('bad input %# is refused with its cause', async (files, cause) => {
  expect((await read(files)).problems).toEqual([expect.stringContaining(cause)]);
});

test('sortTopologically returns a valid order or a real cycle', async () => {
  const graphs = fc.array(fc.array(fc.nat(7).map(String), { maxLength: 2 }), { maxLength: 8 });
  await fc.assert(
    fc.property(graphs, (lists) => {
      const graph = new Map(lists.map((list, index) => [String(index), list]));
      const { order, cycles } = sortTopologically(graph);
      expect(cycles.length === 0).toBe(order.length === graph.size);
      for (const [at, node] of order.entries())
        for (const dependency of graph.get(node)) expect(order.indexOf(dependency)).toBeLessThan(at);
      for (const cycle of cycles)
        cycle.slice(1).forEach((node, position) => expect(graph.get(cycle[position])).toContain(node));
    }),
    { seed: 5 },
  );
});

test.each([
  ['src', './src/a/b.ts', true],
  ['src/', 'src2/a.ts', false],
  ['src/*.ts', 'src/a.ts', true],
  ['src/*.ts', 'src/*.css', false],
  ['src/a*', 'src/*.ts', true],
  ['**/*.md', 'docs', true],
  ['**/*.md', 'src/a.ts', false],
  ['{src/a,lib}/x.ts', 'lib/x.ts', true],
  ['app/[id]/page.tsx', 'app/[id]', true],
])('whether %s and %s overlap is %s', (a, b, overlap) => {
  expect([scopesOverlap([a], [b]), scopesOverlap([b], [a])]).toEqual([overlap, overlap]);
});

test('a STATUS.md made from a task shows its progress', () => {
  const status = createStatus(parse(PROMPT));
  expect(readProgress(status)).toEqual({
    currentStep: 'Step 1: Build',
    checked: 1,
    total: 3,
    steps: parse(PROMPT).steps,
  });
  const ticked = status.replace('[ ] Add the route', '[X] Add the route');
  expect(readProgress(ticked)).toMatchObject({ currentStep: 'Step 1: Build', checked: 2, total: 3 });
  expect(readProgress(createStatus(parse('No steps')))).toMatchObject({ checked: 0, total: 1 });
});

test('a checkbox that was pasted with terminal colour codes still counts', () => {
  expect(readProgress('### Step 1: One\n\x1b[31m- [ ] a\x1b[0m\n- [x] b\n')).toMatchObject({
    checked: 1,
    total: 2,
  });
});
