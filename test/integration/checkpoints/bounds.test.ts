import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createToolStep, waitUntil } from '../../support/daemon.ts';
import { issueToken } from '../access/fixtures.ts';
import { createRepository, listChanges, readText, runShell, startCheckpointDaemon } from './fixtures.ts';

const measureCheckpointKilobytes = ({ dataDir }) =>
  Number.parseInt(runShell(dataDir, 'du -sk --apparent-size checkpoints/git/objects 2>/dev/null || true'));

test('a step that reads, or a workspace outside a repository, takes no checkpoint', async () => {
  const { daemon, run } = await startCheckpointDaemon({
    reader: [createToolStep('read_file', { path: 'a.txt' })],
  });
  await run(createRepository(), 'Go', { agent: 'reader' });
  const id = await run(undefined, 'touch file');
  expect(existsSync(join(daemon.dataDir, 'checkpoints'))).toBe(false);
  for (const command of ['diff', 'undo'])
    expect(await daemon.runCli(command, id)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('not in a git repository'),
    });
});

test('a checkpoint that exceeds a bound or fails is reported, and its step succeeds', async () => {
  const checkpoints = { max_files: 20, max_file_megabytes: 0.01 };
  const { daemon, run, getDiff, undo } = await startCheckpointDaemon({}, { checkpoints });
  const workspace = createRepository('seq 10000 > large; echo a > a.txt');
  const large = await run(workspace, 'echo small | tee large a.txt');
  expect((await getDiff(large)).files[1].omitted).toMatch('max_file_megabytes');
  expect((await undo(large)).body.conflicts).toMatchObject([{ path: 'large' }]);

  const many = await run(workspace, 'touch $(seq 30); echo done');
  expect(await daemon.waitForEnd(many)).toMatchObject({
    state: 'succeeded',
    result: expect.stringContaining('done'),
  });
  expect((await getDiff(many)).warnings).toEqual([expect.stringContaining('checkpoints.max_files')]);
  expect((await undo(many)).body.warnings).toHaveLength(1);

  // A restored backup has the database, but not the contents.
  await daemon.stop();
  rmSync(join(daemon.dataDir, 'checkpoints'), { recursive: true });
  await daemon.start();
  expect((await getDiff(large)).files[0].omitted).toMatch('missing');
  expect((await undo(large)).body.conflicts).toHaveLength(2);
  expect(readText(workspace, 'a.txt')).toBe('small\n');
});

test('the oldest checkpoints are deleted to stay within max_megabytes', async () => {
  const { daemon, run, getDiff, undo } = await startCheckpointDaemon(
    {},
    { checkpoints: { max_megabytes: 1 } },
  );
  const workspace = createRepository();
  const ids = [];
  for (let index = 0; index < 8; index++)
    ids.push(await run(workspace, 'head -c 400000 /dev/urandom > data'));
  await waitUntil(() => measureCheckpointKilobytes(daemon) < 1300);
  expect(await getDiff(ids[0])).toMatchObject({
    files: [],
    warnings: [expect.stringContaining('max_megabytes')],
  });
  expect((await undo(ids.at(-1))).body.restored).toHaveLength(1);
});

test('archiving a run deletes its checkpoints', async () => {
  const { daemon, run, undo } = await startCheckpointDaemon({}, { retention: { max_age_days: 1 / 86_400 } });
  const id = await run(createRepository('head -c 900000 /dev/urandom > data'), 'rm data');
  await waitUntil(() => measureCheckpointKilobytes(daemon) < 100);
  expect(await undo(id)).toMatchObject({ status: 404, body: { error: expect.stringContaining('archived') } });
});

test('a client reviews and undoes its own work, and a diff shows no secret and no file outside the workspace', async () => {
  const { daemon, getDiff, undo } = await startCheckpointDaemon({}, { checkpoints: { workspaces: 'all' } });
  const client = await issueToken(daemon, 'client', 'client', { agents: ['shell'] });
  const task = `echo KEY=hunter2 > .env; echo test-token > notes; ln -s ${daemon.dataDir} data`;
  const { work_id: id } = (await daemon.post('/api/runs', { task }, client)).body;
  await daemon.waitForEnd(id);
  const diff = await getDiff(id, client);
  expect(listChanges(diff)).toEqual(['added .env', 'added data', 'added notes']);
  expect(JSON.stringify(diff.files)).not.toMatch(/hunter2|test-token/);
  expect((await undo(id, { include_shared: true }, client)).status).toBe(403);
  expect((await undo(id, {}, client)).body.restored).toHaveLength(3);
});
