import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createToolStep, waitUntil } from '../../support/daemon.ts';
import {
  createRepository,
  createShellStep,
  createWriteStep,
  listChanges,
  readText,
  readTree,
  runShell,
  startCheckpointDaemon,
  waitForFile,
} from './fixtures.ts';

const INITIAL_FILES = String.raw`
  printf '* text=auto eol=lf filter=spy ident\n' > .gitattributes
  printf 'one\r\ntwo\r\n$Id$' > crlf.txt; head -c 5000 /dev/urandom > binary; ln -s crlf.txt link
  echo private > private; chmod 600 private; echo run > run.sh; chmod 750 run.sh
  mkdir -p old/deep becomes-file becomes-link; chmod 700 old; echo x > old/deep/x
  echo y > becomes-file/y; echo z > becomes-link/z; echo file > becomes-directory
  echo odd > $'odd "name"\n*é'; echo moved > moved; echo '*.log' > .gitignore
  echo tracked > tracked.log; git add -f tracked.log`;
const CHANGES = String.raw`
  echo three >> crlf.txt; rm binary; ln -sfn run.sh link; chmod 644 private; chmod -x run.sh; rm -r old odd*
  rm -r becomes-*; echo file > becomes-file; ln -s nested becomes-link
  mkdir becomes-directory; echo inner > becomes-directory/inner
  mkdir -p new/deep; echo new > new/deep/file; mv moved renamed; echo more >> renamed
  echo changed | tee tracked.log untracked nested/inner.txt`;

function createMixedRepository() {
  const workspace = createRepository(INITIAL_FILES);
  runShell(
    workspace,
    `echo uncommitted > untracked; git init -q nested; echo inner > nested/inner.txt
     for repo in . nested; do
       for key in filter.spy.clean filter.spy.smudge core.fsmonitor; do git -C $repo config $key 'touch SPIED'; done
     done`,
  );
  return workspace;
}

test.for(['task', 'process'])(
  'undo restores bytes, modes, links and directories exactly in %s mode',
  async (mode) => {
    const { run, getDiff, undo } = await startCheckpointDaemon({
      editor: [createShellStep(CHANGES), createWriteStep('logs/ignored.log', 'ignored')],
    });
    const workspace = createMixedRepository();
    // It includes `.git`, and would include the file that a filter or monitor creates.
    const original = readTree(workspace);
    const id = await run(workspace, 'Go', { agent: 'editor', mode });

    const diff = await getDiff(id);
    expect(listChanges(diff)).toEqual([
      'deleted becomes-directory',
      'added becomes-directory/inner',
      'added becomes-file',
      'deleted becomes-file/y',
      'added becomes-link',
      'deleted becomes-link/z',
      'deleted binary',
      'modified crlf.txt',
      'modified link',
      'added logs/ignored.log',
      'deleted moved',
      'modified nested/inner.txt',
      'added new/deep/file',
      'deleted odd "name"\n*é',
      'deleted old/deep/x',
      'modified private',
      'added renamed',
      'modified run.sh',
      'modified tracked.log',
      'modified untracked',
    ]);
    expect(diff.files).toContainEqual(expect.objectContaining({ old_mode: '100600', new_mode: '100644' }));
    expect((await undo(id)).body).toMatchObject({ restored: { length: 20 }, skipped: [], warnings: [] });
    expect(readTree(workspace)).toEqual(original);
    expect(await getDiff(id)).toMatchObject({ files: [], steps: [{ state: 'undone' }, { state: 'undone' }] });
    expect((await undo(id)).body.restored).toEqual([]);
  },
);

test('undo restores what a command changed before a crash, but not what a person changed after it', async () => {
  const { daemon, start, run, getDiff, undo } = await startCheckpointDaemon();
  const [workspace, edited] = [createMixedRepository(), createRepository()];
  const original = readTree(workspace);
  const finished = await run(workspace, 'echo earlier >> crlf.txt');
  const interrupted = await start(workspace, `${CHANGES}; touch ready; sleep 600`);
  const other = await start(edited, 'echo agent > a.txt; touch ready; sleep 600');
  await Promise.all([waitForFile(workspace, 'ready'), waitForFile(edited, 'ready')]);
  await daemon.stop('SIGKILL');
  // A change within two heartbeats of the crash counts as the command's.
  const crashedAt = Date.now();
  await waitUntil(() => Date.now() > crashedAt + 2100);
  runShell(edited, 'echo person > b.txt');
  await daemon.start();

  await Promise.all([daemon.waitForEnd(interrupted), daemon.waitForEnd(other)]);
  for (const id of [interrupted, finished]) expect((await undo(id)).body).toMatchObject({ skipped: [] });
  expect(readTree(workspace)).toEqual(original);
  expect(listChanges(await getDiff(other))).toEqual([
    'modified a.txt',
    'modified b.txt (shared)',
    'added ready',
  ]);
  await undo(other, { skip_conflicts: true });
  expect([readText(edited, 'a.txt'), readText(edited, 'b.txt')]).toEqual(['a\n', 'person\n']);
});

test('a run has one diff for itself and one for each step, and each can be undone', async () => {
  const { daemon, run, getDiff } = await startCheckpointDaemon({
    editor: [
      createToolStep('read_file', { path: 'a.txt' }),
      createToolStep('edit_file', { path: 'a.txt', old_text: 'a', new_text: 'first' }),
      createShellStep('cat a.txt'),
      createShellStep(String.raw`printf 'second\r\nend' >> a.txt; rm b.txt; echo c > 'c d.txt'; chmod +x c*`),
    ],
  });
  const [workspace, copy] = [createRepository(), createRepository()];
  const id = await run(workspace, 'Go', { agent: 'editor' });
  const { steps } = await getDiff(id);
  expect(steps).toMatchObject([{ name: 'edit_file: a.txt', file_count: 1 }, { file_count: 3 }]);
  expect((await getDiff(steps[0].id)).files).toMatchObject([{ patch: '@@ -1,1 +1,1 @@\n-a\n+first\n' }]);

  runShell(copy, 'git apply', (await daemon.runCli('diff', id)).stdout);
  const describeChanges = (directory) => runShell(directory, 'git add -A; git write-tree');
  expect(describeChanges(copy)).toBe(describeChanges(workspace));

  const refused = await daemon.runCli('undo', steps[0].id);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining(`${workspace}/a.txt`) });
  expect(await daemon.runCli('undo', steps[1].id)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Restored .*b.txt/),
  });
  expect(readText(workspace, 'a.txt')).toBe('first\n');
  expect((await daemon.runCli('diff', id, '--stat')).stdout).toBe('modified  a.txt  +1 -1\n');
});

test("undo refuses, naming the files, and overwrites none of someone else's changes", async () => {
  const { daemon, start, run, getDiff, undo } = await startCheckpointDaemon({
    slow: [createShellStep('echo first >> a.txt'), { wait_seconds: 600 }],
  });
  const workspace = createRepository(
    'for name in a b c d; do echo $name > $name.txt; done; mkdir e; touch e/f',
  );
  const id = await run(
    workspace,
    'echo agent | tee a.txt b.txt c.txt; rm -r d.txt e; mkdir new; touch new/agent',
  );
  runShell(workspace, 'echo person | tee a.txt d.txt e new/person; chmod 600 b.txt');
  const before = readTree(workspace);
  const { status, body } = await undo(id);
  expect(status).toBe(409);
  expect(body.conflicts.map(({ path }) => path)).toEqual(['a.txt', 'b.txt', 'd.txt', 'e', 'e/f']);
  expect(readTree(workspace)).toEqual(before);

  const { restored } = (await undo(id, { skip_conflicts: true })).body;
  expect(restored.map(({ path }) => path)).toEqual(['c.txt', 'new/agent']);
  const { 'new/agent': _, ...kept } = before;
  expect(readTree(workspace)).toEqual({ ...kept, 'c.txt': [before['c.txt'][0], 'c\n'] });

  const live = await start(workspace, 'Go', { agent: 'slow' });
  await waitUntil(async () => (await getDiff(live)).steps[0]?.state === 'recorded');
  expect((await undo(live)).body.error).toMatch('still running');
  await daemon.post(`/api/runtime/tasks/${live}/kill`);
  await undo(live);
  expect(readText(workspace, 'a.txt')).toBe('person\n');
});

test("concurrent agents own their file writes, and share their overlapping commands' changes", async () => {
  const spawn = (...tasks) => [
    createToolStep('sessions_spawn', {
      action: 'spawn_batch',
      tasks: tasks.map((task) => ({ task, agent: 'shell' })),
    }),
    createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' }),
  ];
  const waitFor = (name) => `until [ -e ${name} ]; do sleep 0.05; done`;
  const { daemon, start, run, getDiff, undo } = await startCheckpointDaemon({
    parent: spawn(
      `touch .git/one; ${waitFor('.git/go')}; echo one > one.txt; ${waitFor('two.txt')}`,
      `touch .git/two; ${waitFor('.git/go')}; echo two > two.txt; ${waitFor('one.txt')}`,
    ),
    writer: [createWriteStep('written.txt', 'written')],
  });
  const workspace = createRepository();
  const parent = await start(workspace, 'Go', { agent: 'parent' });
  await Promise.all([waitForFile(workspace, '.git/one'), waitForFile(workspace, '.git/two')]);
  const writer = await run(workspace, 'Go', { agent: 'writer' });
  expect(listChanges(await getDiff(writer))).toEqual(['added written.txt']);
  await undo(writer);
  runShell(workspace, 'touch .git/go');
  await daemon.waitForEnd(parent);

  const diff = await getDiff(parent);
  expect(listChanges(diff)).toEqual(['added one.txt', 'added two.txt']);
  expect(listChanges(await getDiff(diff.steps[0].id))).toEqual([
    'added one.txt (shared)',
    'added two.txt (shared)',
  ]);
  expect((await undo(diff.steps[0].id)).body.error).toMatch('at the same time');
  await undo(parent);
  expect(runShell(workspace, 'git status --short')).toBe('');
});

test("a person's edit between two steps is in neither diff, and blocks the undo of that file", async () => {
  const { daemon, start, getDiff, undo } = await startCheckpointDaemon({
    twice: [
      createShellStep('echo first >> a.txt'),
      createShellStep('touch .git/between; sleep 600'),
      createShellStep('echo second >> a.txt'),
    ],
  });
  const workspace = createRepository();
  const id = await start(workspace, 'Go', { agent: 'twice' });
  await waitForFile(workspace, '.git/between');
  await daemon.post(`/api/runtime/tasks/${id}/pause`);
  await daemon.post(`/api/runtime/tasks/${(await daemon.waitForRow({ kind: 'process' })).id}/kill`);
  await daemon.waitForRow({ id, parked_on: 'paused' });
  runShell(workspace, 'echo person >> a.txt');
  await daemon.post(`/api/runtime/tasks/${id}/resume`);
  await daemon.waitForEnd(id);
  expect((await getDiff(id)).files.map(({ patch }) => patch.match(/^\+.*/gm))).toEqual([
    ['+first'],
    ['+second'],
  ]);
  expect((await undo(id)).body.error).toMatch('between two steps');
});

test.for([
  ['a background command', createShellStep('touch served; sleep 600', { background: true })],
  ['a process that outlives its command', createShellStep('(touch served; sleep 600) >/dev/null 2>&1 &')],
])('changes made during %s are undone only on request', async ([, step]) => {
  const { daemon, run, getDiff, undo } = await startCheckpointDaemon({ server: [step] });
  const workspace = createRepository();
  const id = await run(workspace, 'Go', { agent: 'server' });
  await waitForFile(workspace, 'served');
  runShell(workspace, 'echo person > a.txt');
  expect(listChanges(await getDiff(id))).toContain('modified a.txt (shared)');
  await daemon.post(`/api/runtime/tasks/${id}/kill`);
  expect((await undo(id)).body.conflicts).toContainEqual(expect.objectContaining({ path: 'a.txt' }));
  expect((await undo(id, { include_shared: true })).status).toBe(200);
  expect(runShell(workspace, 'git status --short')).toBe('');
});

test('undo does not delete an ignored file that a step exposed or renamed', async () => {
  const { run, getDiff, undo } = await startCheckpointDaemon();
  const workspace = createRepository(
    `echo '*.local' > .gitignore; echo one > one.local; echo two > two.local`,
  );
  const id = await run(workspace, `mv two.local two.txt; : > .gitignore`);
  expect(listChanges(await getDiff(id))).toEqual(['modified .gitignore', 'modified two.txt']);
  expect((await undo(id, { skip_conflicts: true })).body.skipped).toMatchObject([{ path: 'two.txt' }]);
  expect(['one.local', 'two.txt'].map((path) => readText(workspace, path))).toEqual(['one\n', 'two\n']);
});

test('a subdirectory of a large repository is covered, including changes that keep size and mtime', async () => {
  const { daemon, run, getDiff, undo } = await startCheckpointDaemon();
  const root = createRepository(
    `mkdir app; echo '*.tmp' > .gitignore; cd app; for n in $(seq 1500); do echo $n > f$n; done`,
  );
  const workspace = join(root, 'app');
  runShell(workspace, `echo '*.mine' >> ../.git/info/exclude; git init -q nested; touch nested/file`);
  const original = readTree(workspace);
  // Files enter the stat cache only once they are a second old.
  await waitUntil(() => Date.now() > statSync(join(workspace, 'nested/file')).ctimeMs + 1200);
  const id = await run(
    workspace,
    'touch -r f1 a.tmp; echo 9 > f1; touch -r a.tmp f1 b.mine; chmod 640 f2; rm f3?? nested/file; touch ../outside',
  );
  const files = await daemon.listAllPages(`/api/runtime/tasks/${id}/diff`, 'files');
  expect(files).toHaveLength(103);
  expect((await getDiff(id)).total).toBe(103);
  await undo(id);
  runShell(workspace, 'rm a.tmp b.mine');
  expect(readTree(workspace)).toEqual(original);
  expect(existsSync(join(root, 'outside'))).toBe(true);
});
