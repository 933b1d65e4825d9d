import { getPeriodStart } from '../../../dist/runtime/extensions/analytics/periods.js';
import { RollupBuffer } from '../../../dist/runtime/extensions/analytics/rollups.js';
import { Runtime } from '../../../dist/runtime/runtime.js';
import { Daemon } from '../harness/daemon.js';
import { fillWithJobs } from '../harness/load.js';
import { measureReads } from '../harness/reads.js';
import { assertCount } from '../harness/timing.js';

const HOUR_MS = 3_600_000;
const SERIES_COUNT = 12;
const RUNS_PER_HOUR = 10;

/** Writes the rollups of `hours` of archived work, through the runtime's own write path. */
async function seedRollups({ dataDir, configFile }, hours) {
  const runtime = await Runtime.open({ dataDir, configFile });
  const rollups = new RollupBuffer();
  for (let hoursAgo = 1; hoursAgo <= hours; hoursAgo++) {
    const hour = getPeriodStart('hour', Date.now()) - hoursAgo * HOUR_MS;
    for (let series = 0; series < SERIES_COUNT; series++) {
      const { aggregate } = rollups.getRollup(
        hour,
        `agent${series % 6}`,
        `local/model${series % 4}`,
        `v${hoursAgo >> 10}`,
      );
      Object.assign(aggregate.counts, {
        succeeded: RUNS_PER_HOUR,
        calls: 30,
        inputTokens: 9000,
        usd: 0.4,
        archived: 1,
      });
      for (let run = 0; run < RUNS_PER_HOUR; run++)
        aggregate.latency.record(100 * 1.01 ** ((hoursAgo * 31 + run * 67) % 700));
      for (const tool of ['shell', 'read_file', 'edit_file']) aggregate.countTool(tool, 8, 1);
    }
  }
  runtime.store.scheduleFlush({ flush: () => rollups.write(runtime.store) });
  await runtime.close();
}

export async function measure(context) {
  const { jobs, hours } = context.selectSize({ jobs: 200_000, hours: 8760 }, { jobs: 200, hours: 48 });
  const daemon = new Daemon(context, { retention: { max_megabytes: 100_000 } });
  await seedRollups(daemon, hours);
  await daemon.start();
  await fillWithJobs(daemon, jobs);

  const year = 'step=week&periods=54';
  const { totals } = await daemon.get(`/api/analytics?${year}`);
  assertCount('runs', totals.runs, jobs + hours * SERIES_COUNT * RUNS_PER_HOUR);
  const [newest] = (await daemon.get('/api/analytics/runs?limit=1')).runs;
  const { events } = await daemon.get(`/api/runtime/tasks/${newest.work_id}/events`);
  const size = `${(events.length * jobs).toLocaleString('en-US')} events`;

  return measureReads(context, daemon, {
    [`Analytics of 24 hours, over ${size}`]: '/api/analytics',
    'Analytics of 30 days': '/api/analytics?step=day&periods=30',
    'Analytics of a year': `/api/analytics?${year}`,
    "The year's failed runs": `/api/analytics/runs?${year}&having=failed`,
    "The year's costliest runs": `/api/analytics/runs?${year}&having=called_model&order=cost`,
  });
}
