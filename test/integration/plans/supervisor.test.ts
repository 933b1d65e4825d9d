import { expect, test } from 'vitest';
import { parseVerdict } from '../../../runtime/extensions/plans/task/reviews.ts';
import {
  createToolStep,
  Daemon,
  waitUntil,
  createPlaybookConfig,
  startDaemon,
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

const PACKET = {
  'tasks/T-1/PROMPT.md': '# Task: T-1 - Reviewed\n\n## Review Level: 2\n\n### Step 1: One\n- [ ] a\n',
};

test.each([
  ['Verdict: APPROVE\nFine.', 'APPROVE'],
  ['I read it.\r\n\r\n### **Verdict:** revise', 'REVISE'],
  ['**RETHINK** the schema', 'RETHINK'],
  ['I cannot APPROVE this.', 'UNAVAILABLE'],
  ['Approve? Not yet.', 'UNAVAILABLE'],
  ['Verdict: APPROVE\nVerdict: REVISE', 'UNAVAILABLE'],
])('the verdict of %j is %s', (answer, verdict) => expect(parseVerdict(answer)).toBe(verdict));

test('a step is reviewed even if its worker does not request it, and merges only once it is approved', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      worker: [
        shellStep(`${CHECK_NEXT_BOX}; case {{message}} in *"Add the guard"*) touch guard;; esac`),
        DONE,
      ],
      reviewer: [
        shellStep('test -e guard && echo APPROVE || echo REVISE Add the guard'),
        { say: 'Verdict: {{result}}' },
      ],
    }),
  );
  const repo = createRepository(daemon, 'repo', PACKET);
  const plan = await runPlan(daemon, { repo, packets: 'repo/tasks', reviewer: 'reviewer' });
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect((await plan.listAgents()).map(({ agent_id }) => agent_id)).toEqual([
    'T-1-worker-1',
    'T-1-reviewer-1',
    'T-1-worker-2',
    'T-1-reviewer-2',
  ]);
  expect((await plan.listEvents('review_completed')).map(({ payload }) => payload.verdict)).toEqual([
    'REVISE',
    'APPROVE',
  ]);
  expect(git(repo, 'show', `${plan.branch}:tasks/T-1/.reviews/R001-code-step1.md`)).toContain(
    'Add the guard',
  );
  expect(git(repo, 'ls-tree', '--name-only', plan.branch)).toContain('guard');
});

test('a worker waits for the review that it requests, across a crash, and the review runs once', async () => {
  const daemon = new Daemon();
  const reviewer = [shellStep(waitForGate(daemon)), { say: 'Verdict: APPROVE' }];
  const worker = [
    shellStep(`${CHECK_NEXT_BOX}; echo new >> README.md`),
    createToolStep('review_step', { step: 1, kind: 'code' }),
    { say: 'Got {{result.verdict}}' },
  ];
  await daemon.configure(createPlaybookConfig({ worker, reviewer })).start();
  const plan = await runPlan(daemon, {
    repo: createRepository(daemon, 'repo', PACKET),
    packets: 'repo/tasks',
    reviewer: 'reviewer',
  });
  const { work_id } = await plan.waitForAgent({ role: 'worker', parked_on: 'reply' });
  const judge = await plan.waitForAgent({ role: 'reviewer', tool_calls: 1 });
  expect((await plan.getView()).lanes[0].reviewer.agent_id).toBe('T-1-reviewer-1');
  expect((await daemon.get(`/api/runtime/tasks/${judge.work_id}`)).task).toContain('+new');
  await daemon.stop('SIGKILL');
  openGate(daemon);
  await daemon.start();
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect((await daemon.waitForEnd(work_id)).result).toBe('Got APPROVE');
  expect(
    (await daemon.listEvents(work_id)).map(({ type }) => type).filter((type) => type.startsWith('review')),
  ).toEqual(['review_requested', 'review_completed']);
});

test('work whose reviewer gives no verdict never merges', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      worker: [{ wait_seconds: 0.5, ...shellStep(CHECK_NEXT_BOX) }, DONE],
      reviewer: [{ fail: 'No model.' }],
    }),
  );
  const repo = createRepository(daemon, 'repo', PACKET);
  const plan = await runPlan(daemon, { repo, packets: 'repo/tasks', reviewer: 'reviewer' });
  await plan.waitForTask('T-1', { parked_on: 'backoff' });
  // While the operator holds the lock, the rules do not retry.
  await plan.post('supervisor/lock', { holder: 'operator' });
  expect((await plan.waitForEnd()).state).toBe('failed');
  expect((await plan.listActions()).map(({ action }) => action).slice(-3)).toEqual([
    'restart',
    'take_lock',
    'escalate',
  ]);
  expect(git(repo, 'rev-parse', plan.branch)).toBe(git(repo, 'rev-parse', 'main'));
  expect((await daemon.get('/api/diagnostics')).events.map(({ type }) => type)).toContain('review_failed');
});

test('a task that asks for another segment waits for the decision, and works there only if it is approved', async () => {
  const ask = (repo) =>
    createToolStep('request_segment_expansion', { repo, reason: 'The page must follow.' });
  const daemon = await startDaemon(
    createPlaybookConfig({
      worker: [shellStep('touch "made-by-$(basename "$(dirname "$PWD")")"'), ask('mars'), ask('WEB'), DONE],
    }),
  );
  const [api, web] = [createRepository(daemon, 'api'), createRepository(daemon, 'web')];
  const plan = await runPlan(daemon, {
    repos: { api, web },
    repo: 'api',
    lanes: 1,
    tasks: ['yes', 'no'].map((id) => ({ id, prompt: 'Work.' })),
  });
  for (const id of ['yes', 'no']) await plan.waitForTask(id, { parked_on: 'reply' });
  expect((await plan.post('segments', { task: 'yes', repo: 'api', approve: true })).status).toBe(409);
  expect((await daemon.runCli('plan', 'segment', plan.work_id, 'yes', 'web')).code).toBe(0);
  await plan.post('segments', { task: 'no', repo: 'web', approve: false, reason: 'Not now.' });
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect([api, web].map((repo) => git(repo, 'diff', '--name-only', 'main', plan.branch))).toEqual([
    'made-by-no\nmade-by-yes',
    'made-by-yes',
  ]);
  expect(await plan.listEvents('segment_expansion_requested')).toHaveLength(2);
  expect((await plan.listEvents('segment_expansion_decided')).map(({ payload }) => payload.approved)).toEqual(
    [true, false],
  );
  const failures = (await daemon.get('/api/diagnostics')).events.filter(
    ({ type }) => type === 'bridge_failed',
  );
  expect(failures.at(-1).payload.reason).toContain('no repository "mars"');
});

test('the supervisor agent is limited to one message in 30 s for each recipient, and the operator is not', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      worker: [{ wait_seconds: 600 }],
      boss: [
        createToolStep('send_agent_message', { to: 'a', message: 'First.' }),
        createToolStep('broadcast_message', { message: 'Everyone.' }),
        { say: 'Told them.' },
      ],
    }),
  );
  const plan = await runPlan(daemon, {
    supervisor: 'boss',
    tasks: ['a', 'b'].map((id) => ({ id, prompt: 'Wait.' })),
  });
  for (const task_id of ['a', 'b']) await plan.waitForAgent({ task_id });
  await daemon.waitForEnd(
    (await plan.post('supervisor/messages', { message: 'Hurry them up.' })).body.work_id,
  );
  await plan.post('mail', { to: 'a-worker-1', message: 'Mine.' });
  expect((await daemon.runCli('plan', 'send', plan.work_id, 'All of you.')).stdout).toContain('b-worker-1');

  const toWorkers = (await plan.listMail()).filter(({ to_name }) => to_name !== 'supervisor');
  expect(toWorkers.map(({ from, task_id, kind, state }) => `${from} ${task_id} ${kind} ${state}`)).toEqual([
    'supervisor a steer queued',
    'supervisor a broadcast rate_limited',
    'supervisor b broadcast queued',
    'operator a steer queued',
    'operator a broadcast queued',
    'operator b broadcast queued',
  ]);
  expect((await plan.listActions()).map(({ result }) => result)).toEqual(['success', 'refused', 'success']);
  expect((await plan.listEvents('broadcast_sent')).map(({ payload }) => payload.refused)).toEqual([1, 0]);
  expect((await plan.listSupervisorMessages()).map(({ content }) => content)).toEqual(
    expect.arrayContaining(['Hurry them up.', 'Told them.']),
  );

  await plan.post('supervisor/lock', { holder: 'operator' });
  await daemon.waitForEnd((await plan.post('supervisor/messages', { message: 'Again.' })).body.work_id);
  expect((await plan.listSupervisorMessages()).at(-2).content).toContain('The operator holds the lock');
});

test('the supervisor agent retries a failed task up to the limit, and still answers after the plan ends', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ boss: [createToolStep('retry_task', { task: 'a' }), { say: '{{result}}' }] }),
  );
  const plan = await runPlan(daemon, {
    supervisor: 'boss',
    tasks: [{ id: 'a', command: `${waitForGate(daemon)}; rm gate; false` }],
  });
  // Each failure must start a new turn, so an attempt fails only once the previous turn has ended.
  for (const attempt of [1, 2, 3]) {
    await plan.waitForTask('a', { attempt, state: 'running' });
    await waitUntil(async () => (await plan.getView()).supervisor.work_id === null);
    openGate(daemon);
  }
  expect((await plan.waitForEnd()).state).toBe('failed');
  expect((await plan.waitForTask('a')).attempt).toBe(3);
  expect((await plan.listSupervisorMessages()).at(-1).content).toContain('only the operator');
  const { body } = await plan.post('supervisor/messages', { message: 'What happened?' });
  expect((await daemon.waitForEnd(body.work_id)).state).toBe('succeeded');
  await waitUntil(async () => (await daemon.listRows()).length === 0);
});

test("a plan's tools do nothing outside a plan", async () => {
  const daemon = await startDaemon(
    createPlaybookConfig(
      { main: [createToolStep('skip_task', { task: 'a' }), { say: '{{result}}' }] },
      { tools: ['skip_task'] },
    ),
  );
  const { work_id } = await daemon.startRun('Go.');
  expect((await daemon.waitForEnd(work_id)).result).toContain("Only a plan's supervisor");
});
