import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { RateLimiter } from '../../../runtime/models/rate-limiter.ts';
import { createFixedWindow, createSlidingWindow, createTokenBucket } from '../../support/admission.js';
import { runToEnd } from '../../support/modes.ts';
import { requestJoin, requestSpawnBatch, startModelDaemon } from '../../support/model-daemon.ts';

const REJECTED = { status: 429, headers: { 'retry-after': '1' } };

describe('on a simulated clock', () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

  /** Retries each request until it is admitted. Returns the send times and the number of rejections. */
  async function simulate(requestCount, { isAdmitted = (_) => true, limits = {}, tokenCount = 100 }) {
    const limiter = new RateLimiter(() => ({ concurrency: 64, ...limits }));
    const startedAt = performance.now();
    const sentAt = [];
    async function send() {
      for (let result; result?.kind !== 'replied';) {
        const permit = await limiter.acquire(1, tokenCount, new AbortController().signal);
        sentAt.push(performance.now() - startedAt);
        await sleep(1 + (sentAt.length % 5));
        const failure = { rateLimited: true, retryAfterMs: 1000 };
        result = isAdmitted(performance.now() - startedAt)
          ? { kind: 'replied', usage: null }
          : { kind: 'failed', failure };
        await sleep(result.kind === 'replied' ? 20 : 2);
        limiter.release(permit, result, tokenCount);
      }
    }
    await Promise.all([vi.runAllTimersAsync(), ...Array.from({ length: requestCount }, send)]);
    return { sentAt, rejectedCount: sentAt.length - requestCount };
  }
  const countPeak = (times, windowMs) =>
    Math.max(
      ...times.map((start) => times.filter((time) => time >= start && time < start + windowMs).length),
    );

  test.for([
    ['a fixed window', createFixedWindow(50)],
    ['a fixed window that is half over', createFixedWindow(50, 500)],
    ['a fixed window that is nearly over', createFixedWindow(50, 900)],
    ['a sliding window', createSlidingWindow(50)],
    ['a token bucket', createTokenBucket(50)],
    ['a token bucket that allows no burst', createTokenBucket(50, 5)],
  ])('the rate adapts to %s of 50 requests a second', async ([, isAdmitted]) => {
    const { sentAt, rejectedCount } = await simulate(2000, { isAdmitted });
    expect(sentAt.at(-1)).toBeLessThan(1.25 * 40_000);
    expect(rejectedCount).toBeLessThan(0.1 * sentAt.length);
  });

  test('the rate recovers after a limit is lifted', async () => {
    const limited = createSlidingWindow(5);
    const { sentAt } = await simulate(3000, { isAdmitted: (now) => now > 10_000 || limited(now) });
    expect(sentAt.at(-1)).toBeLessThan(70_000);
  });

  test('no 60 s window exceeds requests_per_minute or tokens_per_minute', async () => {
    const byRequests = await simulate(300, { limits: { requests_per_minute: 120 } });
    const byTokens = await simulate(100, { limits: { tokens_per_minute: 30_000 }, tokenCount: 1000 });
    const oversized = await simulate(2, { limits: { tokens_per_minute: 500 }, tokenCount: 1000 });
    expect([byRequests, byTokens, oversized].map(({ sentAt }) => countPeak(sentAt, 60_000))).toEqual([
      120, 30, 1,
    ]);
  });
});

test('every member of a wide batch succeeds against a rate limit, with no configuration', async () => {
  const isAdmitted = createSlidingWindow(20);
  const { daemon, server } = await startModelDaemon(
    ({ task, step, last }) => {
      if (!isAdmitted(performance.now())) return REJECTED;
      if (task === 'member') return { text: 'ok' };
      return step === 0
        ? requestSpawnBatch(Array(100).fill('member'))
        : step === 1
          ? requestJoin(last)
          : { text: last.text };
    },
    { config: { limits: { model_retries: 2 } } },
  );

  const { body } = await daemon.post('/webhook', { message: 'parent' });

  expect(JSON.parse(body.response).completed).toHaveLength(100);
  expect(server.requests.length).toBeLessThan(200);
});

test('a provider that rejects every request still ends the run, after its retries', async () => {
  const { daemon, server } = await startModelDaemon(
    () => ({ status: 429, headers: { 'retry-after': '0' } }),
    {
      config: { limits: { model_retries: 2 } },
    },
  );
  expect(await runToEnd(daemon, 'task')).toMatchObject({
    exit_class: 'api_error',
    error: expect.stringContaining('429'),
  });
  expect(server.requests).toHaveLength(3);
});

test.for([{ requests_per_minute: 1 }, { tokens_per_minute: 100 }])(
  'under %j a run parks, reports the reason in waits_for, and can be killed',
  async (provider) => {
    const { daemon, server } = await startModelDaemon(() => ({ text: 'ok' }), { provider });
    await runToEnd(daemon, 'first');

    const { work_id } = await daemon.startRun('second');

    expect((await daemon.waitForRow({ id: work_id, parked_on: 'queue_full' })).waits_for).toContain(
      'local/small',
    );
    const { targets } = (await daemon.post(`/api/runtime/tasks/${work_id}/kill`)).body;
    expect(targets).toMatchObject([{ outcome: 'killed' }]);
    expect(server.requests).toHaveLength(1);
  },
);

test('runs that are queued for a model switch to their fallback when it is paused', async () => {
  const { daemon } = await startModelDaemon(
    ({ model, task, step, last }) => {
      if (task === 'member')
        return model === 'small' ? { status: 429, headers: { 'retry-after': '3600' } } : { text: 'ok' };
      return step === 0
        ? requestSpawnBatch(Array(20).fill('member'))
        : step === 1
          ? requestJoin(last)
          : { text: last.text };
    },
    { agent: { fallback: ['local/spare'] }, config: { limits: { model_calls: 4 } } },
  );
  expect(JSON.parse((await runToEnd(daemon, 'parent')).result).completed).toHaveLength(20);
});
