import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { runFileTool } from '../../../runtime/os/files/files.ts';
import { createSearchScope } from '../../../runtime/os/files/search.ts';
import { checkPermission, createReadFilter } from '../../../runtime/work/permissions.ts';
import { createTempDirectory } from '../../support/daemon.ts';
import { createFileRequest, createPrincipal } from '../../unit/permissions/fixtures.ts';

let workspace;
beforeEach(() => void (workspace = createTempDirectory()));

function writeFiles(files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(workspace, path)), { recursive: true });
    writeFileSync(join(workspace, path), content);
  }
}

async function callTool(tool, args, principal = createPrincipal({})) {
  const request = {
    tool,
    args,
    workspace,
    hidden: [join(workspace, 'data')],
    readFilter: createReadFilter(principal),
    isSandboxed: true,
  };
  return (await runFileTool(request, new AbortController().signal)).text;
}
const list = (args = {}, principal) => callTool('list_files', args, principal);
const search = (pattern, args, principal) => callTool('search_files', { pattern, ...args }, principal);

test.each(['a repository', 'a plain directory'])(
  'ignore files are honoured in %s, even with a glob',
  async (kind) => {
    if (kind === 'a repository') execFileSync('git', ['init', '-q', workspace]);
    writeFiles({
      '.gitignore': 'dist/\n*.gen.ts\n',
      '.github/ci.yml': 'needle',
      'dist/a.ts': 'needle',
      'src/a.gen.ts': 'needle',
      'src/lib/b.ts': '\ufeffone\r\nNeedle\r\nneedle\r\n',
      'src/a.ts': 'needle',
      'src/binary': 'needle\0',
    });
    expect(await list({ pattern: '**/*' })).toBe(
      '.github/ci.yml\n.gitignore\nsrc/a.ts\nsrc/binary\nsrc/lib/b.ts',
    );
    expect(await list({ pattern: '*.ts' })).toBe('src/a.ts\nsrc/lib/b.ts');
    expect(await list({ pattern: 'lib/*.{js,ts}', path: 'src' })).toBe('src/lib/b.ts');
    expect(await list({ path: 'dist' })).toBe('dist/a.ts');
    expect(await search('needle$')).toBe('.github/ci.yml:1:needle\nsrc/a.ts:1:needle\nsrc/lib/b.ts:3:needle');
    expect(await search('needle', { glob: '!*.ts' })).toBe('.github/ci.yml:1:needle');
    expect(await search('ONE', { path: 'src/lib/b.ts', ignore_case: true, context: 1 })).toBe(
      'src/lib/b.ts:1:one\nsrc/lib/b.ts:2-Needle',
    );
    expect(await search('--version')).toBe('[No matches.]');
  },
);

test('bad input gets an error that names the cause', async () => {
  execFileSync('mkfifo', [join(workspace, 'fifo')]);
  await expect(search('a(')).rejects.toThrow(/pattern is invalid.*unclosed group/s);
  await expect(search('a\nb')).rejects.toThrow('pattern is invalid');
  await expect(search('a', { path: '..' })).rejects.toThrow('outside the workspace');
  await expect(search('a', { path: 'fifo' })).rejects.toThrow('not a directory or a regular file');
  await expect(list({ path: 'absent' })).rejects.toThrow('Cannot list absent: no such file');
});

test('the results are exactly the files that read_file returns with no approval', async () => {
  const paths = [
    'a.ts',
    '.env',
    'api/.env.local',
    '.env.example',
    'key.pem',
    'Secrets/a',
    'b/notes.md',
    '.npmrc',
  ];
  writeFiles(Object.fromEntries(paths.map((path) => [path, 'needle'])));
  const principals = [
    [{}],
    [{ approval: 'auto' }],
    [{ approval: 'auto', deny: ['read_file(secrets/**)'], ask: ['read_file(*.md)'] }],
    [{ allow: ['read_file(.env*)', 'read_file(**)'] }, { allow: ['read_file(.env)', 'read_file(*.pem)'] }],
    [{ deny: ['read_file'] }],
    [{ ask: ['read_*'] }],
  ].map((agents) => createPrincipal(...agents));
  for (const principal of principals) {
    const isReadable = (path) =>
      checkPermission(createFileRequest('read', path), principal).decision === 'allow';
    const expected = paths.filter(isReadable).sort();
    expect(await list({}, principal)).toBe(expected.join('\n') || '[No files.]');
    const matches = expected.map((path) => `${path}:1:needle`).join('\n');
    expect(await search('needle', {}, principal)).toBe(matches || '[No matches.]');
  }
});

test("neither a path, a symlink, a file name nor a limit reveals a protected file or Troupe's own", async () => {
  const outside = createTempDirectory();
  writeFileSync(join(outside, 'file'), 'needle');
  writeFiles({
    'config/production': 'needle\n'.repeat(20_000),
    'data/token': 'needle',
    '.git/config': 'needle',
    '.ssh/a\n./b': 'needle',
  });
  symlinkSync('config/production', join(workspace, '.env'));
  symlinkSync(outside, join(workspace, 'link'));
  for (const path of ['.', '.env', 'config', '.git', '.git/config', '.ssh'])
    expect(await search('needle', { path })).toBe('[No matches.]');
  expect(await list()).toBe('[No files.]');
});

test('a result that is not in the file at its real path is dropped for a sandboxed agent', () => {
  const outside = createTempDirectory();
  writeFileSync(join(outside, 'file'), 'secret');
  writeFiles({ 'restored/file': 'public' });
  symlinkSync(outside, join(workspace, 'replaced'));
  const { isConfirmed } = createSearchScope({ workspace, hidden: [], isSandboxed: true }, workspace);
  expect(isConfirmed('restored/file', 0, 'public')).toBe(true);
  expect(isConfirmed('restored/file', 0, 'secret')).toBe(false);
  expect(isConfirmed('replaced/file', 0, 'secret')).toBe(false);
  expect(isConfirmed('replaced/file')).toBe(false);
});

test('long results come in stable pages', async () => {
  const names = Array.from({ length: 600 }, (_, index) => `f${1000 + index}`);
  writeFiles(Object.fromEntries(names.map((name) => [name, 'needle'])));
  expect(await list()).toMatch(/^f1000\n.*\nf1499\n\[More results follow.* offset 501\.]$/s);
  expect(await list({ offset: 501 })).toBe(names.slice(500).join('\n'));
  expect(await search('needle', { offset: 201 })).toMatch(/^f1200:1:needle\n.* offset 401\.]$/s);
  writeFiles({ big: 'hay\n'.repeat(50_000), minified: `${'x'.repeat(100_000)} pin` });
  expect(await search('hay')).toContain('The search stopped at 10000 lines');
  expect(await search('pin')).toBe('minified:1:[Omitted long matching line]');
});

test('a failed edit quotes the closest passage, and says how it differs', async () => {
  writeFiles({ 'a.js': 'const a = 1;\nfunction add(x, y) {\n\treturn x + y;\n}\nconst b = 1;\n' });
  const edit = (old_text, new_text = '') => callTool('edit_file', { path: 'a.js', old_text, new_text });
  await expect(edit('function add(x, y) {\n  return x + y;\n}')).rejects.toThrow(
    'starts at line 2, and differs only in whitespace:\nfunction add(x, y) {\n\treturn x + y;\n}\n',
  );
  await expect(edit('function add(x, y) {\n\treturn x * y;')).rejects.toThrow('first differs at line 3');
  await expect(edit('return x - y;', 'return x + y;')).rejects.toThrow('new_text is already at line 3');
  await expect(edit(' = 1;')).rejects.toThrow('occurs 2 times, at lines 1, 5.');
  await expect(edit('something unrelated')).rejects.toThrow('not found. Read the file');
});
