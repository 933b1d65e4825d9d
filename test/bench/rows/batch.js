import { assertWaiting, kill, startBatch } from '../harness/batches.js';
import { startDaemon } from '../harness/daemon.js';
import { startPeer, startRedis } from '../harness/peers.js';
import { sampleAlternately, assertCount, measureMs, measureCall } from '../harness/timing.js';

export async function measure(context) {
  const size = context.selectSize(10_000, 100);
  const flow = await startPeer(context, 'bullmq-flow', await startRedis(context, 'everysec'), size);
  const daemon = await startDaemon(context);

  const samples = await sampleAlternately(context.selectSize(21, 1), {
    async troupe() {
      const start = await measureCall(() => startBatch(daemon, size));
      await assertWaiting(daemon, size);
      const end = await measureCall(() => kill(daemon, start.value));
      assertCount('members killed', end.value.length, size);
      await assertWaiting(daemon, 0);
      return { Start: start.ms, Kill: end.ms };
    },
    async peer() {
      const Start = await measureMs(() => flow.call('start'));
      const before = await flow.call('counts');
      assertCount('active BullMQ jobs', before.active, size);
      const Kill = await measureMs(() => flow.call('kill'));
      assertCount('cancelled BullMQ jobs', (await flow.call('counts')).failed - before.failed, size);
      return { Start, Kill };
    },
  });

  return ['Start', 'Kill'].map((phase) => ({
    work: `${phase} ${size.toLocaleString('en-US')} waiting members`,
    unit: 'ms',
    troupe: samples.troupe.map((sample) => sample[phase]),
    peerName: 'BullMQ flow',
    peer: samples.peer.map((sample) => sample[phase]),
    goal: { faster: 2 },
  }));
}
