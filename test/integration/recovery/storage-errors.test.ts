import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Daemon, createPlaybookConfig, createTempDirectory, startDaemon } from '../../support/daemon.ts';
import { ASYNC, startManualModel, readLines, withDatabase } from './fixtures.ts';

/** Starts a daemon whose data directory is on a 24 MB tmpfs, in a mount namespace that ends with the test. */
async function startOnSmallDisk(config, skip) {
  const root = createTempDirectory();
  const disk = join(root, 'disk');
  mkdirSync(disk);
  const script = 'mount -t tmpfs -o size=24m tmpfs "$0" && echo mounted && exec cat';
  const holder = spawn('unshare', ['--map-root-user', '--mount', 'sh', '-c', script, disk]);
  onTestFinished(() => void holder.stdin.end());
  const mounted = await Promise.race([
    once(holder.stdout, 'data').then(() => true),
    once(holder, 'close').then(
      () => false,
      () => false,
    ),
  ]);
  const reason = 'unshare cannot mount a tmpfs here';
  if (!mounted && process.env.CI) throw new Error(`${reason}, and CI must run the tests that need it`);
  if (!mounted) skip(reason);

  const launcher = ['nsenter', `--target=${holder.pid}`, '--user', '--mount', '--preserve-credentials'];
  const daemon = await startDaemon(config, { root, dataDir: join(disk, 'data'), launcher });
  const filler = `/proc/${holder.pid}/root${disk}/filler`;
  const fill = () => expect(() => appendFileSync(filler, Buffer.alloc(32 * 2 ** 20))).toThrow('ENOSPC');
  return { daemon, fill, free: () => rmSync(filler) };
}

/** Submits jobs until one is rejected. Returns that response, and the ids of the accepted jobs. */
async function submitUntilRefused(daemon, agent) {
  const accepted = [];
  for (;;) {
    const reply = await daemon.post('/webhook', { message: 'x'.repeat(50_000), agent }, ASYNC);
    if (reply.status !== 202) return { refusal: reply, accepted };
    accepted.push(reply.body.job_id);
  }
}

const waitUntilAccepting = (daemon, agent) =>
  expect.poll(async () => (await daemon.post('/webhook', { message: 'hello', agent })).status).toBe(200);

describe('a full disk', () => {
  const config = createPlaybookConfig({ quick: [{ say: 'ok' }], slow: [{ wait_seconds: 600 }] });

  test('rejects new work with 503, persists a kill, and loses no accepted job', async ({ skip }) => {
    const { daemon, fill, free } = await startOnSmallDisk(config, skip);
    const [killed, survivor] = [
      await daemon.startRun('a', { agent: 'slow' }),
      await daemon.startRun('b', { agent: 'slow' }),
    ];
    fill();
    const { refusal, accepted } = await submitUntilRefused(daemon, 'quick');
    expect(refusal).toMatchObject({
      status: 503,
      body: { error: expect.stringContaining('Free some space') },
    });
    const { body } = await daemon.post(`/api/runtime/tasks/${killed.run_id}/kill`);
    expect(body.targets).toMatchObject([{ outcome: 'killed' }]);

    await daemon.crashAndRestart();
    expect(await daemon.waitForEnd(killed.run_id)).toMatchObject({ state: 'cancelled' });
    expect((await daemon.post('/webhook', { message: 'hello' })).status).toBe(503);
    free();
    await waitUntilAccepting(daemon, 'quick');
    for (const id of accepted) expect(await daemon.waitForEnd(id)).toMatchObject({ state: 'succeeded' });
    expect((await daemon.listRows()).map(({ run_id }) => run_id)).toEqual([survivor.run_id]);
  });

  test('persists a kill when the write-ahead log is larger than the disk reserve', async ({ skip }) => {
    const model = await startManualModel();
    const agents = { ...model.config.agents, echo: { model: 'playbook/echo' } };
    const limits = { body_bytes: 2 ** 23 };
    const { daemon } = await startOnSmallDisk({ ...model.config, agents, limits }, skip);
    const { run_id } = await daemon.startRun('work');
    const request = await model.next('work');
    // The message is stored several times and fills most of the disk, so the WAL cannot be checkpointed.
    await daemon.post('/webhook', { message: 'x'.repeat(3_500_000), agent: 'echo' });
    await submitUntilRefused(daemon, 'echo');

    // The run checks for disk space once a second, and the store more often.
    request.answer({ calls: [{ name: 'shell', args: { command: 'true' } }] });
    const getRetryTime = async () =>
      (await daemon.waitForRow({ run_id, parked_on: 'backoff' })).retry_at_unix_ms;
    await expect.poll(getRetryTime).toBeGreaterThan(await getRetryTime());

    await daemon.post(`/api/runtime/tasks/${run_id}/kill`);
    await daemon.crashAndRestart();
    expect(await daemon.get(`/api/runtime/tasks/${run_id}`)).toMatchObject({ state: 'cancelled' });
  });

  test('still lists and kills when another process consumes the disk reserve', async ({ skip }) => {
    const { daemon, fill, free } = await startOnSmallDisk(config, skip);
    const { run_id } = await daemon.startRun('a', { agent: 'slow' });
    fill();
    await submitUntilRefused(daemon, 'quick');
    fill();
    await daemon.waitForRow({ run_id });
    const { body } = await daemon.post(`/api/runtime/tasks/${run_id}/kill`);
    expect(body.targets).toMatchObject([{ outcome: 'killed' }]);
    expect((await daemon.listRows()).map((row) => row.run_id)).not.toContain(run_id);
    free();
    await waitUntilAccepting(daemon, 'quick');
    await daemon.crashAndRestart();
    expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'cancelled' });
  });

  test('parks an agent before its next effect, until space is freed', async ({ skip }) => {
    const model = await startManualModel();
    const agents = { ...model.config.agents, echo: { model: 'playbook/echo' } };
    const { daemon, fill, free } = await startOnSmallDisk({ ...model.config, agents }, skip);
    const { run_id } = await daemon.startRun('work');
    const request = await model.next('work');
    fill();
    await submitUntilRefused(daemon, 'echo');
    request.answer({ calls: [{ name: 'shell', args: { command: 'echo ran >> log' } }] });
    await daemon.waitForRow({ run_id, parked_on: 'backoff' });
    expect(readLines(daemon, 'log')).toEqual([]);
    free();
    (await model.next('work')).answer({ text: 'done' });
    expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'succeeded' });
    expect(readLines(daemon, 'log')).toEqual(['ran']);
  });

  test.for(['SIGTERM', 'SIGKILL'])(
    'does not prevent the daemon from starting after %s',
    async (signal, { skip }) => {
      const { daemon, fill, free } = await startOnSmallDisk(config, skip);
      const { run_id } = await daemon.startRun('a', { agent: 'slow' });
      await daemon.stop(signal);
      fill();
      await daemon.start();
      expect((await daemon.post('/webhook', { message: 'hello' })).status).toBe(503);
      expect((await daemon.post(`/api/runtime/tasks/${run_id}/kill`)).body.targets).toMatchObject([
        { outcome: 'killed' },
      ]);
      free();
      await waitUntilAccepting(daemon, 'quick');
    },
  );

  test('is not reported as corruption when the disk reserve is exhausted too', async ({ skip }) => {
    const { daemon, fill, free } = await startOnSmallDisk(config, skip);
    fill();
    await submitUntilRefused(daemon, 'quick');
    await daemon.stop();
    fill();
    await expect(daemon.start()).rejects.toThrow(/Cannot open the database .*free space/);
    free();
    await daemon.start();
    await waitUntilAccepting(daemon, 'quick');
  });
});

describe('a database', () => {
  const rewrite = (change) => (file) => writeFileSync(file, change(readFileSync(file)));
  const corruptions = {
    'with a corrupt header': [rewrite((bytes) => bytes.fill(0xff, 0, 100)), 'is damaged'],
    'with corrupt pages': [rewrite((bytes) => bytes.fill(0xff, 8192, 20_000)), 'is damaged'],
    'that is truncated': [rewrite((bytes) => bytes.subarray(0, 10_000)), 'is damaged'],
    'from a newer release': [
      (file) => new Database(file).exec('PRAGMA user_version = 999').close(),
      'was written by a newer release',
    ],
    'of another program': [
      (file) => new Database(file).exec('PRAGMA application_id = 7').close(),
      'is not a Troupe database',
    ],
  };

  test.each(Object.keys(corruptions))('%s is rejected with its path and not modified', async (name) => {
    const [corrupt, expectedError] = corruptions[name];
    const daemon = await startDaemon(createPlaybookConfig({ main: [{ say: 'ok' }] }));
    await daemon.post('/webhook', { message: 'hello' });
    await daemon.stop();
    const file = join(daemon.dataDir, 'troupe.db');
    corrupt(file);
    const before = readFileSync(file);

    await expect(daemon.start()).rejects.toThrow(`${file} ${expectedError}`);
    expect(daemon.process.exitCode).toBe(1);
    expect(readFileSync(file).equals(before)).toBe(true);
  });

  test('from a newer release that crashed keeps its write-ahead log unmodified', async () => {
    const daemon = await startDaemon();
    withDatabase(daemon, (db) => db.pragma('user_version = 999'));
    await daemon.stop('SIGKILL');
    const read = () =>
      ['troupe.db', 'troupe.db-wal'].map((file) => readFileSync(join(daemon.dataDir, file), 'base64'));
    const before = read();
    await expect(daemon.start()).rejects.toThrow('newer release');
    expect(read()).toEqual(before);
  });

  test('is locked against a second daemon', async () => {
    const first = await startDaemon();
    const second = new Daemon({ dataDir: first.dataDir }).configure({});
    await expect(second.start()).rejects.toThrow('Another Troupe daemon is already using');
  });

  test('has mode 0600, even in a world-readable directory', async () => {
    const dataDir = join(createTempDirectory(), 'open');
    mkdirSync(dataDir, { mode: 0o755 });
    await startDaemon({}, { dataDir });
    for (const file of ['troupe.db', 'troupe.db-wal'])
      expect(statSync(join(dataDir, file)).mode & 0o777).toBe(0o600);
  });
});
