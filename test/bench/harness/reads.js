import { kill } from './batches.js';
import { sampleAlternately, measureMs } from './timing.js';

/** Measures reads that must each respond within 100 ms, and a kill that is concurrent with them. */
export async function measureReads(context, daemon, paths) {
  const rounds = context.selectSize(21, 1);
  const read = (path) => daemon.send('GET', path);
  const lines = [];
  for (const [work, path] of Object.entries(paths)) {
    const samples = await sampleAlternately(rounds, { troupe: () => measureMs(() => read(path)) });
    lines.push({ work, unit: 'ms', ...samples, goal: { under: 100 } });
  }

  const timeKill = (concurrentPaths) => async () => {
    const { run_id } = await daemon.post('/api/runs', { task: 'Wait.', agent: 'wait' });
    const reads = concurrentPaths.map(read);
    // Sent after the reads, so that it includes any time for which they block the daemon.
    const ms = await measureMs(() => kill(daemon, run_id));
    await Promise.all(reads);
    return ms;
  };
  const samples = await sampleAlternately(rounds, {
    troupe: timeKill(Object.values(paths)),
    peer: timeKill([]),
  });
  return [
    ...lines,
    {
      work: 'A kill during all of these',
      unit: 'ms',
      peerName: 'With none',
      ...samples,
      goal: { under: 100 },
    },
  ];
}
