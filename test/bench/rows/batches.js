import { assertWaiting, kill, startBatch } from '../harness/batches.js';
import { startDaemon } from '../harness/daemon.js';
import { sampleAlternately, assertCount, measureMs } from '../harness/timing.js';

export async function measure(context) {
  const size = context.selectSize(10_000, 50);

  // A daemon for each side, so that one batch does not pay for collecting what ten left behind.
  const startAndKill = (daemon, count) => async () => {
    const batches = [];
    const starting = await measureMs(async () => {
      while (batches.length < count) batches.push(await startBatch(daemon, size));
    });
    await assertWaiting(daemon, count * size);
    const killing = await measureMs(async () => {
      for (const batch of batches) assertCount('members killed', (await kill(daemon, batch)).length, size);
    });
    await assertWaiting(daemon, 0);
    return starting + killing;
  };
  const samples = await sampleAlternately(context.selectSize(3, 1), {
    troupe: startAndKill(await startDaemon(context), 10),
    peer: startAndKill(await startDaemon(context), 1),
  });

  const work = `Start and kill ten batches of ${size.toLocaleString('en-US')}`;
  return [{ work, unit: 'ms', peerName: 'One such batch', ...samples, goal: { within: 12 } }];
}
