import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Daemon, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { startWebhook } from '../../support/webhooks.ts';

const CONFIG = createPlaybookConfig({ main: [{ say: 'Done.' }] });
const HOUR_MS = 3_600_000;
const HOURLY = { every_seconds: 3600 };
const DELIVER = { deliver: { channel: 'ops', recipient: 'default' } };

async function addSchedule(daemon, name, fields) {
  const { status, body } = await daemon.post('/api/schedules', { name, ...fields });
  expect(status, body.error).toBe(201);
  return body;
}
const getSchedule = (daemon, name) => daemon.get(`/api/schedules/${name}`);
const listRuns = async (daemon, name) => (await daemon.get(`/api/schedules/${name}/runs`)).runs;
const runNow = async (daemon, name) => (await daemon.post(`/api/schedules/${name}/run`)).body;

/** Starts a daemon whose wall clock can be shifted with `setClockOffset(ms)`. */
async function startWithClock(config = CONFIG, env = {}) {
  const daemon = new Daemon({ env }).configure(config);
  const file = join(daemon.root, 'clock-offset');
  const setClockOffset = (ms) => {
    writeFileSync(`${file}.new`, String(ms));
    renameSync(`${file}.new`, file);
  };
  setClockOffset(0);
  const preload = `import { readFileSync } from 'node:fs'; const { now } = Date;
    Date.now = () => now() + Number(readFileSync(${JSON.stringify(file)}, 'utf8'));`;
  daemon.env.NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(preload)}`;
  return { daemon: await daemon.start(), setClockOffset };
}

test('a failed or interrupted command is reported in its job, row, history, totals and diagnostics', async () => {
  const daemon = await startDaemon(CONFIG);
  await addSchedule(daemon, 'exits', { ...HOURLY, command: 'echo oops; exit 2' });
  await addSchedule(daemon, 'cut', { ...HOURLY, command: 'sleep 600' });
  const exits = await runNow(daemon, 'exits');
  await daemon.waitForEnd(exits.work_id);
  const cut = await runNow(daemon, 'cut');
  await daemon.waitForRow({ kind: 'process', state: 'running' });
  await daemon.crashAndRestart();

  for (const [name, { work_id }, cause] of [
    ['exits', exits, 'oops\n[exit code 2]'],
    ['cut', cut, 'outcome is unknown'],
  ]) {
    expect((await daemon.waitForEnd(work_id)).state).toBe('failed');
    const error = expect.stringContaining(cause);
    expect(await daemon.get(`/api/jobs/${work_id}`)).toMatchObject({ status: 'failed', error });
    expect(await listRuns(daemon, name)).toMatchObject([{ status: 'failed', detail: error }]);
  }
  const { hours } = await daemon.get('/api/overview');
  expect(hours.reduce((sum, { failures }) => sum + failures, 0)).toBe(2);
  expect((await daemon.get('/api/diagnostics')).events).toMatchObject([
    { type: 'job_failed', workId: cut.work_id },
    { type: 'job_failed', workId: exits.work_id },
  ]);
});

describe('when the clock is set back', () => {
  test('after a jump of 48 hours, due times are recomputed and results are delivered', async () => {
    const hook = await startWebhook();
    const { daemon, setClockOffset } = await startWithClock(
      { ...CONFIG, channels: { ops: hook.config } },
      hook.env,
    );
    const at = new Date(Date.now() + 24 * HOUR_MS).toISOString();
    const hourly = await addSchedule(daemon, 'hourly', { ...HOURLY, message: 'x', ...DELIVER });
    await addSchedule(daemon, 'missed-once', { at, message: 'x', on_missed: 'skip' });
    await addSchedule(daemon, 'ran-once', { at, message: 'x' });
    await addSchedule(daemon, 'ticker', { every_seconds: 1, message: 'x' });
    hook.isDown = true;
    setClockOffset(48 * HOUR_MS);
    await expect
      .poll(async () => (await getSchedule(daemon, 'hourly')).last_run?.delivery?.error)
      .toBeTruthy();
    expect((await getSchedule(daemon, 'missed-once')).state).toBe('missed');

    setClockOffset(0);
    hook.isDown = false;
    await expect
      .poll(() => getSchedule(daemon, 'hourly'))
      .toMatchObject({ next_unix_ms: hourly.next_unix_ms });
    expect(await getSchedule(daemon, 'missed-once')).toMatchObject({
      state: 'active',
      next_unix_ms: [Date.parse(at)],
      last_run: null,
    });
    expect((await getSchedule(daemon, 'ran-once')).state).toBe('finished');
    await expect
      .poll(async () => (await listRuns(daemon, 'ticker'))[0].due_at_unix_ms)
      .toBeLessThan(Date.now() + HOUR_MS);
    await expect.poll(hook.texts).toEqual(['hourly:\nDone.']);
  });

  test('by minutes while the daemon is down, the time that just ran is not repeated', async () => {
    const { daemon, setClockOffset } = await startWithClock();
    const { next_unix_ms: times } = await addSchedule(daemon, 'hourly', { ...HOURLY, message: 'x' });
    setClockOffset(HOUR_MS + 60_000);
    await daemon.crashAndRestart();
    await expect.poll(async () => (await getSchedule(daemon, 'hourly')).last_run.status).toBe('succeeded');
    setClockOffset(HOUR_MS - 600_000);
    await daemon.crashAndRestart();
    expect((await getSchedule(daemon, 'hourly')).next_unix_ms[0]).toBe(times[1]);
  });
});

test('a one-time schedule that comes due while paused is missed until it is run manually', async () => {
  const { daemon, setClockOffset } = await startWithClock();
  await addSchedule(daemon, 'once', { at: new Date(Date.now() + HOUR_MS).toISOString(), message: 'x' });
  await daemon.post('/api/schedules/once/pause');
  setClockOffset(2 * HOUR_MS);
  expect((await daemon.post('/api/schedules/once/resume')).body.state).toBe('missed');
  for (const verb of ['pause', 'resume']) await daemon.post(`/api/schedules/once/${verb}`);
  expect(await listRuns(daemon, 'once')).toMatchObject([
    { status: 'missed', detail: expect.stringContaining('was paused') },
  ]);
  await runNow(daemon, 'once');
  expect((await getSchedule(daemon, 'once')).state).toBe('finished');
});

test('a failure is the last run, however many runs were skipped while it ran', async () => {
  const daemon = await startDaemon(CONFIG);
  await addSchedule(daemon, 'slow', { ...HOURLY, command: 'until [ -e go ]; do sleep 0.05; done; exit 1' });
  const { work_id } = await runNow(daemon, 'slow');
  await Promise.all(Array.from({ length: 210 }, () => runNow(daemon, 'slow')));
  writeFileSync(join(daemon.workspace, 'go'), '');
  await daemon.waitForEnd(work_id);
  expect((await getSchedule(daemon, 'slow')).last_run).toMatchObject({ work_id, status: 'failed' });
});

test('a run shows whether its result was delivered, in the API and the CLI', async () => {
  const hook = await startWebhook();
  const daemon = await startDaemon({ ...CONFIG, channels: { ops: hook.config } }, { env: hook.env });
  await addSchedule(daemon, 'report', { ...HOURLY, message: 'x', ...DELIVER });
  const getDelivery = async () => (await getSchedule(daemon, 'report')).last_run.delivery;
  await runNow(daemon, 'report');
  await expect.poll(getDelivery).toEqual({ state: 'sent', error: null });

  hook.next.push([410, 'gone']);
  await runNow(daemon, 'report');
  await expect.poll(getDelivery).toEqual({ state: 'failed', error: 'The webhook answered 410: gone' });
  expect((await daemon.runCli('schedules', 'history', 'report')).stdout).toMatch(
    /succeeded, not delivered.*410: gone/,
  );

  await daemon.configure(CONFIG).post('/api/config/reload');
  await runNow(daemon, 'report');
  await expect
    .poll(getDelivery)
    .toEqual({ state: 'failed', error: 'The channel is no longer in the config.' });
});
