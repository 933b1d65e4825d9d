import {
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { randomBytes } from 'node:crypto';
import { basename, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { OPERATOR } from '../../../runtime/tree/caller.ts';
import { retryRun, startAgent } from '../../../runtime/operations/commands/jobs.ts';
import { ArchiveWriter } from '../../../runtime/operations/history/archive-writer.ts';
import { loadWork } from '../../../runtime/operations/history/queries.ts';
import { Runtime } from '../../../runtime/runtime.ts';
import { issueToken } from '../access/fixtures.ts';
import { Daemon, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import {
  readArchivedLines,
  listArchiveFiles,
  ASYNC,
  countRows,
  shell,
  callSpawn,
  getTranscript,
  withDatabase,
} from './fixtures.ts';

const HOUR_MS = 3_600_000;
const IMMEDIATE_RETENTION = { max_age_days: 0.1 / 86_400 };
const HANG = { wait_seconds: 600 };
const VIEWS = [
  '',
  '/events',
  '/events?limit=2&after=3',
  '/events?limit=2&before=999',
  '/transcript',
  '/children',
  '/children?limit=1&after=2',
];
const agents = createPlaybookConfig({
  repeat: [{ say: '{{message}}' }],
  parent: [callSpawn({ task: 'child', agent: 'worker' }), { say: 'started' }],
  worker: [shell('echo worked'), { say: 'finished' }],
  launcher: [callSpawn({ action: 'spawn_batch', tasks: ['child'], agent: 'slow' }), { say: 'started' }],
  slow: [HANG],
  failing: [{ fail: 'no' }],
});

const restartWith = async (daemon, retention) => {
  await daemon.stop();
  await daemon.configure({ ...agents, retention }).start();
};
const submit = async (daemon, message, agent = 'repeat') =>
  (await daemon.post('/webhook', { message, agent }, ASYNC)).body;
const waitUntilEmpty = (daemon, ...tables) =>
  expect.poll(() => tables.map((table) => countRows(daemon, table))).toEqual(tables.map(() => 0));
const listArchivedIds = (daemon) =>
  readArchivedLines(daemon).flatMap(({ work }) => (work ? `w${work.id}` : []));
const backdate = (daemon, hours, where = 'true') =>
  withDatabase(daemon, (db) =>
    db.exec(
      `UPDATE work SET started_at = started_at - ${hours * HOUR_MS}, ended_at = ended_at - ${hours * HOUR_MS} WHERE ${where}`,
    ),
  );

/** Submits a job, and waits until a retention pass has archived it. */
async function waitForRetentionPass(daemon) {
  const { work_id } = await submit(daemon, 'marker');
  await waitUntil(async () => (await daemon.get('/api/jobs')).jobs.every((job) => job.work_id !== work_id));
}

describe('history past the age limit', () => {
  test('is removed from the database, and every read returns the same response', async () => {
    const daemon = await startDaemon(agents);
    const job = await submit(daemon, 'naïve 🎭 "text"\n{"of":1,"work":{}}', 'parent');
    await expect.poll(() => daemon.listRows()).toEqual([]);
    const ids = withDatabase(daemon, (db) => db.prepare("SELECT 'w' || id FROM work").pluck().all(), true);
    const paths = [job.job_id, ...ids].flatMap((id) =>
      VIEWS.map((view) => `/api/runtime/tasks/${id}${view}`),
    );
    for (let id = 0; id <= countRows(daemon, 'messages') + 1; id++) paths.push(`/api/messages/${id}`);
    const read = async () => ({
      logs: await daemon.runCli('logs', job.job_id),
      views: await Promise.all(
        [...paths, job.poll_url].map(async (path) => {
          const { status, body, headers } = await daemon.request('GET', path);
          return { path, status, body, link: headers.get('link') };
        }),
      ),
    });
    const before = await read();
    const tables = { work: 'work', event: 'events', message: 'messages', receipt: 'deliveries' };
    const counts = Object.values(tables).map((table) => countRows(daemon, table));
    expect(counts).not.toContain(0);
    expect(before.logs.stdout).toContain('started');

    await restartWith(daemon, IMMEDIATE_RETENTION);
    await waitUntilEmpty(daemon, ...Object.values(tables));
    expect(await read()).toEqual(before);
    const lines = readArchivedLines(daemon);
    expect(Object.keys(tables).map((kind) => lines.filter((line) => kind in line).length)).toEqual(counts);
    expect(statSync(listArchiveFiles(daemon)[0]).mode & 0o777).toBe(0o600);

    const forged = `${job.job_id[0] === '0' ? '1' : '0'}${job.job_id.slice(1)}`;
    expect((await daemon.request('GET', `/api/runtime/tasks/${forged}`)).status).toBe(404);
    expect(ids).not.toContain((await submit(daemon, 'new')).work_id);
  });

  test('is archived completely when a tree and a log exceed one page', async () => {
    const tasks = Array.from({ length: 1100 }, (_, index) => `member ${index}`);
    const refused = Array.from({ length: 40 }, () => ({
      tool: 'sessions_spawn',
      args: { action: 'history' },
    }));
    const config = createPlaybookConfig({
      wide: [
        callSpawn({ action: 'spawn_batch', tasks, agent: 'repeat' }),
        { calls: refused },
        { say: 'started' },
      ],
      repeat: [{ say: '{{message}}' }],
    });
    const daemon = await startDaemon(config);
    const { run_id } = await daemon.startRun('go');
    await expect.poll(() => daemon.listRows()).toEqual([]);
    const listChildren = (id) => daemon.listAllPages(`/api/runtime/tasks/${id}/children`, 'rows');
    const batch = (await listChildren(run_id)).find(({ kind }) => kind === 'batch');
    const read = () =>
      Promise.all([listChildren(batch.id), daemon.listEvents(run_id), getTranscript(daemon, run_id)]);
    const before = await read();
    expect(before[0]).toHaveLength(tasks.length);
    const rows = ['work', 'events', 'messages'].reduce((sum, table) => sum + countRows(daemon, table), 0);
    await daemon.stop();
    await daemon.configure({ ...config, retention: IMMEDIATE_RETENTION }).start();
    await waitUntilEmpty(daemon, 'work', 'events', 'messages');
    expect(await read()).toEqual(before);
    expect(readArchivedLines(daemon)).toHaveLength(rows);
  });

  test('is not archived while any item in its tree is live', async () => {
    const daemon = await startDaemon({ ...agents, retention: IMMEDIATE_RETENTION });
    const job = await submit(daemon, 'go', 'launcher');
    await daemon.waitForEnd(job.job_id);
    await waitForRetentionPass(daemon);
    expect((await daemon.get('/api/jobs')).jobs).toMatchObject([{ job_id: job.job_id }]);
    await daemon.post(job.cancel_url);
    await waitUntilEmpty(daemon, 'work');
  });

  test("keeps a session's transcript while it is in use, and archives the session once it is idle", async () => {
    const config = createPlaybookConfig({
      repeat: [shell('test {{message}} != second || sleep 600'), { say: 'ok' }],
    });
    const daemon = await startDaemon(config);
    const [owner, otherClient] = [
      await issueToken(daemon, 'owner', 'client', { agents: ['repeat'] }),
      await issueToken(daemon, 'other', 'client', { agents: ['repeat'] }),
    ];
    const { session_id } = (await daemon.post('/api/sessions', {}, owner)).body;
    const sendMessage = async (message) =>
      (await daemon.post(`/api/sessions/${session_id}/message`, { message }, { ...ASYNC, ...owner })).body;
    const [first, second] = [await sendMessage('first'), await sendMessage('second')];
    await daemon.waitForEnd(first.job_id);
    await daemon.post(`/api/runtime/tasks/${second.job_id}/pause`);
    await daemon.stop();
    await daemon.configure({ ...config, retention: IMMEDIATE_RETENTION }).start();
    await expect.poll(async () => (await daemon.get('/api/jobs')).total).toBe(1);
    await waitForRetentionPass(daemon);
    const messages = await daemon.get(`/api/sessions/${session_id}/messages`);
    expect(messages.map(({ content }) => content)).toEqual(['first', 'ok', 'second']);
    const readAs = (caller) => daemon.request('GET', `/api/messages/${messages[0].id}`, undefined, caller);
    const expectOnlyOwnerToRead = async () =>
      expect([await readAs(owner), await readAs(otherClient)]).toMatchObject([
        { body: messages[0] },
        { status: 404 },
      ]);
    await expectOnlyOwnerToRead();

    await daemon.post(second.cancel_url);
    await waitUntilEmpty(daemon, 'sessions', 'messages');
    expect((await daemon.request('GET', `/api/sessions/${session_id}`)).status).toBe(404);
    expect(await getTranscript(daemon, first.job_id)).toEqual(expect.arrayContaining(messages));
    await expectOnlyOwnerToRead();
  });

  test('is neither lost nor duplicated when the daemon is killed during archiving', async () => {
    const daemon = await startDaemon(agents);
    const message = randomBytes(20_000).toString('hex');
    const jobs = await Promise.all(Array.from({ length: 300 }, () => submit(daemon, message)));
    await expect.poll(() => daemon.listRows()).toEqual([]);
    const events = countRows(daemon, 'events');
    await restartWith(daemon, IMMEDIATE_RETENTION);

    const getArchiveBytes = () =>
      listArchiveFiles(daemon).reduce(
        (sum, file) => sum + (statSync(file, { throwIfNoEntry: false })?.size ?? 0),
        0,
      );
    for (const bytes of [300_000, 2_500_000]) {
      await expect.poll(getArchiveBytes, { interval: 2 }).toBeGreaterThan(bytes);
      await daemon.crashAndRestart();
    }
    await waitUntilEmpty(daemon, 'work', 'events', 'messages');
    expect(listArchivedIds(daemon).sort()).toEqual(jobs.map(({ work_id }) => work_id).sort());
    expect(readArchivedLines(daemon).filter(({ event }) => event)).toHaveLength(events);
    expect((await daemon.waitForEnd(jobs.at(-1).job_id)).result).toBe(message);
  });

  test('includes expired idempotency keys and old stderr files, which are deleted', async () => {
    const daemon = await startDaemon(agents);
    for (const key of ['old', 'new'])
      await daemon.post('/webhook', { message: key }, { headers: { 'x-idempotency-key': key } });
    const live = await daemon.startRun('go', { agent: 'slow' });
    await daemon.stop();
    withDatabase(daemon, (db) =>
      db.exec(`UPDATE idempotency SET created_at = created_at - ${25 * HOUR_MS} WHERE key LIKE '%old'`),
    );
    mkdirSync(join(daemon.dataDir, 'stderr'), { recursive: true });
    const files = ['w1', live.work_id].map((id) => join(daemon.dataDir, 'stderr', `${id}-1.log`));
    for (const file of files) {
      writeFileSync(file, 'trace');
      utimesSync(file, 0, 0);
    }
    await restartWith(daemon, IMMEDIATE_RETENTION);
    await expect.poll(() => files.map((file) => existsSync(file))).toEqual([false, true]);
    expect(countRows(daemon, 'idempotency')).toBe(1);
  });
});

test('above the size limit the oldest history is archived first, and the last hour never is', async () => {
  const daemon = await startDaemon(agents);
  const jobs = [];
  for (let count = 0; count < 12; count++) jobs.push((await submit(daemon, 'x'.repeat(100_000))).work_id);
  await expect.poll(() => daemon.listRows()).toEqual([]);
  await daemon.stop();
  backdate(daemon, 2, `id <= ${jobs[8].slice(1)}`);

  await restartWith(daemon, { max_megabytes: 3 });
  await expect.poll(() => countRows(daemon, 'work')).toBeLessThan(9);
  await daemon.stop();
  const moved = listArchivedIds(daemon);
  expect(moved).toEqual(jobs.slice(0, moved.length));
  expect(moved.length).toBeLessThan(9);

  await restartWith(daemon, { max_megabytes: 0.01 });
  await expect.poll(() => countRows(daemon, 'work')).toBe(3);
  expect((await daemon.get('/api/jobs')).jobs.map(({ work_id }) => work_id)).toEqual(jobs.slice(9).reverse());
});

describe('archives', () => {
  test('are deleted only under max_archive_megabytes, oldest first', async () => {
    const daemon = await startDaemon({
      ...agents,
      retention: { ...IMMEDIATE_RETENTION, max_archive_megabytes: 0.05 },
    });
    const jobs = [];
    for (let count = 0; count < 2; count++) {
      jobs.push(await submit(daemon, randomBytes(40_000).toString('hex')));
      await waitUntilEmpty(daemon, 'work');
    }
    await expect.poll(() => listArchivedIds(daemon)).toEqual([jobs[1].work_id]);
    expect((await daemon.request('GET', jobs[0].poll_url)).status).toBe(404);
    await expect.poll(() => daemon.output).toContain('deleted an archive');
  });

  test('that were moved away do not count towards the limit, and are readable once restored', async () => {
    const daemon = await startDaemon({
      ...agents,
      retention: { ...IMMEDIATE_RETENTION, max_archive_megabytes: 0.1 },
    });
    const archive = async (bytes) => {
      const job = await submit(daemon, randomBytes(bytes).toString('hex'));
      await waitUntilEmpty(daemon, 'work');
      return job;
    };
    const large = await archive(100_000);
    const [file] = listArchiveFiles(daemon);
    const movedPath = join(daemon.root, 'away');
    renameSync(file, movedPath);
    for (const bytes of [1, 1]) await archive(bytes);
    expect((await daemon.request('GET', large.poll_url)).status).toBe(404);

    await restartWith(daemon, {});
    renameSync(movedPath, file);
    expect(await daemon.get(large.poll_url)).toMatchObject({ status: 'succeeded' });
  });

  test('that are corrupt are named in the error, and never appended to', async () => {
    const daemon = await startDaemon({ ...agents, retention: IMMEDIATE_RETENTION });
    const job = await submit(daemon, 'hello');
    await waitUntilEmpty(daemon, 'work');
    const [file] = listArchiveFiles(daemon);
    writeFileSync(file, 'ruined');
    expect((await daemon.request('GET', `/api/runtime/tasks/${job.job_id}`)).body.error).toContain(
      basename(file),
    );
    const later = await submit(daemon, 'later');
    await waitUntilEmpty(daemon, 'work');
    expect(await daemon.waitForEnd(later.job_id)).toMatchObject({ result: 'later' });
    expect(readFileSync(file, 'utf8')).toBe('ruined');
  });
});

describe('in an embedded runtime', () => {
  async function openRuntime() {
    const { dataDir, configFile } = new Daemon().configure({ ...agents, retention: IMMEDIATE_RETENTION });
    const runtime = await Runtime.open({ dataDir, configFile });
    onTestFinished(() => runtime.close());
    await runtime.start();
    const notifiedIds = [];
    runtime.retention.listeners.add(({ items }) => notifiedIds.push(...items));
    return { runtime, notifiedIds };
  }

  test('listeners receive the archived ids, and a client still reads only its own work', async () => {
    const { runtime, notifiedIds } = await openRuntime();
    const [owner, otherClient] = ['first', 'second'].map((name) => ({ role: 'client', owner: name }));
    const { id } = startAgent(runtime, { task: 'hello' }, { caller: owner });
    await expect.poll(() => notifiedIds).toEqual([id]);
    expect(await loadWork(runtime, owner, `w${id}`)).toMatchObject({ state: 'succeeded' });
    await expect(loadWork(runtime, otherClient, `w${id}`)).rejects.toThrow('There is no work item');
  });

  test('a job that is retried while it is being copied is archived later, as its last attempt', async () => {
    const { runtime, notifiedIds } = await openRuntime();
    const { id } = startAgent(runtime, { task: 'hello', agent: 'failing' }, { caller: OPERATOR });
    vi.spyOn(ArchiveWriter.prototype, 'sync').mockImplementationOnce(function () {
      retryRun(runtime, runtime.records.get(id));
      return this.sync();
    });
    await expect.poll(() => notifiedIds).toEqual([id]);
    expect(readArchivedLines(runtime).flatMap(({ work }) => work?.attempt ?? [])).toEqual([2]);
  });
});
