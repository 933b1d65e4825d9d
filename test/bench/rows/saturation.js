import { kill, startBatch } from '../harness/batches.js';
import { startDaemon } from '../harness/daemon.js';
import { postJobs } from '../harness/load.js';
import { sampleAlternately, assertCount, percentile, measureCall } from '../harness/timing.js';

export async function measure(context) {
  const page = context.selectSize(1000, 20);
  const daemon = await startDaemon(context);
  await startBatch(daemon, page);
  await postJobs(daemon, { connections: 64, seconds: context.selectSize(2, 0.1) });

  let probing = true;
  const probes = sampleAlternately(context.selectSize(500, 5), {
    async kills() {
      const { work_id } = await daemon.post('/api/runs', { task: 'Wait.', agent: 'wait' });
      const { ms, value } = await measureCall(() => kill(daemon, work_id));
      assertCount('agents killed', value.length, 1);
      return ms;
    },
    async lists() {
      const { ms, value } = await measureCall(() => daemon.send('GET', `/api/runtime/tasks?limit=${page}`));
      assertCount('rows on the page', JSON.parse(value.text).running.length, page);
      return ms;
    },
  }).finally(() => (probing = false));
  const [{ kills, lists }, load] = await Promise.all([
    probes,
    postJobs(daemon, { connections: 64, shouldContinue: () => probing }),
  ]);
  context.notes.push(`the daemon finished ${Math.round(load.perSecond)} jobs/s meanwhile.`);

  const createLine = (work, samples) => ({
    work,
    unit: 'ms',
    troupe: percentile(samples, 99),
    goal: { under: 100 },
  });
  return [
    createLine('A kill under full load, p99', kills),
    createLine(`A page of ${page.toLocaleString('en-US')} rows under full load, p99`, lists),
  ];
}
