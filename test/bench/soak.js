import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { startDaemon } from './harness/daemon.js';
import { describeMachine, formatTable } from './harness/report.js';
import { BENCH, BenchContext } from './harness/context.js';
import { CONFIG, runActivities } from './soak/activities.js';
import { createGauges, evaluate, MIN_MINUTES } from './soak/gauges.js';
import { plot } from './soak/plot.js';

const PLOT = join(BENCH, '../../docs/images/soak.svg');
const SAMPLES = 180;

const { values } = parseArgs({ options: { minutes: { type: 'string', default: '30' } } });
const minutes = Number(values.minutes);
if (!(minutes >= 1 && Number.isFinite(minutes))) {
  console.error(`--minutes must be a number of at least 1, not "${values.minutes}".`);
  process.exit(2);
}

async function sample(gauges, signal) {
  const start = Date.now();
  const intervalMs = Math.max(2000, (minutes * 60_000) / SAMPLES);
  for (let due = intervalMs; due <= minutes * 60_000 + 1; due += intervalMs) {
    // Jittered, so that the samples do not align with the period of the workload.
    await sleep(Math.max(0, start + due - Math.random() * 2000 - Date.now()), undefined, { signal });
    for (const { read, points } of gauges)
      points.push({ minute: (Date.now() - start) / 60_000, value: await read() });
    const readings = gauges.map(({ name, points }) => `${name} ${points.at(-1).value.toFixed(1)}`);
    console.error(`${(due / 60_000).toFixed(1)} min: ${readings.join(', ')}`);
  }
}

const context = new BenchContext();
const controller = new AbortController();
try {
  const daemon = await startDaemon(
    context,
    { ...CONFIG, retention: { max_age_days: 1 / 1440 } },
    { probe: true },
  );
  const gauges = await createGauges(context, daemon);
  const [done] = await Promise.all([
    runActivities(context, daemon, controller.signal),
    sample(gauges, controller.signal).then(() => controller.abort()),
  ]);

  const verdicts = gauges.map(evaluate);
  mkdirSync(dirname(PLOT), { recursive: true });
  writeFileSync(PLOT, plot(verdicts, minutes, [`In ${minutes} min: ${done}.`, describeMachine()]));
  const rows = verdicts.map(({ name, before, after, verdict }) => [
    name,
    before.toFixed(1),
    after.toFixed(1),
    verdict,
  ]);
  console.log(formatTable(['Gauge', 'Middle third', 'Last third', 'Verdict'], rows));
  console.log([`\nDid ${done}.`, ...context.notes, `The plot is ${PLOT}.`].join('\n'));
  if (minutes < MIN_MINUTES) console.log(`Under ${MIN_MINUTES} minutes, the verdicts mean little.`);
  process.exitCode = verdicts.every(({ verdict }) => verdict === 'level') ? 0 : 1;
} finally {
  controller.abort();
  await context.close();
}
