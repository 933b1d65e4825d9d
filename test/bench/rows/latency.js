import { startDaemon } from '../harness/daemon.js';
import { postJobs } from '../harness/load.js';
import { startJobServer, startRedis } from '../harness/peers.js';
import { sampleAlternately, assertCount, median } from '../harness/timing.js';

export async function measure(context) {
  const bullmq = await startJobServer(context, 'bullmq-jobs', await startRedis(context, 'always'));
  const daemon = await startDaemon(context);
  const load = { connections: 1, seconds: context.selectSize(3, 0.2) };
  const p50 = (server) => async () => median((await postJobs(server, load)).latencies);
  const samples = await sampleAlternately(context.selectSize(5, 1), {
    troupe: p50(daemon),
    peer: p50(bullmq),
  });
  for (const server of [daemon, bullmq])
    assertCount('jobs stored', await server.countSucceededJobs(), server.responseCount);

  return [
    {
      work: 'One job alone, p50',
      unit: 'ms',
      peerName: 'BullMQ, appendfsync always',
      ...samples,
      goal: { faster: 2 },
    },
  ];
}
