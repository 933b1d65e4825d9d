import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, onTestFinished, test } from 'vitest';
import { createRepository, runPlan } from '../../plans/fixtures.ts';
import { waitUntil } from '../../../support/daemon.ts';
import { createTelegramError } from '../../../support/telegram.ts';
import { ASYNC, countRows, withDatabase } from '../fixtures.ts';
import { CRASH_TIME, createEnvironment, FIXTURE_FILE, ORIGINAL_ROOT } from './fixture.ts';
import { recordResponses } from './responses.ts';

const HOUR_MS = 3_600_000;
/** The HOLD conversations of `createUnfinishedWork`, and the compacted one. */
const BLOCKED_CALL_COUNT = 11;
const EVOLUTION = '/api/evolution/agents/main';
const YEARLY = { cron: '0 0 1 1 *', timezone: 'Europe/Paris' };

async function post(daemon, path, body = {}, options = {}) {
  const response = await daemon.post(path, body, options);
  expect(response.status, `${path}: ${response.body.error}`).toBeLessThan(300);
  return response.body;
}

const submitJob = (daemon, path, body) => post(daemon, path, body, ASYNC);
const callTool = (daemon, name, args, options) =>
  post(daemon, '/mcp/v1/tools/call', { name, arguments: args }, options);
const waitUntilIdle = (daemon) => expect.poll(() => daemon.listRows()).toEqual([]);

async function startComparison(daemon, prompt) {
  const { version } = await post(daemon, `${EVOLUTION}/versions`, { prompt });
  return post(daemon, `${EVOLUTION}/comparisons`, { candidate: version });
}

async function createArchivedWork(daemon) {
  await post(daemon, '/webhook', { message: 'Old member', agent: 'joiner' });
  await daemon.startRun('Old failure', { agent: 'failing' });
  const { session_id } = await post(daemon, '/api/sessions');
  await post(daemon, `/api/sessions/${session_id}/message`, { message: 'Old question' });
  await waitUntilIdle(daemon);
}

async function createFinishedWork({ daemon, telegram }) {
  const { token: clientToken } = await post(daemon, '/api/tokens', {
    name: 'ci',
    role: 'client',
    agents: ['main'],
    daily_budget_usd: 10,
  });
  const { token: revokedToken } = await post(daemon, '/api/tokens', { name: 'old', role: 'viewer' });
  await post(daemon, '/api/tokens/old/revoke');
  await callTool(daemon, 'memory_store', { content: 'We deploy on Fridays', category: 'ops' });
  await callTool(daemon, 'memory_store', { content: 'Deploys need a café' }, { token: clientToken });
  await post(daemon, '/webhook', { message: 'A client job' }, { token: clientToken });
  await post(daemon, '/webhook', { message: 'A member', agent: 'joiner' });
  await post(daemon, '/webhook', { message: 'A child', agent: 'delegator' });
  await daemon.startRun('spend 0.25', { agent: 'external' });
  const failed = await daemon.startRun('A failure', { agent: 'failing' });
  const killed = await daemon.startRun('HOLD until killed');
  await post(daemon, `/api/runtime/tasks/${killed.work_id}/message?wait=delivered`, { message: 'A steer' });
  await post(daemon, `/api/runtime/tasks/${killed.work_id}/kill`);

  const { session_id: sessionId } = await post(daemon, '/api/sessions');
  await post(daemon, `/api/sessions/${sessionId}/message`, { message: 'First turn' });
  telegram.simulateMessage(111, 'Hello');
  await waitUntil(() => telegram.sent.length > 0);
  await post(daemon, '/api/schedules', { name: 'disk', command: 'echo 42%', ...YEARLY });
  await post(daemon, '/api/schedules/disk/run');
  await post(daemon, '/api/schedules/disk/pause');

  const { work_id: run } = await daemon.startRun('A case');
  await daemon.waitForEnd(run);
  await post(daemon, '/api/evolution/cases', {
    run,
    expectations: [{ kind: 'contains', value: 'answered' }],
  });
  await post(daemon, `${EVOLUTION}/drafts`, { guidance: 'Ask for precision.' });
  const comparison = await startComparison(daemon, 'Be kind.');

  rmSync(join(createRepository(daemon, 'repo'), '.git/hooks'), { recursive: true, force: true });
  const plan = await runPlan(daemon, { repo: 'repo', tasks: [{ id: 'only', command: 'echo 1 > only.txt' }] });
  await plan.waitForEnd();
  await waitUntilIdle(daemon);
  return { clientToken, revokedToken, sessionId, failed, comparison, plan };
}

async function createUnfinishedWork({ daemon, telegram, blockedRequests }, { sessionId }) {
  blockedRequests.length = 0;
  const sessionPath = `/api/sessions/${sessionId}/message`;
  const keyed = { headers: { ...ASYNC.headers, 'x-idempotency-key': 'key-1' } };
  const work = {
    webhook: await post(daemon, '/webhook', { message: 'HOLD webhook', timeout_seconds: 3600 }, keyed),
    compacted: await daemon.startRun('COMPACT this'),
    turn: await submitJob(daemon, sessionPath, { message: 'HOLD second turn' }),
    queuedTurn: await submitJob(daemon, sessionPath, { message: 'Third turn' }),
    directCall: await callTool(daemon, 'shell', { command: 'sleep 600' }, ASYNC),
    joiner: await submitJob(daemon, '/webhook', { message: 'HOLD member', agent: 'joiner' }),
    delegator: await daemon.startRun('HOLD child', { agent: 'delegator' }),
    approval: await daemon.startRun('Needs approval', { agent: 'careful' }),
    command: await daemon.startRun('Sleep', { agent: 'sleeper', mode: 'process' }),
    steered: await daemon.startRun('HOLD steered'),
    paused: await daemon.startRun('HOLD paused'),
    overBudget: await daemon.startRun('Needs a top-up', { budget_usd: 0.001, on_budget: 'park' }),
    external: await daemon.startRun('wait', { agent: 'external' }),
    comparison: await startComparison(daemon, 'HOLD candidate'),
    plan: await runPlan(daemon, {
      repo: 'repo',
      verify: 'test -e first.txt',
      tasks: [
        { id: 'first', command: 'echo 1 > first.txt' },
        { id: 'second', prompt: 'HOLD task', depends_on: ['first'] },
        { id: 'third', command: 'cp work.txt third.txt', depends_on: ['second'] },
      ],
    }),
  };
  const deliver = { channel: 'phone', recipient: '111' };
  await post(daemon, '/api/schedules', { name: 'report', message: 'HOLD report', deliver, ...YEARLY });
  await post(daemon, '/api/schedules/report/run');
  telegram.simulateMessage(111, 'HOLD chat');
  telegram.next.push(createTelegramError(429, 'Too Many Requests: retry after 240', { retry_after: 240 }));
  telegram.simulateMessage(222, 'This reply stays in the outbox');

  await waitUntil(() => telegram.next.length === 0 && existsSync(join(daemon.workspace, 'sleeper.txt')));
  await expect.poll(() => blockedRequests.length, { timeout: 60_000 }).toBe(BLOCKED_CALL_COUNT);

  await post(daemon, `/api/runtime/tasks/${work.paused.work_id}/pause`);
  const steerPath = `/api/runtime/tasks/${work.steered.work_id}/message`;
  await post(daemon, steerPath, { message: 'A queued steer', mode: 'next' });
  // The queue is full, so this request stays open until the crash.
  daemon.post(steerPath, { message: 'A parked steer', mode: 'next' }).catch(() => {});
  await waitUntil(async () => (await daemon.listRows()).some(({ name }) => name.startsWith('steer')));
  return work;
}

/** Packs the directory that the crash left, with its write-ahead log checkpointed to keep it small. */
function packFixture(daemon, expected) {
  const { root } = daemon;
  withDatabase(daemon, (db) => db.pragma('wal_checkpoint(TRUNCATE)'));
  writeFileSync(join(root, 'expected.json'), JSON.stringify(expected, null, 1));
  const entries = ['data', 'data-worktrees', 'repo', 'workspace', 'expected.json'];
  const excluded = ['reserve', 'pid', 'url', 'heard.jsonl'].map((name) => `--exclude=${name}`);
  const anonymous = ['--owner=0', '--group=0', '--numeric-owner'];
  execFileSync('tar', ['-czf', FIXTURE_FILE, ...excluded, ...anonymous, '-C', root, ...entries]);
}

test('writes the format 1 fixture', async () => {
  mkdirSync(ORIGINAL_ROOT);
  onTestFinished(() => rmSync(ORIGINAL_ROOT, { recursive: true }));
  // Replaces the entry point in `node MAIN ARGS` with the release's.
  const launcher = ['sh', '-c', 'node=$1; shift 2; exec "$node" "$0" "$@"', inject('releaseMain')];
  const environment = await createEnvironment({ root: ORIGINAL_ROOT, launcher, blocksOnHold: true });
  const { daemon, model, startAt } = environment;
  const historyTime = CRASH_TIME - 3 * HOUR_MS;

  await createArchivedWork(await startAt(CRASH_TIME - 40 * 24 * HOUR_MS));
  await daemon.stop();
  await startAt(historyTime);
  await expect.poll(() => countRows(daemon, 'work') + countRows(daemon, 'sessions')).toBe(0);
  const finished = await createFinishedWork(environment);
  await daemon.stop();
  await startAt(CRASH_TIME);
  const unfinished = await createUnfinishedWork(environment, finished);

  const responses = await recordResponses(daemon, { historyTime, finished, unfinished });
  await daemon.stop('SIGKILL');
  packFixture(daemon, { finished, unfinished, responses });
  // Recovery ends the processes that the crash left.
  await daemon.start('--paused');
  expect(model.rejected).toEqual([]);
});
