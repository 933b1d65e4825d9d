import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import {
  waitUntil,
  MAIN,
  createPlaybookConfig,
  createTempDirectory,
  startDaemon,
  TOKEN,
  runTroupe,
} from '../../support/daemon.ts';
import { readArchivedLines, ASYNC, countRows, waitForFirstLine, isRunning, shell } from './fixtures.ts';

const agents = createPlaybookConfig({
  repeat: [{ say: '{{message}}' }],
  busy: [shell('echo $$ >> log; sleep 600'), { say: 'went on' }],
});
const runBackup = ({ dataDir }, directory) => runTroupe(['backup', directory, '--data-dir', dataDir]);

test('a backup under load contains all previously accepted jobs, and a daemon starts from it', async () => {
  const daemon = await startDaemon({ ...agents, retention: { max_age_days: 0.1 / 86_400 } });
  const submit = async () => (await daemon.post('/webhook', { message: 'hello' }, ASYNC)).body.job_id;
  const jobs = [await submit()];
  await expect.poll(() => countRows(daemon, 'work')).toBe(0);
  const busy = await daemon.startRun('go', { agent: 'busy' });
  const pid = await waitForFirstLine(daemon, 'log');
  jobs.push(...(await Promise.all(Array.from({ length: 20 }, submit))));

  const dataDir = join(createTempDirectory(), 'nested', 'copy');
  let result;
  void runBackup(daemon, dataDir).then((ended) => (result = ended));
  while (!result) await submit();
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining(dataDir) });
  for (const entry of ['.', ...readdirSync(dataDir, { recursive: true })]) {
    expect(statSync(join(dataDir, entry)).mode & 0o077, entry).toBe(0);
  }
  expect(readdirSync(dirname(dataDir))).toEqual(['copy']);
  expect(readdirSync(dataDir).sort()).toEqual(['archive', 'troupe.db']);
  expect(readFileSync(join(dataDir, 'troupe.db')).includes(TOKEN)).toBe(false);
  expect(readArchivedLines({ dataDir }).length).toBeGreaterThan(0);

  const restored = await startDaemon(agents, { dataDir });
  for (const id of jobs) expect(await restored.waitForEnd(id)).toMatchObject({ result: 'hello' });
  expect(await restored.waitForEnd(busy.run_id)).toMatchObject({ result: 'went on' });
  expect(isRunning(pid), "the first daemon's command").toBe(true);
});

test.each(['SIGTERM', 'SIGKILL'])('a backup needs no daemon, after %s', async (signal) => {
  const daemon = await startDaemon(agents);
  const { body } = await daemon.post('/webhook', { message: 'hello' });
  await daemon.stop(signal);
  const dataDir = createTempDirectory();
  expect(await runBackup(daemon, dataDir)).toMatchObject({ code: 0 });
  const restored = await startDaemon(agents, { dataDir });
  expect(await restored.get(`/api/jobs/${body.response_id}`)).toMatchObject({ status: 'succeeded' });
});

test('a backup rejects a non-empty target, and a source directory without a database', async () => {
  const daemon = await startDaemon(agents);
  const directory = join(createTempDirectory(), 'taken');
  const file = join(directory, 'troupe.db');
  mkdirSync(directory);
  writeFileSync(file, 'mine');
  for (const target of [directory, file, daemon.dataDir]) {
    expect(await runBackup(daemon, target)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('already exists'),
    });
  }
  expect(readFileSync(file, 'utf8')).toBe('mine');

  const target = join(directory, 'new');
  expect(await runBackup({ dataDir: createTempDirectory() }, target)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no Troupe database'),
  });
  expect(existsSync(target)).toBe(false);
});

test.each(['a new', 'an empty'])(
  'a backup into %s directory that is interrupted cannot be served',
  async (kind) => {
    const daemon = await startDaemon(agents);
    await daemon.post('/webhook', { message: 'hello' });
    // Reading this FIFO blocks the backup after it has copied the database.
    execFileSync('mkfifo', [join(daemon.dataDir, 'troupe.toml')]);
    const parent = createTempDirectory();
    const target = join(parent, 'copy');
    if (kind === 'an empty') mkdirSync(target);
    const backup = spawn(process.execPath, [MAIN, 'backup', target, '--data-dir', daemon.dataDir]);
    onTestFinished(() => backup.kill('SIGKILL'));
    const config = await waitUntil(() =>
      readdirSync(parent, { recursive: true }).find((entry) => entry.endsWith('troupe.toml')),
    );
    backup.kill('SIGKILL');
    await once(backup, 'exit');

    expect(existsSync(target)).toBe(kind === 'an empty');
    const dataDir = join(parent, dirname(config));
    await expect(startDaemon(agents, { dataDir })).rejects.toThrow('is an incomplete backup');
    expect((await runTroupe(['doctor', '--data-dir', dataDir])).stdout).toContain('is an incomplete backup');
    expect(existsSync(join(dataDir, 'troupe.db'))).toBe(false);
  },
);
