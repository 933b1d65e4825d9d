import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import Database from 'better-sqlite3';
import { Histogram } from '../../../runtime/extensions/analytics/histogram.ts';
import { getPeriodStart } from '../../../runtime/extensions/analytics/periods.ts';
import { buildReport } from '../../../runtime/extensions/analytics/report.ts';
import { listMatchingRuns, AnalyticsRunsQuery } from '../../../runtime/extensions/analytics/runs.ts';
import { OPERATOR } from '../../../runtime/tree/caller.ts';
import { startAgent } from '../../../runtime/operations/commands/jobs.ts';
import { openRuntime } from '../memory/fixtures.ts';

const startEchoAgent = (runtime, task) =>
  startAgent(runtime, { task, model: 'playbook/echo' }, { caller: OPERATOR });

test('merged histograms give each percentile within 4.5%', async () => {
  const durations = fc.array(fc.array(fc.integer({ min: 1, max: 1e9 }), { minLength: 1 }), { minLength: 1 });
  await fc.assert(
    fc.property(durations, fc.integer({ min: 1, max: 100 }), (parts, rank) => {
      const merged = new Histogram();
      for (const part of parts) {
        const histogram = new Histogram();
        for (const ms of part) histogram.record(ms);
        merged.merge(histogram.serialize());
      }
      const sorted = parts.flat().sort((a, b) => a - b);
      const exact = sorted[Math.ceil((sorted.length * rank) / 100) - 1];
      expect(Math.abs(merged.getPercentile(rank) - exact)).toBeLessThanOrEqual(exact * 0.045 + 0.5);
    }),
    { seed: 7 },
  );
});

test('days begin at midnight UTC, and weeks on Monday', () => {
  const sunday = Date.parse('2026-03-08T23:59:59Z');
  expect(
    ['hour', 'day', 'week'].map((step) => new Date(getPeriodStart(step, sunday)).toISOString().slice(0, 16)),
  ).toEqual(['2026-03-08T23:00', '2026-03-08T00:00', '2026-03-02T00:00']);
});

test('a commit that fails and is retried is counted once', async () => {
  const { runtime } = await openRuntime();
  await startEchoAgent(runtime, 'hello').waitForEnd();
  const flush = vi.fn().mockImplementationOnce(() => {
    throw new Database.SqliteError('database or disk is full', 'SQLITE_FULL');
  });
  runtime.store.scheduleFlush({ flush });
  await runtime.store.committed();
  expect(flush).toHaveBeenCalledTimes(2);
  expect((await buildReport(runtime.store, { step: 'hour', periods: 2 })).totals).toMatchObject({
    runs: 1,
    model_calls: 1,
  });
});

test('runs are ranked correctly across distant work ids', async () => {
  const { runtime } = await openRuntime();
  for (const size of [3, 5, 1, 4, 2]) {
    runtime.tree.ids.last += 3000;
    await startEchoAgent(runtime, `${size} ${'word '.repeat(size * 20)}`).waitForEnd();
  }
  await runtime.store.committed();
  const getPage = async (order, offset) => {
    const { runs } = await listMatchingRuns(runtime, {
      ...AnalyticsRunsQuery.parse({ order }),
      offset,
      limit: 2,
    });
    return runs.map(({ task }) => task[0]).join('');
  };
  expect(await Promise.all([0, 2, 4].map((offset) => getPage('tokens', offset)))).toEqual(['54', '32', '1']);
  expect(await Promise.all([0, 2, 4].map((offset) => getPage('newest', offset)))).toEqual(['24', '15', '3']);
});
