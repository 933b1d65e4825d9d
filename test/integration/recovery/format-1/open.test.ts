import { execFileSync } from 'node:child_process';
import { globSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { git } from '../../plans/fixtures.ts';
import { waitUntil, createTempDirectory } from '../../../support/daemon.ts';
import { ASYNC, readLines, getTranscript, withDatabase } from '../fixtures.ts';
import {
  ANSWER,
  CRASH_TIME,
  createEnvironment,
  FIXTURE_FILE,
  ORIGINAL_ROOT,
  REASONING,
  SUMMARY,
} from './fixture.ts';

/** Rewrites the absolute paths in the database, the expected responses, the artifacts and git's worktree links. */
function relocatePaths(root) {
  withDatabase({ dataDir: join(root, 'data') }, (db) => {
    const columns = db.prepare(`
      SELECT t.name AS tableName, c.name AS columnName FROM pragma_table_list t, pragma_table_info(t.name) c
      WHERE t.schema = 'main' AND t.type = 'table' AND t.name NOT LIKE 'sqlite%'`);
    for (const { tableName, columnName } of columns.all()) {
      const column = `"${columnName}"`;
      const update = `UPDATE ${tableName} SET ${column} = replace(${column}, :from, :to) WHERE instr(${column}, :from)`;
      db.prepare(update).run({ from: ORIGINAL_ROOT, to: root });
    }
  });
  const patterns = [
    'expected.json',
    'data/artifacts/**/*.json*',
    'data-worktrees/**/.git',
    'repo/.git/worktrees/*/gitdir',
  ];
  for (const file of globSync(patterns, { cwd: root }).map((name) => join(root, name))) {
    writeFileSync(file, readFileSync(file, 'utf8').replaceAll(ORIGINAL_ROOT, root));
  }
}

/** Starts the current daemon on a copy of the fixture, ten minutes after its crash. */
async function openFixture() {
  const root = createTempDirectory();
  execFileSync('tar', ['-xzf', FIXTURE_FILE, '--no-same-owner', '-C', root]);
  relocatePaths(root);
  const environment = await createEnvironment({ root });
  await environment.startAt(CRASH_TIME + 600_000);
  return { ...environment, ...JSON.parse(readFileSync(join(root, 'expected.json'), 'utf8')) };
}

test('everything stored in format 1 reads back as it did under the release', async () => {
  const { daemon, responses, finished } = await openFixture();
  expect(Object.keys(responses).length).toBeGreaterThan(200);
  for (const [path, body] of Object.entries(responses)) {
    expect.soft(await daemon.get(path), path).toMatchObject(body);
  }

  const { memories } = await daemon.get('/api/memory', { token: finished.clientToken });
  expect(memories).toMatchObject([{ content: 'Deploys need a café' }]);
  const revoked = await daemon.request('GET', '/api/jobs', undefined, { token: finished.revokedToken });
  expect(revoked.status).toBe(401);
});

test('the unfinished work of format 1 resumes and ends', async () => {
  const { daemon, model, telegram, unfinished: work } = await openFixture();
  const waitForEnd = (name) => daemon.waitForEnd(work[name].work_id);
  const readTranscript = async (name) => JSON.stringify(await getTranscript(daemon, work[name].work_id));

  await daemon.waitForRow({ id: work.paused.work_id, parked_on: 'paused' });
  await daemon.post(`/api/runtime/tasks/${work.paused.work_id}/resume`);
  await daemon.waitForRow({ id: work.overBudget.work_id, parked_on: 'budget' });
  await daemon.post(`/api/runtime/tasks/${work.overBudget.work_id}/top-up`, { usd: 1 });
  const [approval] = (await daemon.get('/api/approvals')).approvals;
  await daemon.post(`/api/approvals/${approval.id}`, { decision: 'approve' });
  await expect.poll(() => daemon.listRows(), { timeout: 40_000 }).toEqual([]);

  const answering = [
    'webhook',
    'compacted',
    'turn',
    'queuedTurn',
    'approval',
    'steered',
    'paused',
    'overBudget',
  ];
  for (const name of answering) {
    expect(await waitForEnd(name), name).toMatchObject({ state: 'succeeded', result: ANSWER });
  }
  expect(await waitForEnd('joiner')).toMatchObject({ state: 'succeeded', result: 'Joined 3.' });
  expect(await waitForEnd('external')).toMatchObject({ state: 'succeeded', result: 'Done.' });
  expect(await readTranscript('delegator')).toContain(ANSWER);
  expect((await waitForEnd('command')).result).toMatch(/unknown/);
  expect(readLines(daemon, 'sleeper.txt')).toEqual(['started']);
  expect(JSON.stringify(await waitForEnd('directCall'))).toMatch(/unknown/);

  const { deliveries } = await daemon.get(`/api/deliveries?to=${work.steered.work_id}`);
  expect(deliveries.map(({ state }) => state)).toEqual(['undelivered', 'delivered']);
  expect(await readTranscript('steered')).toContain('A queued steer');

  // The call that the crash interrupted is charged, and is sent again with its signed reasoning.
  const charges = await daemon.listEvents(work.webhook.work_id, 'usage_delta');
  expect(charges.map(({ payload }) => payload.estimated)).toEqual([false, true, false]);
  const findRequest = (text) =>
    model.requests.find(({ body }) => JSON.stringify(body.messages).includes(text));
  expect(findRequest('HOLD webhook').body.messages[1].content[0]).toMatchObject({ thinking: REASONING });
  expect(findRequest(SUMMARY)).toBeDefined();
  expect(model.rejected).toEqual([]);

  const keyed = { headers: { ...ASYNC.headers, 'x-idempotency-key': 'key-1' } };
  const repeated = await daemon.post('/webhook', { message: 'HOLD webhook', timeout_seconds: 3600 }, keyed);
  expect(repeated.body.job_id).toBe(work.webhook.job_id);

  expect(await waitForEnd('plan')).toMatchObject({ state: 'succeeded' });
  expect(git(join(daemon.root, 'repo'), 'show', `${work.plan.branch}:third.txt`)).toBe('worked');
  const comparison = await daemon.get(`/api/evolution/comparisons/${work.comparison.work_id}`);
  expect(comparison.conclusion).toBe('tie');
  expect((await daemon.get('/api/schedules/report/runs')).runs).toMatchObject([{ status: 'succeeded' }]);

  // The reply that was in the outbox, the resumed chat turn's, and the schedule's result.
  await waitUntil(() => telegram.sent.length === 3);
  expect(telegram.sent.map(({ to }) => to).sort()).toEqual(['111', '111', '222']);
  for (const text of telegram.texts()) expect(text).toContain(ANSWER);
});
