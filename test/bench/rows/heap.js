import { assertWaiting, startBatch } from '../harness/batches.js';
import { startDaemon } from '../harness/daemon.js';

export async function measure(context) {
  const size = context.selectSize(10_000, 200);
  const daemon = await startDaemon(context, {}, { probe: true });
  let live = 0;
  const measureHeapAfterBatch = async () => {
    await startBatch(daemon, size);
    await assertWaiting(daemon, (live += size));
    return (await daemon.getMemoryUsage()).heapUsed;
  };

  // The first batch also pays for compiled code and caches, so it is the baseline.
  const heaps = [];
  while (heaps.length <= context.selectSize(3, 1)) heaps.push(await measureHeapAfterBatch());
  const troupe = heaps.slice(1).map((heap, index) => (heap - heaps[index]) / size / 1000);
  return [{ work: 'Heap of one waiting agent', unit: 'KB', troupe, goal: { under: 8 } }];
}
