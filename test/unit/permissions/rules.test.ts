import { describe, expect, test } from 'vitest';
import { RuleText } from '../../../runtime/config/permission-rules.ts';
import { checkPermission, suggestRules } from '../../../runtime/work/permissions.ts';
import { createFileRequest, createPrincipal, createShellRequest } from './fixtures.ts';

const decide = (request, ...agents) => checkPermission(request, createPrincipal(...agents)).decision;

describe('an allow rule for commands', () => {
  const allow = [
    ...['npm test *', 'git status', 'cd *', 'tail *', 'CI=1 make', 'printf *', "echo 'a *'", 'ls src/*'].map(
      (pattern) => `shell(${pattern})`,
    ),
    'write_file(logs/**)',
  ];

  test.each([
    'npm test',
    'npm  "test" -- --grep "a; b" $FILE *.ts',
    'cd src && npm test 2>&1 | tail -5; git status # rm',
    'npm test "$(git status)" >/dev/null',
    'npm test > logs/out.txt',
    'npm test \\\n  --watch',
    'for file in a b; do tail "$file"; done',
    "tail <<'END'\n$(rm x)\nEND",
    'CI=1 make',
    'echo "a *"',
    'ls src/lib',
  ])('admits %j', (script) => expect(decide(createShellRequest(script), { allow })).toBe('allow'));

  test.each([
    'npm testing',
    'git status --short',
    'git $ACTION',
    './npm test',
    'echo "a b"',
    'ls src/a /etc',
    'ls src/$X',
    'npm test && rm x',
    'npm test $(rm x)',
    'npm test <(rm x)',
    'tail <<END\n$(rm x)\nEND',
    'NODE_OPTIONS=--import=./x.js npm test',
    'PATH=.; npm test',
    'for PATH in .; do npm test; done',
    'npm test ${PATH:=.}',
    'npm test $((x))',
    "printf -v 'a[$(rm x)]' 1",
    'npm() { git status; }; npm test',
    'npm test > out.txt',
    'npm test >& out.txt',
    'npm test > logs/../out.txt',
    'npm test > logs/.bashrc',
    'cd .. && npm test > logs/out.txt',
    'tail < .env',
    '(npm test) > $FILE',
    'npm test "unclosed',
  ])('does not admit %j', (script) => expect(decide(createShellRequest(script), { allow })).toBe('ask'));
});

describe('a deny rule', () => {
  const agent = { approval: 'auto', allow: ['shell'], deny: ['shell(git push *)', 'read_file(secrets/**)'] };

  test.each([
    'git push',
    'true && "git" pu\\sh -f',
    'echo $(git push)',
    'A=1 /usr/bin/git push',
    'sudo -u me timeout 5 git push',
    `bash -c 'eval git push'`,
    'cat ./secrets/a',
    'wc < /repo/secrets/a',
  ])('refuses %j', (script) => expect(decide(createShellRequest(script), agent)).toBe('deny'));

  test.each(['git $ACTION', '$GIT push', 'git {push,}', 'git pu[s]h', 'sh -c "$X"', 'if then'])(
    'asks for %j, which could match',
    (script) => expect(decide(createShellRequest(script), agent)).toBe('ask'),
  );

  test.each(['git status $X', 'echo git push', 'echo $((1 + 2))', '[ -f "$X" ]', 'bash -c "ls"'])(
    'ignores %j',
    (script) => expect(decide(createShellRequest(script), agent)).toBe('allow'),
  );

  test('covers every alias and letter case of a path, and edits too', () => {
    for (const paths of [['secrets/a/.b'], ['SECRETS/a'], ['data/a', 'secrets/a'], ['secrets/a\nb']])
      for (const access of ['read', 'write'])
        expect(decide(createFileRequest(access, ...paths), agent)).toBe('deny');
    expect(decide(createFileRequest('read', 'src/secrets.ts'), agent)).toBe('allow');
  });
});

test('an ask rule wins over an allow rule and over approval = "auto"', () => {
  const agent = {
    approval: 'auto',
    allow: ['shell(git *)'],
    ask: ['shell(git push *)', 'edit_file(*.lock)'],
  };
  expect(decide(createShellRequest('git push'), agent)).toBe('ask');
  expect(decide(createFileRequest('write', 'a/b.lock'), agent)).toBe('ask');
  expect(decide(createFileRequest('read', 'a/b.lock'), agent)).toBe('allow');
  expect(suggestRules(createShellRequest('git push'), createPrincipal(agent))).toEqual([]);
});

test('a sensitive file is allowed only by a rule that names it', () => {
  const agent = { allow: ['write_file(**)', 'read_file', 'read_file(.env*)', 'write_file(.vscode/**)'] };
  expect(decide(createFileRequest('write', '.git/config'), agent)).toBe('ask');
  expect(decide(createFileRequest('read', '.npmrc'), agent)).toBe('ask');
  expect(decide(createFileRequest('read', 'api/.env.local'), agent)).toBe('allow');
  expect(decide(createFileRequest('write', '.vscode/tasks.json'), agent)).toBe('allow');
});

test('a child has no more than its parent', () => {
  const request = createShellRequest('make');
  expect(decide(request, {}, { allow: ['shell'] })).toBe('ask');
  expect(decide(request, { allow: ['shell(make)'] }, { approval: 'auto' })).toBe('allow');
  expect(decide(request, { approval: 'auto', deny: ['shell(make)'] }, { approval: 'auto' })).toBe('deny');
  expect(decide(createShellRequest('make', { isSandboxed: true }), {}, { approval: 'sandbox' })).toBe('ask');
});

test('only an unsandboxed rule lets a command leave the sandbox, and only under approval = "sandbox"', () => {
  const request = createShellRequest('npm ci', { leavesSandbox: true });
  const approval = 'sandbox';
  expect(decide(request, { approval, allow: ['shell', 'shell(npm ci)'] })).toBe('ask');
  expect(decide(request, { approval }, { approval: 'auto' })).toBe('ask');
  expect(decide(request, { approval, allow: ['unsandboxed(npm ci)'] })).toBe('allow');
  expect(decide(request, { approval: 'auto', sandbox: true }, { approval, allow: ['unsandboxed'] })).toBe(
    'deny',
  );
});

test.each([
  [createShellRequest('cd a && npm test -- b | tail'), ['shell(cd a)', 'shell(npm test *)']],
  [createShellRequest('npm run build:all --x > out'), ['shell(npm run build:all *)', 'write_file(./out)']],
  [createShellRequest(`rm "it's *"`), [`shell(rm 'it'"'"'s *')`]],
  [createShellRequest('rm $X'), []],
  [createFileRequest('read', 'a[1]/.env'), ['read_file(a\\[1\\]/.env)']],
  [{ tool: 'github__merge', subject: '{}' }, ['github__merge']],
])('the suggested rules for %j are %j', (request, expected) =>
  expect(suggestRules(request, createPrincipal({ allow: ['shell(tail *)'] }))).toEqual(expected),
);

test.each([
  ['shell(npm test', 'must be TOOL or TOOL(PATTERN)'],
  ['shell()', 'must be TOOL or TOOL(PATTERN)'],
  ['shell(a && b)', 'write a rule for each'],
  ['shell(git push:*)', 'end it with " *"'],
  ['shell(echo "a)', 'unclosed quote'],
  ['read_file(/etc/**)', 'relative to the workspace'],
  ['Bash(ls)', 'gives a pattern to "Bash"'],
])('the rule %j is refused', (rule, message) =>
  expect(RuleText.safeParse(rule).error.issues[0].message).toContain(message),
);
