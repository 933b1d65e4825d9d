import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  createToolStep,
  Daemon,
  waitUntil,
  createPlaybookConfig,
  startDaemon,
  runTroupe,
} from '../../support/daemon.ts';
import {
  DONE,
  waitForGate,
  git,
  openGate,
  createRepository,
  runPlan,
  shellStep,
  CHECK_NEXT_BOX,
} from './fixtures.ts';

const readJson = (file) => existsSync(file) && JSON.parse(readFileSync(file, 'utf8'));
const getArtifactPath = (daemon, plan, name) =>
  join(daemon.dataDir, 'artifacts/runtime', plan.batch_id, name);

test('a running plan shows the same worker conversations and telemetry in the API, the tools and the files', async () => {
  const daemon = new Daemon();
  const config = createPlaybookConfig({
    worker: [
      { say: 'Ticking.', ...shellStep(CHECK_NEXT_BOX) },
      shellStep(waitForGate(daemon)),
      shellStep(CHECK_NEXT_BOX),
      DONE,
    ],
  });
  Object.assign(config.playbooks.worker, { context_window: 10_000, usd_per_mtok_in: 3 });
  await daemon.configure(config).start();
  const prompt = '### Step 1: One\n- [ ] a\n### Step 2: Two\n- [ ] b';
  const plan = await runPlan(daemon, {
    repo: createRepository(daemon, 'repo'),
    tasks: [{ id: 'a', prompt }],
  });
  const worker = await plan.waitForAgent({ tool_calls: 2 });
  expect(worker.context_pct).toBeGreaterThan(0);
  expect(worker.cost_usd).toBeGreaterThan(0);
  expect((await plan.getView()).lanes[0].progress).toEqual({
    current_step: 'Step 2: Two',
    checked: 1,
    total: 2,
    iteration: 1,
    reviews: 0,
  });
  const attribution = {
    batchId: plan.batch_id,
    agentId: 'a-worker-1',
    role: 'worker',
    laneNumber: 1,
    taskId: 'a',
    repoId: 'default',
  };
  expect((await daemon.listEvents(worker.work_id, 'assistant_message'))[0]).toMatchObject({
    ...attribution,
    payload: { text: 'Ticking.' },
  });

  await expect
    .poll(() => readJson(getArtifactPath(daemon, plan, 'lanes/lane-1.json')))
    .toMatchObject({
      laneId: 'lane-1',
      status: 'running',
      worker: {
        agentId: 'a-worker-1',
        toolCalls: 2,
        contextPct: worker.context_pct,
        costUsd: worker.cost_usd,
        inputTokens: worker.input_tokens,
      },
      progress: { currentStep: 'Step 2: Two', checked: 1 },
    });
  const { body } = await daemon.post('/mcp/v1/tools/call', {
    name: 'read_agent_status',
    arguments: { id: 'a-worker-1' },
  });
  expect(JSON.parse(body.content[0].text)).toMatchObject({ id: worker.work_id, cost_usd: worker.cost_usd });
  const watched = JSON.parse((await runTroupe(['watch', daemon.dataDir, '--once', '--json'])).stdout);
  expect(watched).toMatchObject({
    batchId: plan.batch_id,
    agents: [{ agentId: 'a-worker-1', status: 'running' }],
  });
  expect(watched.conversation.map(({ text }) => text)).toContain('Ticking.');
});

test('a message is pending and then delivered, and replies and escalations reach the supervisor while the worker runs', async () => {
  const daemon = new Daemon();
  const worker = [
    shellStep(waitForGate(daemon)),
    createToolStep('notify_supervisor', { message: 'Heard: {{last}}' }),
    createToolStep('escalate_to_supervisor', { message: 'Which port?', wait: true }),
    { say: '{{last}}' },
  ];
  await daemon.configure(createPlaybookConfig({ worker, boss: [{ say: 'Noted.' }] })).start();
  const plan = await runPlan(daemon, {
    repo: createRepository(daemon, 'repo'),
    supervisor: 'boss',
    tasks: [{ id: 'a', prompt: 'Work.' }],
  });
  const { work_id } = await plan.waitForAgent({ tool_calls: 1 });
  await plan.post('mail', { to: 'a', message: 'Use SQLite.' });
  expect(await plan.listMail()).toMatchObject([{ state: 'queued', to_name: 'a-worker-1' }]);
  openGate(daemon);
  await plan.waitForAgent({ work_id, parked_on: 'reply' });
  await expect.poll(plan.listMail).toMatchObject([
    { kind: 'steer', state: 'delivered' },
    {
      kind: 'reply',
      state: 'delivered',
      from_name: 'a-worker-1',
      to_name: 'supervisor',
      preview: 'Heard: Use SQLite.',
    },
    { kind: 'escalation', state: 'delivered', preview: 'Which port?' },
  ]);
  expect((await plan.listSupervisorMessages()).map(({ content }) => content)).toContain(
    'Escalation from a-worker-1: Which port?',
  );
  const types = (await daemon.listEvents(work_id)).map(({ type }) => type);
  expect(types).toEqual(expect.arrayContaining(['message_delivered', 'reply_sent', 'escalation_sent']));
  await plan.post('mail', { to: 'a', message: '8080.' });
  expect((await daemon.waitForEnd(work_id)).result).toBe('8080.');
});

test("a worker's crash shows its class, its stderr file and its recovery, until the restarts run out", async () => {
  const daemon = await startDaemon(createPlaybookConfig({ worker: [{ wait_seconds: 600 }] }));
  const plan = await runPlan(daemon, {
    repo: createRepository(daemon, 'repo'),
    tasks: [{ id: 'a', prompt: 'Work.', mode: 'process' }],
  });
  for (let number = 1; number <= 4; number++)
    process.kill(
      (await plan.waitForAgent({ agent_id: `a-worker-${number}`, status: 'running' })).pid,
      'SIGKILL',
    );
  expect((await plan.waitForEnd()).state).toBe('failed');
  const [first] = await plan.listAgents();
  expect(first).toMatchObject({ status: 'crashed', exit_class: 'process_crash' });
  expect(existsSync(first.stderr_path)).toBe(true);
  const crashes = (await daemon.get('/api/diagnostics')).events.filter(
    ({ type }) => type === 'agent_crashed',
  );
  expect(crashes.at(-1)).toMatchObject({
    taskId: 'a',
    payload: { signal: 'SIGKILL', stderrPath: first.stderr_path },
  });
  const actions = await plan.listActions();
  expect(actions.map(({ action }) => action)).toEqual(['restart', 'restart', 'restart', 'escalate']);
  expect(actions[1]).toMatchObject({
    classification: 'recovery',
    context: expect.stringContaining('process_crash'),
    detail: expect.stringContaining('2 s'),
  });
});

test('a task across two repositories shows its packet home and active segment, and merges in both', async () => {
  const daemon = new Daemon();
  const worker = [
    shellStep(`touch made; case $PWD in */web) ${waitForGate(daemon)};; esac; ${CHECK_NEXT_BOX}`),
    DONE,
  ];
  await daemon.configure(createPlaybookConfig({ worker })).start();
  const prompt =
    '# Task: T-1 - Both\n\n### Step 1: Build\n#### Segment: api\n- [ ] route\n#### Segment: web\n- [ ] page\n';
  const [api, web] = [
    createRepository(daemon, 'api', { 'tasks/T-1/PROMPT.md': prompt }),
    createRepository(daemon, 'web'),
  ];
  const plan = await runPlan(daemon, { repos: { api, web }, packets: 'api/tasks' });
  await plan.waitForAgent({ repo_id: 'web', status: 'running' });
  expect((await plan.getView()).lanes[0]).toMatchObject({
    repo_id: 'web',
    segment_id: 'T-1::web',
    packet_home: 'api',
  });
  expect((await plan.waitForTask('T-1')).segments).toMatchObject([
    { repo_id: 'api', state: 'worked' },
    { repo_id: 'web', state: 'active' },
  ]);
  expect(git(api, 'rev-parse', plan.branch)).toBe(git(api, 'rev-parse', 'main'));
  openGate(daemon);
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect([api, web].map((repo) => git(repo, 'diff', '--name-only', 'main', plan.branch))).toEqual([
    'made\ntasks/T-1/.DONE\ntasks/T-1/STATUS.md',
    'made',
  ]);
  expect(git(api, 'show', `${plan.branch}:tasks/T-1/STATUS.md`)).toContain('- [x] page');
});

test('after a crash, resumed and ended agents are distinguishable, and cost is attributed per task', async () => {
  const daemon = new Daemon();
  const usage = { input_tokens: 1000, output_tokens: 0 };
  const config = createPlaybookConfig({
    quick: [{ ...DONE, usage }],
    slow: [
      { ...shellStep(`echo draft > draft; ${waitForGate(daemon, 'never')}`), usage },
      { ...shellStep(waitForGate(daemon)), usage },
      { ...DONE, usage },
    ],
  });
  for (const playbook of Object.values(config.playbooks)) playbook.usd_per_mtok_in = 10;
  await daemon.configure(config).start();
  const repo = createRepository(daemon, 'repo');
  const plan = await runPlan(daemon, {
    repo,
    tasks: [
      { id: 'a', prompt: 'Quick.' },
      { id: 'b', prompt: 'Slow.', agent: 'slow', depends_on: ['a'] },
    ],
  });
  const { cwd, work_id } = await plan.waitForAgent({ task_id: 'b' });
  await waitUntil(() => existsSync(join(cwd, 'draft')));
  await daemon.crashAndRestart();

  const expected = [
    { resumed: false, historical: true, attempt: 1 },
    { resumed: true, historical: false, attempt: 2 },
  ];
  expect(await plan.listAgents()).toMatchObject(expected);
  await expect
    .poll(() => Object.values(readJson(getArtifactPath(daemon, plan, 'registry.json')).agents ?? {}))
    .toMatchObject(expected);
  expect(
    (await daemon.listEvents(work_id, 'agent_started')).map(({ attempt, payload }) => [
      attempt,
      payload.resumed,
    ]),
  ).toEqual([
    [1, false],
    [2, true],
  ]);
  openGate(daemon);
  expect((await plan.waitForEnd()).cost_usd).toBe(0.04);
  expect((await plan.listTasks()).map(({ cost_usd }) => cost_usd)).toEqual([0.01, 0.03]);
  expect(git(repo, 'show', `${plan.branch}:draft`)).toBe('draft');
});
