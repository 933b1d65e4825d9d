import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { beforeEach, describe, expect, test } from 'vitest';
import { fileTools, runFileTool } from '../../../runtime/os/files/files.ts';
import { replaceText } from '../../../runtime/os/files/text-edit.ts';
import { openDirectory, resolveWorkspacePath, openRealPath } from '../../../runtime/os/files/workspace.ts';
import { countOpenDescriptors, createTempDirectory } from '../processes/fixtures.ts';

let workspace, outside;
const resolvePath = (path) => join(workspace, path);
const writeFixture = (path, content) => fs.writeFileSync(resolvePath(path), content);
const readFixture = (path) => fs.readFileSync(resolvePath(path), 'utf8');

async function callTool(tool, args, signal = new AbortController().signal) {
  const hidden = [resolvePath('data'), resolvePath('troupe.toml')];
  return (await runFileTool({ tool, args: fileTools[tool].input.parse(args), workspace, hidden }, signal))
    .text;
}
const read = (path, options) => callTool('read_file', { path, ...options });
const write = (path, content = 'new') => callTool('write_file', { path, content });
const edit = (path, old_text = 'secret', new_text = 'new', replace_all = false) =>
  callTool('edit_file', { path, old_text, new_text, replace_all });

beforeEach(() => {
  const root = createTempDirectory();
  [workspace, outside] = [join(root, 'work'), join(root, 'work-other')];
  for (const directory of [workspace, outside]) fs.mkdirSync(directory);
  fs.writeFileSync(join(outside, 'file'), 'secret');
});

describe('every file tool', () => {
  test('stays in the workspace, symlinks included', async () => {
    fs.symlinkSync(outside, resolvePath('folder'));
    fs.symlinkSync('../work-other/file', resolvePath('link'));
    fs.symlinkSync('../work-other/absent', resolvePath('dangling'));
    const paths = [
      '../work-other/file',
      join(outside, 'file'),
      'folder/file',
      'folder/a/b',
      'link',
      'dangling',
      'dangling/a',
    ];
    for (const path of paths) {
      for (const tool of [read, write, edit])
        await expect(tool(path)).rejects.toThrow('outside the workspace');
    }
    expect(fs.readdirSync(outside)).toEqual(['file']);
  });

  test('rejects hidden directories and files, whether or not they exist', async () => {
    fs.mkdirSync(resolvePath('data'));
    writeFixture('data/token', 'secret');
    fs.symlinkSync('data', resolvePath('link'));
    for (const path of ['data', 'data/token', 'data/new', 'link/token', 'x/../troupe.toml']) {
      for (const tool of [read, write, edit]) await expect(tool(path)).rejects.toThrow("Troupe's own");
    }
    await expect(write('data-sheet')).resolves.toMatch('Wrote');
  });

  test('rejects a directory that became a symlink after its path was checked', () => {
    const real = resolveWorkspacePath('sub/file', workspace, []);
    fs.symlinkSync(outside, resolvePath('sub'));
    expect(() => openRealPath(real)).toThrow('moved');
    expect(() => openDirectory(resolvePath('sub/new'))).toThrow();
    expect(fs.readdirSync(outside)).toEqual(['file']);
  });

  test('names the cause for a FIFO, a directory or a symlink loop, and leaks no descriptor', async () => {
    execFileSync('mkfifo', [resolvePath('fifo')]);
    fs.symlinkSync('loop', resolvePath('loop'));
    const before = countOpenDescriptors();
    for (const tool of [read, write, edit]) {
      await expect(tool('fifo')).rejects.toThrow('not a regular file');
      await expect(tool('.')).rejects.toThrow('is a directory');
      await expect(tool('loop')).rejects.toThrow('loop of symbolic links');
    }
    await expect(read('absent')).rejects.toThrow('Cannot read absent: no such file or directory.');
    expect(countOpenDescriptors()).toBeLessThanOrEqual(before);
  });
});

describe('read_file', () => {
  test('returns all of a long file, in bounded pages', async () => {
    const text = Array.from({ length: 40_000 }, (_, i) => `línea ${i}\n`).join('');
    writeFixture('long', text);
    let content = '';
    for (let offset = 1; offset;) {
      const page = await read('long', { offset });
      expect(Buffer.byteLength(page)).toBeLessThan(32_768);
      const [body, note] = page.split('[');
      content += body;
      offset = Number(note?.match(/offset (\d+)/)[1]);
    }
    expect(content).toBe(text);
  });

  test('honours offset and limit, with CRLF and a BOM too', async () => {
    writeFixture('file', '\uFEFFa\r\nb\r\nc');
    expect(await read('file')).toBe('a\nb\nc');
    expect(await read('file', { offset: 2, limit: 1 })).toBe('b\n[Lines 2 to 2. Continue with offset 3.]');
    await expect(read('file', { offset: 9 })).rejects.toThrow('it has 3 lines');
  });

  test('truncates an overlong line in a huge file, and can be aborted while it seeks', async () => {
    writeFixture('huge', '€'.repeat(20_000));
    fs.truncateSync(resolvePath('huge'), 2 ** 33);
    expect(await read('huge')).toMatch(/^€+\n\[Line 1 is cut/);
    const controller = new AbortController();
    const seeking = callTool('read_file', { path: 'huge', offset: 2 }, controller.signal);
    controller.abort();
    await expect(seeking).rejects.toThrow('aborted');
    await expect(edit('huge')).rejects.toThrow('up to 16 MB');
  });

  test('reports a file that is not UTF-8, and edit_file rejects it', async () => {
    writeFixture('wide', Buffer.from('secret', 'utf16le'));
    writeFixture('latin', Buffer.from('secret café', 'latin1'));
    await expect(read('wide')).rejects.toThrow('UTF-16');
    expect(await read('latin')).toContain('not UTF-8');
    await expect(edit('latin')).rejects.toThrow('not UTF-8');
  });
});

describe('write_file', () => {
  test('creates directories, follows a symlink inside the workspace, and keeps the mode', async () => {
    await write('a/b/script', 'old');
    fs.chmodSync(resolvePath('a/b/script'), 0o751);
    fs.symlinkSync('a/b/script', resolvePath('link'));
    await write('link');
    expect([readFixture('a/b/script'), fs.statSync(resolvePath('a/b/script')).mode & 0o777]).toEqual([
      'new',
      0o751,
    ]);
  });

  test('leaves the old file and no temporary file when aborted', async () => {
    writeFixture('file', 'old');
    const controller = new AbortController();
    const writing = callTool('write_file', { path: 'file', content: 'new' }, controller.signal);
    controller.abort();
    await expect(writing).rejects.toThrow('aborted');
    expect([readFixture('file'), fs.readdirSync(workspace)]).toEqual(['old', ['file']]);
  });
});

describe('edit_file', () => {
  test('requires a unique match unless replace_all is set, and inserts new_text literally', async () => {
    writeFixture('file', 'x x');
    await expect(edit('file', 'y')).rejects.toThrow('not found');
    await expect(edit('file', 'x')).rejects.toThrow('occurs 2 times');
    await edit('file', 'x', '$&$1', true);
    expect(readFixture('file')).toBe('$&$1 $&$1');
  });

  test('preserves a BOM and mixed line endings', async () => {
    writeFixture('file', '\uFEFFa\r\nb\r\nc\nd\r\n');
    await edit('file', 'a\nb', 'one\ntwo\nthree');
    expect(readFixture('file')).toBe('\uFEFFone\r\ntwo\r\nthree\r\nc\nd\r\n');
  });

  test('applies the same edit to a CRLF file as to its LF equivalent', async () => {
    const text = (minLength) => fc.string({ unit: fc.constantFrom('a', 'é', '\n'), minLength });
    const crlf = (lf) => lf.replaceAll('\n', '\r\n');
    const sameEdit = fc.property(text(0), text(1), text(0), (before, old, replacement) => {
      const file = `${before}${old}\n`;
      expect(replaceText(crlf(file), old, replacement, true).text).toBe(
        crlf(file.replaceAll(old, replacement)),
      );
    });
    await fc.assert(sameEdit, { seed: 1 });
  });

  test('applies parallel edits to one file in order', async () => {
    writeFixture('file', '<0>');
    const edits = Array.from({ length: 30 }, (_, i) => edit('file', `<${i}>`, `<${i + 1}>`));
    expect((await Promise.all([...edits, read('file')])).at(-1)).toBe('<30>');
  });

  test('preserves a concurrent write by another process', async () => {
    writeFixture('file', 'secret');
    const editing = edit('file');
    fs.appendFileSync(resolvePath('file'), ' and more');
    await editing;
    expect(readFixture('file')).toBe('new and more');
  });
});
