import { Daemon, startDaemon } from '../harness/daemon.js';
import { fillWithJobs } from '../harness/load.js';
import { sampleAlternately, assertCount, measureMs } from '../harness/timing.js';

/** Events are getWorkId from 1, so the last one of the newest job gives their count. */
async function countEvents(daemon) {
  const [newest] = (await daemon.get('/api/jobs?limit=1')).jobs;
  return newest ? (await daemon.get(`/api/runtime/tasks/${newest.work_id}/events`)).next : 0;
}

export async function measure(context) {
  const events = context.selectSize(1_000_000, 1000);
  const full = await startDaemon(context);
  while ((await countEvents(full)) < events) await fillWithJobs(full, events / 100);
  await full.stop();

  const startUp = (daemon) => async () => {
    const ms = await measureMs(async () => (await daemon.start()).get('/api/runtime/tasks'));
    await daemon.stop();
    return ms;
  };
  const samples = await sampleAlternately(context.selectSize(9, 1), {
    troupe: startUp(full),
    peer: startUp(new Daemon(context)),
  });
  assertCount('jobs still stored', await (await full.start()).countSucceededJobs(), full.responseCount);

  const work = `Start-up with ${events.toLocaleString('en-US')} events`;
  return [{ work, unit: 'ms', peerName: 'An empty store', ...samples, goal: { within: 2 } }];
}
