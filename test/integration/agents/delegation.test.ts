import { describe, expect, test } from 'vitest';
import { MODES, runToEnd, useModes } from '../../support/modes.ts';
import {
  createLatch,
  HANG,
  requestJoin,
  requestSpawn,
  requestSpawnBatch,
  startModelDaemon,
} from '../../support/model-daemon.ts';

const startInMode = useModes();
const REGIONS = ['north', 'south', 'east'];
const WAITING = { text: 'I will continue when they report.' };

/** A model that delegates to three sub-agents, and answers when it has received all three results. */
const createDelegatingModel =
  (childReply) =>
  async ({ task, step, messages }) => {
    if (REGIONS.includes(task)) return childReply(task);
    if (step === 0) return { calls: REGIONS.flatMap((region) => requestSpawn(region).calls) };
    const reports = messages.filter(({ text }) => text.startsWith('Sub-agent'));
    return reports.length < 3 ? WAITING : { text: reports.map(({ text }) => text).join('\n') };
  };

describe.each(MODES)('in %s mode', (mode) => {
  test('a job parks until its sub-agents report, and its result is its last answer', async () => {
    const latch = createLatch();
    const { daemon } = await startInMode(
      mode,
      createDelegatingModel(async (region) => (await latch.opened, { text: `${region} is fine` })),
    );
    const job = daemon.post('/webhook', { message: 'survey' });
    await daemon.waitForRow({ job_kind: 'webhook', parked_on: 'join' });

    latch.open();

    const { response } = (await job).body;
    for (const region of REGIONS) expect(response).toContain(`${region} is fine`);
    expect(await daemon.listRows()).toEqual([]);
  });
});

test('a parked run survives a crash, reads a steer, and is notified of failed and killed children', async () => {
  const latch = createLatch();
  const { daemon, listRequests } = await startModelDaemon(
    createDelegatingModel(async (region) =>
      region === 'north' ? HANG : (await latch.opened, region === 'south' ? { status: 400 } : { text: 'ok' }),
    ),
  );
  const { run_id, work_id } = await daemon.startRun('survey');
  await daemon.waitForRow({ id: work_id, parked_on: 'join' });
  await daemon.crashAndRestart();
  await daemon.waitForRow({ id: work_id, parked_on: 'join' });
  expect(listRequests('survey')).toHaveLength(2);

  const steer = { message: 'Include costs.', mode: 'next' };
  const { body } = await daemon.post(`/api/runtime/tasks/${run_id}/message?wait=delivered`, steer);
  expect(body.state).toBe('delivered');
  latch.open();
  await daemon.post(`/api/runtime/tasks/${(await daemon.waitForRow({ name: 'sub-agent: north' })).id}/kill`);

  const { result } = await daemon.waitForEnd(run_id);
  for (const report of ['(north) was killed', '(south) failed', '(east) finished'])
    expect(result).toContain(report);
});

test('a batch member waits for its own sub-agents, so a join returns its final answer', async () => {
  const member = createDelegatingModel((region) => ({ text: `${region} is fine` }));
  const { daemon } = await startModelDaemon((request) =>
    request.task === 'top'
      ? ([requestSpawnBatch(['survey'])][request.step] ??
        (request.step === 1 ? requestJoin(request.last) : request.last))
      : member(request),
  );

  const run = await runToEnd(daemon, 'top');

  expect(JSON.parse(run.result).completed[0].output).toContain('east is fine');
  expect(run.unjoined_batches).toBeUndefined();
});

test('a batch that is never joined continues, and the result counts it', async () => {
  const { daemon } = await startModelDaemon(({ task, step }) =>
    task === 'member' ? HANG : step === 0 ? requestSpawnBatch(['member', 'member']) : { text: 'launched' },
  );

  const { body } = await daemon.post('/webhook', { message: 'launch' });

  expect(body).toMatchObject({ response: 'launched', unjoined_batches: 1 });
  expect(await daemon.listRows()).toHaveLength(2);
  expect((await daemon.runCli('run', 'launch')).stderr).toContain('did not join 1 of its batches');
});

test('a model may wait for each of many sub-agents with an empty reply', async () => {
  const latches = Array.from({ length: 6 }, createLatch);
  const { daemon } = await startModelDaemon(async ({ task, step, messages }) => {
    if (task !== 'survey') return (await latches[task].opened, { text: 'ok' });
    if (step === 0) return { calls: latches.flatMap((_, index) => requestSpawn(`${index}`).calls) };
    const reportCount = messages.filter(({ text }) => text.startsWith('Sub-agent')).length;
    return { text: reportCount < latches.length ? '' : 'all reported' };
  });
  const { run_id, work_id } = await daemon.startRun('survey');

  for (const [index, { open }] of latches.entries()) {
    await daemon.waitForRow({ id: work_id, parked_on: 'join', steps: index + 2 });
    open();
  }

  expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: 'all reported' });
});
