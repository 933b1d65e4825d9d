import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createCalendar, listDueTimes } from '../../../runtime/extensions/schedules/calendar.ts';
import { Daemon, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { HANG, startModelDaemon } from '../../support/model-daemon.ts';
import { startWebhook } from '../../support/webhooks.ts';

const CONFIG = createPlaybookConfig({ main: [{ say: 'Did: {{message}}' }], slow: [{ wait_seconds: 600 }] });
const NEW_YORK = 'America/New_York';
const HOURLY = { every_seconds: 3600 };

/** Restarts the daemon with its wall clock set to `time`. */
async function startAt(daemon, time, ...flags) {
  await daemon.stop('SIGKILL');
  const clock = `const {now} = Date, shift = ${Date.parse(time)} - now(); Date.now = () => now() + shift;`;
  daemon.env.NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(clock)}`;
  return daemon.start(...flags);
}

async function addSchedule(daemon, name, fields) {
  const { status, body } = await daemon.post('/api/schedules', { name, ...fields });
  expect(status, body.error).toBe(201);
  return body;
}

/** Oldest first. */
const listRuns = async (daemon, name) =>
  (await daemon.listAllPages(`/api/schedules/${name}/runs`, 'runs')).reverse();
const listStatuses = async (daemon, name) => (await listRuns(daemon, name)).map(({ status }) => status);
const runNow = async (daemon, name) => (await daemon.post(`/api/schedules/${name}/run`)).body;
const formatMinute = (time) => new Date(time).toISOString().slice(0, 16);
const listNextTimes = async (daemon, name) =>
  (await daemon.get(`/api/schedules/${name}`)).next_unix_ms.map(formatMinute);

test('an interval runs an agent as ordinary jobs, without drift, until it is paused', async () => {
  const daemon = await startDaemon(CONFIG);
  await addSchedule(daemon, 'tick', { every_seconds: 1, message: 'work' });
  await waitUntil(
    async () => (await listStatuses(daemon, 'tick')).filter((status) => status === 'succeeded')[1],
  );
  expect((await daemon.post('/api/schedules/tick/pause')).body).toMatchObject({
    state: 'paused',
    next_unix_ms: [],
  });

  const runs = await listRuns(daemon, 'tick');
  expect(runs[0]).toMatchObject({ cause: 'due', status: 'succeeded', detail: 'Did: work' });
  expect(new Set(runs.map((run) => run.due_at_unix_ms % 1000)).size).toBe(1);
  const { jobs } = await daemon.get('/api/jobs');
  expect(jobs.at(-1)).toMatchObject({ kind: 'schedule', label: 'schedule:tick', work_id: runs[0].work_id });

  await startAt(daemon, new Date(Date.now() + 60_000).toISOString());
  expect(await listRuns(daemon, 'tick')).toHaveLength(runs.length);
  await daemon.post('/api/schedules/tick/resume');
  expect(await waitUntil(async () => (await listRuns(daemon, 'tick'))[runs.length])).toMatchObject({
    cause: 'due',
    times: 1,
  });
});

test('after downtime across three due times, the misses are recorded and on_missed applies', async () => {
  const daemon = await startAt(new Daemon().configure(CONFIG), '2030-05-01T08:30:00Z');
  const timing = { cron: '0 * * * *', timezone: 'UTC', message: 'work' };
  await addSchedule(daemon, 'skips', { ...timing, on_missed: 'skip' });
  await addSchedule(daemon, 'catches-up', timing);
  await addSchedule(daemon, 'once', { at: '2030-05-01T11:00:00+02:00', message: 'work' });

  const missed = { status: 'missed', times: 3, due_at_unix_ms: Date.parse('2030-05-01T09:00:00Z') };
  const caughtUp = { status: 'succeeded', cause: 'catch_up' };
  for (const time of ['2030-05-01T11:00:20Z', '2030-05-01T11:40:00Z']) {
    await startAt(daemon, time);
    await expect.poll(() => listRuns(daemon, 'catches-up')).toMatchObject([missed, caughtUp]);
    await expect.poll(() => listRuns(daemon, 'once')).toMatchObject([{ ...missed, times: 1 }, caughtUp]);
    expect(await listRuns(daemon, 'skips')).toMatchObject([missed]);
    expect((await listNextTimes(daemon, 'skips'))[0]).toBe('2030-05-01T12:00');
  }
  expect((await daemon.get('/api/schedules/once')).state).toBe('finished');
});

describe('at daylight saving transitions', () => {
  test.each([
    {
      cron: '30 2 * * *',
      before: '2027-03-14T06:00:00Z',
      due: '2027-03-14T07:00',
      after: ['07:29:59', '08:10:00'],
      next: '2027-03-15T06:30',
    },
    {
      cron: '30 1 * * *',
      before: '2027-11-07T04:00:00Z',
      due: '2027-11-07T05:30',
      after: ['06:10:00', '06:40:00'],
      next: '2027-11-08T06:30',
    },
  ])(
    '$cron in New York runs once on $due, however often Troupe restarts',
    async ({ cron, before, due, after, next }) => {
      const daemon = await startAt(new Daemon().configure(CONFIG), before);
      await addSchedule(daemon, 'daily', { cron, timezone: NEW_YORK, message: 'work' });
      expect((await listNextTimes(daemon, 'daily')).slice(0, 2)).toEqual([due, next]);
      for (const time of after) {
        await startAt(daemon, `${due.slice(0, 10)}T${time}Z`);
        await expect
          .poll(() => listRuns(daemon, 'daily'))
          .toMatchObject([{ status: 'missed', times: 1 }, { status: 'succeeded' }]);
        expect((await listNextTimes(daemon, 'daily'))[0]).toBe(next);
      }
    },
  );

  test('a daily pattern is due once per local day, regardless of the query time', async () => {
    const zones = fc.constantFrom(NEW_YORK, 'Europe/Berlin', 'Australia/Lord_Howe');
    const edges = fc.constantFrom('03-12', '03-26', '04-02', '10-01', '10-29', '11-05');
    const cases = fc.property(
      zones,
      edges,
      fc.nat(4),
      fc.nat(59),
      fc.nat(7200),
      async (timezone, edge, hour, minute, late) => {
        const calendar = await createCalendar({ cron: `${minute} ${hour} * * *`, timezone }, 0);
        const times = listDueTimes(calendar, calendar(Date.parse(`2027-${edge}`)), 4);
        const days = times.map((time) =>
          Date.parse(new Date(time).toLocaleDateString('sv', { timeZone: timezone })),
        );
        expect(days.map((day) => (day - days[0]) / 86_400_000)).toEqual([0, 1, 2, 3]);
        expect(times.slice(0, 3).map((time) => calendar(time + late * 1000))).toEqual(times.slice(1));
      },
    );
    await fc.assert(cases, { seed: 24, numRuns: 200 });
  });
});

test('serve --paused and pause --all hold every schedule until resume --all, also across a crash', async () => {
  const daemon = await startAt(new Daemon().configure(CONFIG), '2030-05-01T08:30:00Z');
  await addSchedule(daemon, 'hourly', { ...HOURLY, message: 'work' });
  await startAt(daemon, '2030-05-01T10:45:00Z', '--paused');
  expect(await daemon.get('/api/schedules')).toMatchObject({ held: true, schedules: [{ last_run: null }] });
  await daemon.runCli('tasks', 'resume', '--all');
  await expect.poll(() => listRuns(daemon, 'hourly')).toMatchObject([{ times: 2 }, { status: 'succeeded' }]);
  await daemon.runCli('tasks', 'pause', '--all');
  await startAt(daemon, '2030-05-01T12:45:00Z');
  expect((await daemon.get('/api/schedules')).held).toBe(true);
  expect(await listRuns(daemon, 'hourly')).toHaveLength(2);
  await daemon.runCli('tasks', 'resume', '--all');
  await daemon.crashAndRestart();
  expect((await daemon.get('/api/schedules')).held).toBe(false);
});

test('a command that exceeds its timeout is killed, and its run fails', async () => {
  const daemon = await startDaemon(CONFIG);
  await addSchedule(daemon, 'hung', { ...HOURLY, command: 'sleep 600', timeout_seconds: 0.5 });
  await runNow(daemon, 'hung');
  await expect
    .poll(() => listRuns(daemon, 'hung'))
    .toMatchObject([{ status: 'failed', detail: 'Timed out after 0.5 s.' }]);
  await expect.poll(() => daemon.get('/api/runtime/tasks')).toMatchObject({ running: [], unreaped: [] });
});

test('resuming a schedule keeps a queued manual run', async () => {
  const daemon = await startDaemon(CONFIG);
  await addSchedule(daemon, 'busy', { ...HOURLY, message: 'x', agent: 'slow', on_overlap: 'queue' });
  for (const verb of ['pause', 'run', 'run', 'resume']) await daemon.post(`/api/schedules/busy/${verb}`);
  expect(await listStatuses(daemon, 'busy')).toEqual(['running', 'waiting']);
});

test('on_overlap applies to a second and a third run, including after a crash', async () => {
  const daemon = await startDaemon(CONFIG);
  for (const policy of ['skip', 'queue', 'replace', 'allow']) {
    await addSchedule(daemon, policy, { ...HOURLY, message: 'x', agent: 'slow', on_overlap: policy });
    await runNow(daemon, policy);
    await runNow(daemon, policy);
  }
  await expect.poll(() => listStatuses(daemon, 'replace')).toEqual(['cancelled', 'running']);
  expect(await listStatuses(daemon, 'allow')).toEqual(['running', 'running']);

  await daemon.crashAndRestart();
  for (const name of ['skip', 'queue']) await runNow(daemon, name);
  expect(await listStatuses(daemon, 'skip')).toEqual(['running', 'skipped', 'skipped']);
  expect(await listStatuses(daemon, 'queue')).toEqual(['running', 'waiting', 'skipped']);
  await daemon.post(`/api/runtime/tasks/${(await listRuns(daemon, 'queue'))[0].work_id}/kill`);
  await expect.poll(() => listStatuses(daemon, 'queue')).toEqual(['cancelled', 'running', 'skipped']);
});

test('a manually retried run is active again, and the next run overlaps it', async () => {
  const replies = [{ status: 401 }];
  const { daemon } = await startModelDaemon(() => replies.shift() ?? HANG);
  await addSchedule(daemon, 'again', { ...HOURLY, message: 'x', on_overlap: 'queue' });
  const { work_id } = await runNow(daemon, 'again');
  await expect.poll(() => listStatuses(daemon, 'again')).toEqual(['failed']);

  expect((await daemon.post(`/api/jobs/${work_id}/retry`)).status).toBe(202);
  expect(await runNow(daemon, 'again')).toMatchObject({ status: 'waiting' });
  expect(await listStatuses(daemon, 'again')).toEqual(['running', 'waiting']);
  await daemon.post(`/api/runtime/tasks/${work_id}/kill`);
  await expect.poll(() => listStatuses(daemon, 'again')).toEqual(['cancelled', 'running']);
});

test('a command’s result is sent to its channel, and an interrupted command is not rerun', async () => {
  const hook = await startWebhook();
  const daemon = await startDaemon({ ...CONFIG, channels: { ops: hook.config } }, { env: hook.env });
  const commands = { good: 'echo fine', bad: 'exit 3', cut: 'echo ran >> log; sleep 600' };
  for (const [name, command] of Object.entries(commands))
    await addSchedule(daemon, name, {
      ...HOURLY,
      command,
      deliver: { channel: 'ops', recipient: 'default' },
    });
  for (const name of Object.keys(commands)) await runNow(daemon, name);
  await expect
    .poll(async () => (await daemon.get('/api/channels/ops/messages')).messages)
    .toMatchObject([{ state: 'sent' }, { state: 'sent' }]);
  const readLog = () => readFileSync(join(daemon.workspace, 'log'), 'utf8');
  await expect.poll(readLog).toBe('ran\n');

  await daemon.crashAndRestart();
  await expect
    .poll(() => hook.texts().sort())
    .toEqual([
      expect.stringMatching(/^bad \(failed\):\n.*3/),
      expect.stringMatching(/^cut \(failed\):\n.*outcome is unknown/),
      expect.stringMatching(/^good:\nfine/),
    ]);
  expect(await listStatuses(daemon, 'cut')).toEqual(['failed']);
  expect(readLog()).toBe('ran\n');
});

test('a schedule ignores the runs of a deleted schedule of the same name, including after a crash', async () => {
  const hook = await startWebhook();
  const channels = { ops: { ...hook.config, allow: ['old', 'new'] } };
  const daemon = await startDaemon({ ...CONFIG, channels }, { env: hook.env });
  const createDefinition = (recipient) => ({
    ...HOURLY,
    message: recipient,
    deliver: { channel: 'ops', recipient },
  });
  await addSchedule(daemon, 'report', { ...createDefinition('old'), agent: 'slow', on_overlap: 'allow' });
  const orphans = [await runNow(daemon, 'report'), await runNow(daemon, 'report')];
  await daemon.request('DELETE', '/api/schedules/report');
  await addSchedule(daemon, 'report', createDefinition('new'));

  await daemon.post(`/api/runtime/tasks/${orphans[0].work_id}/kill`);
  await daemon.crashAndRestart();
  expect((await daemon.get('/api/schedules/report')).running).toEqual([]);
  await daemon.post(`/api/runtime/tasks/${orphans[1].work_id}/kill`);
  await runNow(daemon, 'report');
  await expect.poll(hook.texts).toContain('report:\nDid: new');
  expect(hook.sent).toHaveLength(1);
});

test('a run that cannot start is recorded with the reason', async () => {
  const daemon = await startDaemon(CONFIG);
  await addSchedule(daemon, 'orphan', { ...HOURLY, message: 'x', agent: 'slow' });
  await daemon.configure(createPlaybookConfig({ main: [{ say: 'x' }] })).crashAndRestart();
  expect(await runNow(daemon, 'orphan')).toMatchObject({
    status: 'failed',
    detail: expect.stringContaining('no agent named "slow"'),
  });
});

test('history keeps the last 200 entries, and any run that has not ended', async () => {
  const daemon = await startDaemon(CONFIG);
  await addSchedule(daemon, 'busy', { ...HOURLY, message: 'x', agent: 'slow' });
  await Promise.all(Array.from({ length: 230 }, () => runNow(daemon, 'busy')));
  expect(await listStatuses(daemon, 'busy')).toEqual(['running', ...Array(200).fill('skipped')]);
});

test('an edit moves the next time only if it changes the timing', async () => {
  const daemon = await startDaemon(CONFIG);
  const { next_unix_ms } = await addSchedule(daemon, 'report', { ...HOURLY, message: 'old' });
  const put = async (fields) =>
    (await daemon.request('PUT', '/api/schedules/report', { name: 'report', ...fields })).body;
  expect(await put({ ...HOURLY, message: 'new' })).toMatchObject({
    next_unix_ms,
    definition: { message: 'new' },
  });
  expect((await put({ every_seconds: 60, message: 'new' })).next_unix_ms[0]).toBeLessThan(next_unix_ms[0]);
});

test('an invalid schedule is rejected with the cause', async () => {
  const daemon = await startDaemon(CONFIG);
  await addSchedule(daemon, 'taken', { ...HOURLY, message: 'x' });
  const cases = [
    [{}, 400, /exactly one of cron/],
    [{ ...HOURLY, cron: '* * * * *' }, 400, /exactly one of cron/],
    [{ cron: '61 * * * *' }, 400, /minute: 61/],
    [{ cron: '2031-01-01T00:00:00' }, 400, /not a cron pattern/],
    [{ cron: '0 0 30 2 *' }, 400, /never due/],
    [{ cron: '@daily', timezone: 'Mars/Olympus' }, 400, /not a time zone/],
    [{ at: '2001-01-01T00:00:00Z' }, 400, /in the past/],
    [{ at: '2091-01-01T00:00:00' }, 400, /with its offset/],
    [{ ...HOURLY, command: 'true' }, 400, /exactly one of message and command/],
    [{ ...HOURLY, message: undefined, command: 'true', agent: 'main' }, 400, /takes no agent/],
    [{ ...HOURLY, agent: 'nope' }, 400, /no agent named/],
    [{ ...HOURLY, on_miss: 'skip' }, 400, /on_miss/],
    [{ ...HOURLY, deliver: { channel: 'nope', recipient: 1 } }, 404, /no channel "nope"/],
    [{ ...HOURLY, name: 'taken' }, 409, /already exists/],
  ];
  for (const [fields, status, error] of cases) {
    const response = await daemon.post('/api/schedules', { name: 'new', message: 'x', ...fields });
    expect(response).toMatchObject({ status, body: { error: expect.stringMatching(error) } });
  }
  expect((await daemon.get('/api/schedules')).total).toBe(1);
});

test('the command line adds, runs, lists, pauses and deletes a schedule', async () => {
  const daemon = await startDaemon(CONFIG);
  const cli = async (...args) => (await daemon.runCli('schedules', ...args)).stdout;
  expect(await cli('add', 'disk', '--every', '15m', '--command', 'echo full')).toMatch(
    /^disk is active.\n {2}due /,
  );
  expect(await cli('run', 'disk')).toMatch(/^Started as w\d+/);
  await expect.poll(() => cli('history', 'disk')).toMatch(/succeeded +manual +w\d+ +full/);
  expect(await cli('pause', 'disk')).toBe('disk is paused.\n');
  expect(await cli()).toMatch(/disk +paused +every 15m00s +- +succeeded +echo full/);
  await cli('delete', 'disk');
  await daemon.crashAndRestart();
  expect(await cli()).toBe('Nothing is scheduled.\n');
});
