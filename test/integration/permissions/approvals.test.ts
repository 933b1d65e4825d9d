import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createToolStep, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { requireProgram } from '../../support/programs.ts';

const waitForApprovals = (daemon, count = 1) =>
  waitUntil(async () => {
    const { approvals } = await daemon.get('/api/approvals');
    return approvals.length === count && approvals;
  });
const postDecision = (daemon, { id }, body) => daemon.post(`/api/approvals/${id}`, body);
const delegate = (agent) => [
  createToolStep('sessions_spawn', { action: 'spawn_batch', tasks: [{ task: 'below', agent }] }),
  createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' }),
  { say: '{{result.completed}}' },
];
const touch = [createToolStep('shell', { command: 'touch ran' }), { say: '{{result}}' }];

test('a command three levels down waits for approval, which can be decided only once', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ top: delegate('middle'), middle: delegate('touch'), touch }, {}),
  );
  const job = daemon.post('/webhook', { message: 'go' });
  const [approval] = await waitForApprovals(daemon);

  expect(approval).toMatchObject({ tool: 'shell', subject: 'touch ran' });
  expect(await daemon.waitForRow({ id: approval.lineage.at(-1).id })).toMatchObject({
    state: 'parked',
    parked_on: 'approval',
  });
  expect(existsSync(join(daemon.workspace, 'ran'))).toBe(false);
  expect((await postDecision(daemon, approval, { decision: 'approve' })).status).toBe(200);
  expect((await postDecision(daemon, approval, { decision: 'deny' })).status).toBe(409);
  await job;
  expect(existsSync(join(daemon.workspace, 'ran'))).toBe(true);
});

test('a denial is a tool result for the model, and a kill withdraws the approval request', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ touch }, {}));
  const [denied, killed, orphaned] = [
    await daemon.startRun('a'),
    await daemon.startRun('b'),
    await daemon.startRun('c'),
  ];
  const approvals = await waitForApprovals(daemon, 3);

  await postDecision(daemon, approvals[0], { decision: 'deny', reason: 'not today' });
  await daemon.post(`/api/runtime/tasks/${killed.run_id}/kill`);
  await daemon.post(`/api/runtime/tasks/${orphaned.run_id}/kill?cascade=false`);

  expect((await daemon.waitForEnd(denied.run_id)).result).toContain('denied this call: not today');
  expect((await postDecision(daemon, approvals[1], { decision: 'approve' })).status).toBe(409);
  expect((await daemon.get('/api/approvals')).total).toBe(0);
  expect(await daemon.listEvents(killed.run_id, 'approval_decided')).toMatchObject([
    { payload: { decision: 'withdrawn' } },
  ]);
  expect(existsSync(join(daemon.workspace, 'ran'))).toBe(false);
});

test('an approval for the job covers that command in that job, and nothing else', async () => {
  const same = createToolStep('shell', { command: 'echo same' });
  const daemon = await startDaemon(
    createPlaybookConfig(
      {
        main: [
          { calls: [...same.calls, ...same.calls] },
          same,
          createToolStep('shell', { command: 'echo other' }),
        ],
      },
      {},
    ),
  );
  await daemon.startRun('first');

  await postDecision(daemon, (await waitForApprovals(daemon, 2))[0], { decision: 'approve', scope: 'job' });

  expect(await waitForApprovals(daemon)).toMatchObject([{ subject: 'echo other' }]);
  await daemon.startRun('second');
  await waitForApprovals(daemon, 3);
});

test('a child never gets a looser policy or more tools than its parent', async () => {
  const config = createPlaybookConfig({ strict: delegate('touch'), toolless: delegate('touch'), touch });
  config.agents.strict.approval = 'ask';
  config.agents.toolless.tools = ['sessions_spawn'];
  const daemon = await startDaemon(config);

  await daemon.startRun('go');
  await waitForApprovals(daemon);

  expect((await daemon.post('/webhook', { message: 'go', agent: 'toolless' })).body.response).toContain(
    'no tool named',
  );
});

describe('a sandboxed agent', () => {
  requireProgram('bwrap');

  test('passes its sandbox to its children, which can write only the workspace and cannot read the data directory', async () => {
    const config = createPlaybookConfig({
      boxed: delegate('probe'),
      probe: [
        createToolStep('shell', { command: 'touch inside ../outside; cat ../data/token' }),
        { say: '{{result}}' },
      ],
    });
    config.agents.boxed.sandbox = true;
    const daemon = await startDaemon(config);

    const { response } = (await daemon.post('/webhook', { message: 'go' })).body;

    expect(response).toContain('token: No such file');
    expect([existsSync(join(daemon.workspace, 'inside')), existsSync(join(daemon.root, 'outside'))]).toEqual([
      true,
      false,
    ]);
  });
});

test('an approval request stays open when its agent is restored as paused', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ touch }, {}));
  const { work_id } = await daemon.startRun('go');
  const [{ id }] = await waitForApprovals(daemon);

  await daemon.crashAndRestart('--paused');

  expect(await waitForApprovals(daemon)).toMatchObject([{ id }]);
  await daemon.post('/api/runtime/resume');
  await daemon.waitForRow({ id: work_id, parked_on: 'approval' });
  await postDecision(daemon, { id }, { decision: 'approve' });
  expect(await daemon.waitForEnd(work_id)).toMatchObject({ state: 'succeeded' });
});
