import { PassThrough } from 'node:stream';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { OutputBuffer } from '../../../runtime/os/processes/output.ts';
import { runCommand } from '../../integration/processes/fixtures.ts';

/** The output for `text`, delivered in chunks of `chunkSize` bytes. */
function render(text, chunkSize = Infinity) {
  const stream = new PassThrough();
  const output = new OutputBuffer([stream]);
  const bytes = Buffer.from(text);
  for (let start = 0; start < bytes.length; start += chunkSize)
    stream.emit('data', bytes.subarray(start, start + chunkSize));
  return output.text();
}

test.each([
  ['colours', '\x1b[1;31mred\x1b(B\x1b[m plain\n', 'red plain\n'],
  ['a title and a hyperlink', '\x1b]0;title\x07\x1b]8;;file:///a\x1b\\link\x1b]8;;\x1b\\\n', 'link\n'],
  ['a redrawn line', 'a\n 10%\r 50%\r100% ✓\nb', 'a\n100% ✓\nb'],
  ['a last frame that ends in a carriage return', ' 10%\r100%\r', '100%'],
  ['CRLF', 'a\r\n\r\nb\r\r\n', 'a\n\nb\n'],
  ['a spinner that is erased', '\x1b[?25l⠋ wait\x1b[2K\x1b[1G⠙ wait\x1b[1G\x1b[0Kdone\n', 'done\n'],
  ['backspaces', 'wait ◐\b◓\b◑\bok\n', 'wait ok\n'],
  ['a block that is redrawn', 'top\na 1\nb 1\n\x1b[2Aa 2\nb 2\n\x1b[2F\x1b[Ja 3\n', 'top\na 3\n'],
  ['one row of a block that is redrawn', 'a 1\nb 1\n\x1b[2A\x1b[2K\ra 2\r\x1b[2Bend\n', 'a 2\nb 1\nend\n'],
  ['a cleared screen, whose text is kept', 'error\n\x1b[2J\x1b[H\x1bcagain\n', 'error\nagain\n'],
  ['a control string that never ends', '\x1b]oops\nnext\n', 'oops\nnext\n'],
])('output is plain text after %s, however it is chunked', (_, printed, expected) => {
  for (const chunkSize of [Infinity, 1, 2, 3]) expect(render(printed, chunkSize)).toBe(expected);
});

test('text without control characters is unchanged', async () => {
  const line = fc.oneof(
    fc.constantFrom('', 'a', 'é\t😀'),
    fc.nat(40).map((length) => 'x'.repeat(length)),
  );
  const lines = fc.array(line, { maxLength: 700, size: 'max' });
  await fc.assert(
    fc.property(lines, fc.nat(700), fc.integer({ min: 1, max: 9000 }), (lines, index, chunkSize) => {
      const text = lines.toSpliced(index, 0, 'long'.repeat(600)).join('\n');
      expect(render(text, chunkSize)).toBe(text);
    }),
  );
});

test('a redraw is collapsed after any number of earlier lines', () => {
  for (const lineCount of [98, 197, 198, 199, 200, 299, 1000]) {
    const earlier = 'line\n'.repeat(lineCount);
    expect(render(`${earlier}a 1\nb 1\n\x1b[2Aa 2\nb 2\n`)).toBe(`${earlier}a 2\nb 2\n`);
  }
});

test('a warning between two progress bars survives truncation', async () => {
  const bar = (name) =>
    `for i in $(seq 900); do printf '\\r\\033[K\\033[32m${name} ${'█'.repeat(40)}\\033[0m %d/900' $i; done; echo`;
  const { output } = await runCommand(`${bar('fetch')}; echo 'warning: deprecated' >&2; ${bar('build')}`);
  expect(output.replaceAll('█', '')).toBe('fetch  900/900\nwarning: deprecated\nbuild  900/900\n');
});

test.each([
  ['one line', 'x'],
  ['one escape sequence', '1;'],
])('output stays bounded for %s of unlimited length', (_, unit) => {
  const text = render(`\x1b[${unit.repeat(2_000_000)}\nlast`, 65_536);
  expect(text).toMatch(/bytes left out\].*\nlast$/s);
  expect(text.length).toBeLessThan(33_000);
});
