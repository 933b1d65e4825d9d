import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createScriptedAgent } from '../acp/fixtures.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { useNats } from '../../support/nats.ts';
import { git, createRepository, runPlan, shellStep, writeFiles, writePlan } from './fixtures.ts';

const { startFleet } = useNats();

test('a remote task runs and is reviewed on a node with its labels, and the daemon finalizes its packet', async () => {
  const config = createPlaybookConfig({
    worker: [
      shellStep('echo work >> made'),
      createToolStep('notify_supervisor', { message: 'Made.' }),
      { say: 'Done.' },
    ],
    judge: [shellStep('cat made >> seen'), { say: 'Verdict: APPROVE' }],
  });
  Object.assign(config.agents.worker, { mode: 'remote', labels: { cpu: 'x86' } });
  const daemon = await startFleet(config);
  const [x86, arm] = await Promise.all(['x86', 'arm'].map((cpu) => daemon.addNode(cpu, { labels: { cpu } })));
  writeFiles(daemon.root, { 'tasks/P-1/PROMPT.md': '# P-1: Pack\n\n### Step 1: One\n- [ ] a\n' });
  const plan = await runPlan(daemon, {
    packets: 'tasks',
    reviewer: 'judge',
    tasks: [{ id: 'a', prompt: 'Work.', mode: 'remote', labels: { cpu: 'arm' }, review: 2 }],
  });
  expect((await plan.waitForEnd()).summary).toBe('2 succeeded.');
  expect(readFileSync(join(arm.workspace, 'seen'), 'utf8')).toBe('work\n');
  expect(readFileSync(join(x86.workspace, 'made'), 'utf8')).toBe('work\n');
  expect(existsSync(join(daemon.root, 'tasks/P-1/.DONE'))).toBe(true);
  expect(await plan.listMail()).toMatchObject([{ kind: 'reply' }, { kind: 'reply' }]);
});

test('a task with an invalid placement is refused before anything starts', async () => {
  const config = createPlaybookConfig({ worker: [{ say: 'Done.' }], far: [{ say: 'Done.' }] });
  config.agents.far.mode = 'remote';
  const daemon = await startDaemon({ ...config, agents: { ...config.agents, coder: createScriptedAgent() } });
  const remote = { prompt: 'Work.', mode: 'remote' };
  for (const [plan, task, cause] of [
    [{}, remote, '--nats'],
    [{ repo: createRepository(daemon, 'repo') }, remote, 'cannot reach its worktree'],
    [{ verify: 'true' }, remote, 'would not see its work'],
    [{ agent: 'coder' }, remote, '"coder" is a program'],
    [{ reviewer: 'far' }, { prompt: 'Work.', review: 1 }, 'has a remote reviewer'],
    [{}, { prompt: 'Work.', labels: { os: 'linux' } }, 'Give it mode = "remote"'],
    [{}, { command: 'true', mode: 'remote' }, 'Only a task with a prompt can be remote'],
  ]) {
    const path = writePlan(daemon, { ...plan, tasks: [{ id: 'a', ...task }] });
    expect((await daemon.post('/api/plans', { path })).body.error).toContain(cause);
  }
  expect((await daemon.get('/api/plans')).plans).toEqual([]);
});

test('the prompt of an ACP worker names no plan tools, and its work is reviewed and merged', async () => {
  const config = createPlaybookConfig({ judge: [{ say: 'Verdict: APPROVE' }] });
  const daemon = await startDaemon({ ...config, agents: { ...config.agents, coder: createScriptedAgent() } });
  const [api, web] = [createRepository(daemon, 'api'), createRepository(daemon, 'web')];
  const plan = await runPlan(daemon, {
    repos: { api, web },
    repo: 'api',
    reviewer: 'judge',
    tasks: [{ id: 'a', prompt: 'Add a table.', agent: 'coder', review: 2 }],
  });
  await plan.waitForEnd();
  expect(await plan.waitForTask('a')).toMatchObject({
    state: 'succeeded',
    reviews: [{ verdict: 'APPROVE' }],
  });
  const received = git(api, 'show', `${plan.branch}:heard.jsonl`);
  expect(received).toContain('STATUS.md');
  expect(received).not.toMatch(/_supervisor|review_step|request_segment/);
});
