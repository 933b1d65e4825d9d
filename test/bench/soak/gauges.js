import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { openConsole } from '../harness/browser.js';
import { listProcessesIn } from '../harness/procfs.js';
import { median } from '../harness/timing.js';

export const MIN_MINUTES = 10;
const MB = 2 ** 20;

/** Opens the console in Chromium, and returns a function that reads the page's heap after a collection. */
async function watchPageHeap(context, daemon) {
  const page = await openConsole(context, daemon);
  const devtools = await page.context().newCDPSession(page);
  return async () => {
    await devtools.send('HeapProfiler.collectGarbage');
    return (await devtools.send('Runtime.getHeapUsage')).usedSize / MB;
  };
}

/** The database with its write-ahead log. Archives are meant to grow, and are left out. */
const getDatabaseBytes = (dataDir) =>
  readdirSync(dataDir)
    .filter((file) => file.startsWith('troupe.db'))
    .reduce((sum, file) => sum + statSync(join(dataDir, file)).size, 0);

/** `tolerance` is the expected variation of a gauge due to work in flight. */
export async function createGauges(context, daemon) {
  const { pid } = daemon.program.child;
  const browserHeap = await context.runOptional('The console', () => watchPageHeap(context, daemon));
  return [
    {
      name: 'Heap after GC, MB',
      tolerance: 1,
      read: async () => (await daemon.getMemoryUsage()).heapUsed / MB,
    },
    { name: 'RSS, MB', tolerance: 10, read: async () => (await daemon.getMemoryUsage()).rss / MB },
    { name: 'Descriptors', tolerance: 12, read: () => readdirSync(`/proc/${pid}/fd`).length },
    { name: 'Processes', tolerance: 12, read: () => listProcessesIn(daemon.workspace).length },
    { name: 'Database, MB', tolerance: 1, read: () => getDatabaseBytes(daemon.dataDir) / MB },
    { name: 'Browser heap after GC, MB', tolerance: 1, read: browserHeap },
  ]
    .filter(({ read }) => read)
    .map((gauge) => ({ ...gauge, points: [] }));
}

/** The first third is warm-up. Medians ignore the saw-tooth of collection and retention. */
export function evaluate({ name, tolerance, points }) {
  const third = Math.floor(points.length / 3);
  const level = (part) => median(part.map(({ value }) => value));
  const before = level(points.slice(-2 * third, -third));
  const after = level(points.slice(-third));
  const verdict = after - before <= Math.max(tolerance, before * 0.05) ? 'level' : 'growing';
  return { name, points, before, after, verdict };
}
