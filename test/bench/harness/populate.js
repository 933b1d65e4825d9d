import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { startBatch } from './batches.js';
import { BENCH } from './context.js';
import { createPlaybookConfig, startDaemon } from './daemon.js';
import { fillWithJobs } from './load.js';
import { waitUntil } from './timing.js';

/**
 * A typical day's volume. `each` counts sessions, turns of one session, steers, failures, approvals, plan
 * tasks, workflow runs and events, memories and channel messages.
 */
const TYPICAL_SIZES = { jobs: 2000, agents: 200, each: 50 };
const QUICK_SIZES = { jobs: 20, agents: 2, each: 2 };

/** A channel is rate-limited per recipient, so more recipients fill its outbox sooner. */
const RECIPIENTS = Array.from({ length: 20 }, (_, index) => `desk-${index}`);

const CONFIG = {
  ...createPlaybookConfig(
    { ask: [{ calls: [{ tool: 'shell', args: { command: 'true' } }] }], fail: [{ fail: 'On purpose.' }] },
    'ask',
  ),
  app: join(BENCH, 'harness/workflow-app.js'),
  channels: { hook: { kind: 'webhook', url_env: 'HOOK_URL', allow: RECIPIENTS } },
};

/** Starts a loopback webhook that accepts every message, and returns its URL. */
async function startHook(context) {
  const server = createServer((request, response) =>
    request.resume().on('end', () => response.writeHead(204).end()),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  context.defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/`;
}

/** Creates a schedule, a plan, memories, outbox messages, tokens, and evaluation cases with a comparison. */
async function populateServices(context, daemon, size, job) {
  await daemon.post('/api/schedules', { name: 'daily', every_seconds: 86_400, message: 'Tick.' });
  const path = join(context.createTempDirectory(), 'plan.toml');
  const tasks = Array.from({ length: size }, (_, index) => ({ id: `t${index}`, command: 'true' }));
  writeFileSync(path, stringify({ tasks }));
  const { batch_id: plan } = await daemon.post('/api/plans', { path });
  await daemon.get(`/api/plans/${plan}?wait_ms=120000`);

  let savedCase;
  for (let count = 0; count < size; count++) {
    await daemon.post('/mcp/v1/tools/call', {
      name: 'memory_store',
      arguments: { content: `Fact ${count}` },
    });
    const recipient = RECIPIENTS[count % RECIPIENTS.length];
    await daemon.post('/api/channels/hook/send', { recipient, message: `Notice ${count}` });
    if (count % 10 !== 0) continue;
    await daemon.post('/api/tokens', { name: `reader-${count}`, role: 'viewer' });
    await daemon.post('/api/schedules/daily/run');
    const expectations = [{ kind: 'contains', value: 'Hello' }];
    savedCase = (await daemon.post('/api/evolution/cases', { run: job, expectations })).id;
  }
  const { version } = await daemon.post('/api/evolution/agents/echo/versions', { prompt: 'Be brief.' });
  const { work_id: comparison } = await daemon.post('/api/evolution/agents/echo/comparisons', {
    candidate: version,
  });
  return { plan, savedCase, version, comparison };
}

/** Starts a daemon with data for every listing, and returns it with an id of each kind. */
export async function populate(context, scale) {
  const { jobs, agents, each } = context.selectSize(TYPICAL_SIZES, QUICK_SIZES);
  const daemon = await startDaemon(context, CONFIG, { env: { HOOK_URL: await startHook(context) } });
  await fillWithJobs(daemon, jobs * scale);
  const ids = {
    job: (await daemon.get('/api/jobs?limit=1')).jobs[0].job_id,
    batch: await startBatch(daemon, agents * scale),
    run: (await daemon.post('/api/runs', { task: 'Wait.', agent: 'wait' })).run_id,
    session: (await daemon.post('/api/sessions')).session_id,
    workflowRun: (await daemon.post('/api/runs', { workflow: 'counter' })).run_id,
  };
  for (let count = 0; count < each * scale; count++) {
    const body = { message: `Message ${count}` };
    await daemon.post('/api/sessions');
    await daemon.post(`/api/sessions/${ids.session}/message`, body);
    ids.delivery = (
      await daemon.post(`/api/runtime/tasks/${ids.run}/message?wait=delivered`, body)
    ).delivery_id;
    await daemon.post('/api/runs', { workflow: 'counter' });
    await daemon.post(`/api/runs/${ids.workflowRun}/events`, { type: 'increment' });
    for (const agent of ['ask', 'fail']) await daemon.post('/api/runs', { task: body.message, agent });
  }
  await waitUntil('the approvals', async () => (await daemon.get('/api/approvals')).total === each * scale);
  const { events } = await daemon.get(`/api/runtime/tasks/${ids.run}/events`);
  ids.message = events.find(({ type }) => type === 'prompt_sent').payload.messageId;
  return { daemon, ids: { ...ids, ...(await populateServices(context, daemon, each * scale, ids.job)) } };
}
