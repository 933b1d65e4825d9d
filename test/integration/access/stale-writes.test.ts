import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { useNats } from '../../support/nats.ts';
import { editFileCall, PROVIDER_KEY, readFileCall, startToolDriver, writeFileCall } from './tool-driver.ts';

const UNREAD = expect.stringMatching(/you have not read it\. Read it first/);
const CHANGED = expect.stringMatching(/changed since you read it\. Read it first/);
const WROTE = expect.stringContaining('Wrote');
const REPLACED = expect.stringContaining('Replaced');

describe.each(['task', 'process', 'remote'])('in %s mode', (mode) => {
  const { startFleet } = mode === 'remote' ? useNats() : {};

  test('of two conversations that read a file and then write it, one is refused until it reads again', async () => {
    const { workspace, openSession } = await startToolDriver({ main: {} }, { mode, startFleet });
    writeFileSync(join(workspace, 'list'), 'old');
    const turns = [await openSession(), await openSession()];
    expect(await turns[0]([writeFileCall('list'), readFileCall('list')])).toEqual([UNREAD, 'old']);
    await turns[1]([readFileCall('list')]);

    const results = await Promise.all(
      turns.map((turn, index) => turn([writeFileCall('list', `by ${index}`)])),
    );
    expect(results.flat().sort()).toEqual([CHANGED, WROTE]);
    const winner = results.findIndex(([text]) => text.startsWith('Wrote'));
    expect(
      await turns[1 - winner]([
        readFileCall('./list'),
        writeFileCall('list', 'merged'),
        writeFileCall('list', 'again'),
      ]),
    ).toEqual([`by ${winner}`, WROTE, WROTE]);
  });

  test('a write does not overwrite a secret with the redaction marker', async () => {
    const { workspace, runJob } = await startToolDriver({ main: {} }, { mode, startFleet });
    writeFileSync(join(workspace, 'app.ini'), `key=${PROVIDER_KEY} port=1`);
    expect(
      await runJob([
        readFileCall('app.ini'),
        writeFileCall('app.ini', 'key=[redacted] port=2'),
        editFileCall('app.ini', 'port=1', 'port=2'),
      ]),
    ).toEqual(['key=[redacted] port=1', expect.stringContaining('Use edit_file'), REPLACED]);
    expect(readFileSync(join(workspace, 'app.ini'), 'utf8')).toBe(`key=${PROVIDER_KEY} port=2`);
  });
});

test.each([
  ['a small', 1],
  ['a 3 MB', 300_000],
])("a session's recorded read of %s file survives a crash", async (_, lineCount) => {
  const { daemon, workspace, openSession } = await startToolDriver({ main: {} });
  for (const name of ['same', 'changed'])
    writeFileSync(join(workspace, name), 'some text\n'.repeat(lineCount));
  const turn = await openSession();
  await turn(['same', 'changed'].map((path) => ({ name: 'read_file', args: { path, limit: 1 } })));
  await daemon.crashAndRestart();
  appendFileSync(join(workspace, 'changed'), 'more');
  expect(await turn([writeFileCall('same'), writeFileCall('changed')])).toEqual([WROTE, CHANGED]);
});

test('an edit needs no prior read, and does not count as one', async () => {
  const { workspace, runJob } = await startToolDriver({ main: {} });
  writeFileSync(join(workspace, 'file'), 'a b');
  expect(
    await runJob([
      editFileCall('file', 'a', 'x'),
      writeFileCall('file'),
      readFileCall('file'),
      editFileCall('file', 'b', 'y'),
      writeFileCall('file'),
    ]),
  ).toEqual([REPLACED, UNREAD, 'x b', REPLACED, WROTE]);
});

test('a read of one page does not hide a change on another', async () => {
  const { workspace, openSession } = await startToolDriver({ main: {} });
  writeFileSync(join(workspace, 'file'), 'a\nb\nc\n');
  const turn = await openSession();
  await turn([readFileCall('file')]);
  writeFileSync(join(workspace, 'file'), 'changed\nb\nc\n');
  const readLastLine = { name: 'read_file', args: { path: 'file', offset: 3 } };
  expect(
    await turn([readLastLine, writeFileCall('file'), readFileCall('file'), writeFileCall('file')]),
  ).toEqual(['c\n', CHANGED, 'changed\nb\nc\n', WROTE]);
});

test("a git config is read without its remote's token", async () => {
  const { workspace, runJob } = await startToolDriver({ main: {} });
  writeFileSync(join(workspace, '.gitconfig'), 'url = https://me:ghp_0123456789@git.example/repo');
  expect(await runJob([readFileCall('.gitconfig')])).toEqual(['url = https://[redacted]@git.example/repo']);
});
