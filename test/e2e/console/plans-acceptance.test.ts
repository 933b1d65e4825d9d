import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { formatCost, formatPercent } from '../../../console/ui/format.ts';
import {
  waitForGate,
  git,
  openGate as release,
  createRepository,
  runPlan,
  shellStep,
  CHECK_NEXT_BOX,
} from '../../integration/plans/fixtures.ts';
import { expectText, useBrowser } from '../../support/browser.ts';
import {
  createToolStep,
  Daemon,
  waitUntil,
  createPlaybookConfig,
  startDaemon,
} from '../../support/daemon.ts';
import { getDialog, getLog, getPanel, clickButton, navigateTo, LONG_WAIT_STEP } from './fixtures.ts';

const open = useBrowser();
const getRegion = (page, name) => page.getByRole('region', { name, exact: true });
const getRow = (page, name) => page.getByRole('row', { name });
const runSingleTaskPlan = (daemon, task = {}, fields = {}) =>
  runPlan(daemon, {
    repo: createRepository(daemon, 'repo'),
    tasks: [{ id: 'a', prompt: 'Work.', ...task }],
    ...fields,
  });

test("a worker's conversation, progress and telemetry update live in the console", async () => {
  const daemon = new Daemon();
  const config = createPlaybookConfig({
    worker: [
      shellStep(waitForGate(daemon)),
      { say: 'One is done.', ...shellStep(CHECK_NEXT_BOX) },
      LONG_WAIT_STEP,
    ],
  });
  Object.assign(config.playbooks.worker, { context_window: 10_000, usd_per_mtok_in: 30 });
  await daemon.configure(config).start();
  const plan = await runSingleTaskPlan(daemon, {
    title: 'Two steps',
    prompt: '### Step 1: One\n- [ ] a\n### Step 2: Two\n- [ ] b',
  });
  const page = await open(daemon, `#/plans/${plan.work_id}`);
  const lane = getRegion(page, 'Lane 1');
  await expectText(lane, /Step 1: One.*0 of 2 checked.*a-worker-1.*1 call/s);
  await lane.getByRole('link', { name: 'a', exact: true }).click();
  await expectText(getLog(page), 'shell');

  release(daemon);
  await expectText(getLog(page), 'One is done.');
  await expectText(lane, /Step 2: Two.*1 of 2 checked/s);
  const { context_pct, cost_usd } = await plan.waitForAgent({ tool_calls: 2 });
  await expectText(lane, `2 calls · ${formatPercent(context_pct)} context · ${formatCost(cost_usd)}`);
});

test('a message goes from pending to delivered, and a reply and an escalation reach the supervisor', async () => {
  const daemon = new Daemon();
  const worker = [
    shellStep(waitForGate(daemon)),
    createToolStep('notify_supervisor', { message: 'Heard: {{last}}' }),
    createToolStep('escalate_to_supervisor', { message: 'Which port?', wait: true }),
  ];
  await daemon.configure(createPlaybookConfig({ worker, boss: [{ say: 'Noted: {{last}}' }] })).start();
  const plan = await runSingleTaskPlan(daemon, {}, { supervisor: 'boss' });
  await plan.waitForAgent({ tool_calls: 1 });
  const page = await open(daemon, `#/plans/${plan.work_id}?task=a`);
  await clickButton(getPanel(page), 'Message');
  await getDialog(page).getByLabel('Message').fill('Use SQLite.');
  await clickButton(getDialog(page), 'Send');
  await navigateTo(page, 'Messages');
  await expectText(getRow(page, /Steer/), /Pending.*operator.*a-worker-1.*Use SQLite/s);

  release(daemon);
  await expectText(getRow(page, /Steer/), 'Delivered');
  await expectText(getRow(page, /Reply/), /Delivered.*a-worker-1.*supervisor.*Heard: Use SQLite/s);
  await expectText(getRow(page, /Escalation/), /Delivered.*Which port/s);
  await navigateTo(page, 'Supervisor');
  await expectText(
    getRegion(page, 'Record'),
    /Escalated to the supervisor\s+Which port.*Replied to the supervisor\s+Heard/s,
  );
  await expectText(getLog(page), 'Escalation from a-worker-1: Which port?');
  await page.getByLabel('Message to the supervisor').fill('How is it going?');
  await page.keyboard.press('Enter');
  await expectText(getLog(page), /(Noted|Received): .*How is it going\?/);
});

test("a worker's crash shows its exit class, its stderr file and the supervisor's recovery action", async () => {
  const daemon = await startDaemon(createPlaybookConfig({ worker: [LONG_WAIT_STEP] }));
  const plan = await runSingleTaskPlan(daemon, { mode: 'process' });
  const page = await open(daemon, '#/agents');
  const { pid, work_id, stderr_path } = await plan.waitForAgent({ status: 'running' });
  await expectText(getRow(page, /a-worker-1/), String(pid));
  process.kill(pid, 'SIGKILL');
  await expectText(getRow(page, /a-worker-1/), /Crashed\s+Historical/);

  await navigateTo(page, 'Diagnostics');
  await clickButton(getRow(page, /Crashed/), 'Details');
  const [{ payload }] = await daemon.listEvents(work_id, 'agent_crashed');
  for (const text of ['a-worker-1', 'process_crash', 'SIGKILL', stderr_path, payload.recovery])
    await expectText(getDialog(page), text);
  await clickButton(getDialog(page), 'Close');
  await navigateTo(page, 'Supervisor');
  await expectText(getRegion(page, 'Record'), /Recovery\s+Restart.*process_crash/s);
  await clickButton(page, 'Take the lock');
  await expectText(page.getByRole('main'), 'The operator holds the lock, in process');
  expect((await plan.getView()).supervisor.lock.holder).toBe('operator');
});

test('a task across two repositories shows its repository, its packet home and its active segment', async () => {
  const daemon = new Daemon();
  const worker = [
    shellStep(`touch made; case $PWD in */web) ${waitForGate(daemon)};; esac; ${CHECK_NEXT_BOX}`),
    { say: 'Done.' },
  ];
  await daemon.configure(createPlaybookConfig({ worker })).start();
  const prompt =
    '# T-1: Both\n### Step 1: Build\n#### Segment: api\n- [ ] route\n#### Segment: web\n- [ ] page\n';
  const repos = {
    api: createRepository(daemon, 'api', { 'tasks/T-1/PROMPT.md': prompt }),
    web: createRepository(daemon, 'web'),
  };
  const plan = await runPlan(daemon, { repos, packets: 'api/tasks' });
  const page = await open(daemon, `#/plans/${plan.work_id}`);
  await expectText(getRegion(page, 'Lane 1'), 'Repo web · Segment T-1::web · Packet home api');
  await expectText(getRow(page, /T-1/), /api worked\s+web active/);
  await navigateTo(page, 'Agents');
  await expectText(getRow(page, /T-1-worker-1/), /Worker\s+1\s+T-1::api/);
  await getRow(page, /T-1-worker-2/)
    .getByRole('link', { name: 'T-1::web' })
    .click();

  release(daemon);
  await clickButton(getPanel(page), 'Details');
  await expectText(getPanel(page), /api merged\s+web merged/);
  for (const repo of Object.values(repos))
    await expectText(getPanel(page), git(repo, 'rev-parse', plan.branch));
});

test('after a daemon crash, an open console distinguishes resumed from historical agents', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ quick: [{ say: 'Done.' }], slow: [shellStep('touch draft'), LONG_WAIT_STEP] }),
  );
  const tasks = [
    { id: 'a', prompt: 'Quick.' },
    { id: 'b', prompt: 'Slow.', agent: 'slow', depends_on: ['a'] },
  ];
  const plan = await runPlan(daemon, { repo: createRepository(daemon, 'repo'), tasks });
  const page = await open(daemon, '#/agents');
  const { cwd } = await plan.waitForAgent({ task_id: 'b' });
  await waitUntil(() => existsSync(join(cwd, 'draft')));
  await expectText(getRow(page, /b-worker-1/), 'slow');
  expect(await page.getByRole('main').innerText()).not.toContain('Resumed');
  await daemon.crashAndRestart();

  await expectText(getRow(page, /b-worker-1/), 'Resumed, attempt 2');
  expect(await getRow(page, /b-worker-1/).innerText()).not.toContain('Historical');
  await expectText(getRow(page, /a-worker-1/), /Succeeded\s+Historical/);
  await getRow(page, /b-worker-1/)
    .getByRole('link', { name: 'b', exact: true })
    .click();
  await expectText(page.getByRole('region', { name: /^Lane/ }), /b-worker-1\s+Resumed/);
  await expectText(getLog(page), 'Resumed as attempt 2');
  await navigateTo(page, 'Supervisor');
  await expectText(getRegion(page, 'Record'), /Recovery\s+Recover plan/);
});
