import { withDatabase } from '../fixtures.ts';

const pickFields = (object, names) => Object.fromEntries(names.map((name) => [name, object[name]]));

/** What recovery must not change in an item that is live, or has a live descendant. */
const IDENTITY_FIELDS = ['id', 'name', 'kind', 'parent', 'root', 'run_id', 'task', 'started_at_unix_ms'];

/** GETs everything stored, and returns the bodies by path, without the parts that resumed work changes. */
export async function recordResponses(daemon, { historyTime, finished, unfinished }) {
  const responses = {};
  const record = async (path, select = (body) => body) => (responses[path] = select(await daemon.get(path)));
  const recordList = (path, key, names) =>
    record(path, (body) => ({ [key]: body[key].map((item) => pickFields(item, names)) }));
  /** Later entries are appended, so `limit` selects those that exist now. */
  async function recordPrefix(path, key) {
    const entries = await daemon.listAllPages(path, key);
    if (entries.length > 0)
      await record(`${path}?limit=${entries.length}`, (body) => pickFields(body, [key]));
    return entries;
  }

  const liveRoots = new Set((await daemon.listRows()).map(({ root }) => root));
  const lastId = withDatabase(daemon, (db) => db.prepare('SELECT max(id) FROM work').pluck().get(), true);
  for (let id = 1; id <= lastId; id++) {
    const path = `/api/runtime/tasks/w${id}`;
    const { status, body: item } = await daemon.request('GET', path);
    // A restart skips some numbers.
    if (status === 404) continue;
    const isFinal = !liveRoots.has(item.root);
    await record(path, (body) => (isFinal ? body : pickFields(body, IDENTITY_FIELDS)));
    await recordPrefix(`${path}/events`, 'events');
    if (item.agent) await recordPrefix(`${path}/transcript`, 'messages');
    if (isFinal && item.root === item.id) await record(`${path}/children`);
  }

  for (const { job_id, work_id } of await daemon.listAllPages('/api/jobs?history=true', 'jobs')) {
    const select = (job) => pickFields(job, ['job_id', 'kind', 'label', 'work_id', 'submitted_at_unix_ms']);
    await record(`/api/jobs/${job_id}`, liveRoots.has(work_id) ? select : undefined);
  }
  for (const { session_id, message_count } of await daemon.get('/api/sessions')) {
    const path = `/api/sessions/${session_id}`;
    await record(path, (session) => pickFields(session, ['agent', 'sender', 'channel', 'created_at']));
    await record(`${path}/messages?limit=${message_count}`);
  }
  for (const { delivery_id, state } of await daemon.listAllPages('/api/deliveries', 'deliveries')) {
    if (state === 'delivered') await record(`/api/deliveries/${delivery_id}`);
  }

  const plan = `/api/plans/${finished.plan.batch_id}`;
  await record(plan, ({ supervisor, ...view }) => view);
  await record(`${plan}/tasks`, ({ tasks }) => ({ tasks }));
  await record(`${plan}/agents`);
  await recordPrefix(`${plan}/events`, 'events');
  await recordPrefix(`/api/plans/${unfinished.plan.batch_id}/events`, 'events');

  await recordList('/api/approvals', 'approvals', ['id', 'tool', 'subject', 'workspace']);
  await record('/api/tokens');
  await record('/api/memory');
  await record('/api/memory/counts');
  await record('/api/memory/search?q=deploying');
  await record('/api/schedules/disk');
  await record('/api/schedules/disk/runs');
  await record('/api/schedules/report', (schedule) => pickFields(schedule, ['definition', 'next_unix_ms']));
  await record(`/api/analytics?step=hour&periods=1&at=${historyTime}`);
  await record(`/api/analytics/runs?step=hour&periods=1&at=${historyTime}`);
  await record(`/api/analytics?step=day&periods=60&at=${historyTime - 86_400_000}`, ({ totals }) => ({
    totals,
  }));
  await record('/api/evolution/agents/main', ({ comparisons, ...agent }) => agent);
  await record(`/api/evolution/comparisons/${finished.comparison.work_id}`);
  return responses;
}
