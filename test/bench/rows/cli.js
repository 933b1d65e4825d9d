import { startBatch } from '../harness/batches.js';
import { runNode, startDaemon } from '../harness/daemon.js';
import { sampleAlternately, assertCount, measureMs, measureCall } from '../harness/timing.js';

const AGENTS = 20;

export async function measure(context) {
  const daemon = await startDaemon(context);
  await startBatch(daemon, AGENTS);
  const samples = await sampleAlternately(context.selectSize(31, 1), {
    async troupe() {
      const { ms, value } = await measureCall(() => daemon.runCli('tasks', 'list'));
      assertCount('agents listed', value.stdout.match(/Member \d+/g)?.length, AGENTS);
      return ms;
    },
    peer: () => measureMs(() => runNode(['-e', '0'])),
  });
  return [
    { work: '`troupe tasks list`', unit: 'ms', peerName: '`node -e 0`', ...samples, goal: { within: 3 } },
  ];
}
