import { expect, test } from 'vitest';
import { createRepository, runPlan } from '../../integration/plans/fixtures.ts';
import { expectText, useBrowser } from '../../support/browser.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { requestShell, startModelDaemon } from '../../support/model-daemon.ts';
import { getDialog, getLog, clickButton, navigateTo, LONG_WAIT_STEP } from './fixtures.ts';

/* Triggers each event type that an agent must report, and checks the console's text for it. */

const open = useBrowser();
const getRow = (page, name) => page.getByRole('row', { name });

async function expectEventsShown(daemon, page, id, expectedTextByType) {
  const getLoggedTypes = async () => (await daemon.listEvents(id)).map(({ type }) => type);
  await expect.poll(getLoggedTypes).toEqual(expect.arrayContaining(Object.keys(expectedTextByType)));
  for (const expected of Object.values(expectedTextByType)) await expectText(getLog(page), expected);
}

test("an agent's start, conversation, usage, retry, compaction and exit are each shown", async () => {
  const replies = [
    { status: 503, error: 'Overloaded', headers: { 'retry-after': '0' } },
    { text: 'Looking.', ...requestShell('echo $((6 * 7))00'), usage: { input: 4000, output: 0 } },
    { ...requestShell('true'), usage: { input: 8000, output: 0 } },
    { text: 'THE SUMMARY' },
  ];
  const model = { context_window: 10_000, max_output_tokens: 500, usd_per_mtok_in: 10, usd_per_mtok_out: 0 };
  const { daemon } = await startModelDaemon(() => replies.shift() ?? { text: 'Done.' }, { model });
  const { work_id } = (await daemon.post('/webhook?mode=async', { message: 'Find the answer.' })).body;
  await daemon.waitForEnd(work_id);
  const [{ id }] = (await daemon.get('/api/agents')).agents;

  await expectEventsShown(daemon, await open(daemon, `#/lineage/${id}`), id, {
    agent_started: 'main on local/small',
    prompt_sent: /Prompt.*Find the answer/s,
    retry_started: /Retry 1.*Overloaded/s,
    retry_finished: 'Recovered after 1 retry',
    assistant_message: 'Looking.',
    usage_delta: '4K in · 0 out · $0.04',
    context_usage: '40%',
    tool_call: 'echo $((6 * 7))00',
    tool_result: '4200',
    compaction_started: /Summarising \d+ message/,
    compaction_finished: /Summarised.*THE SUMMARY/s,
    agent_exited: 'Finished',
  });
});

test("an agent's kill, crash and timeout each have their own label", async () => {
  const daemon = await startDaemon(createPlaybookConfig({ worker: [LONG_WAIT_STEP] }));
  const tasks = [
    { id: 'killed', prompt: 'Wait.' },
    { id: 'crashed', prompt: 'Wait.', mode: 'process' },
  ];
  const plan = await runPlan(daemon, { repo: createRepository(daemon, 'repo'), tasks });
  const page = await open(daemon, `#/plans/${plan.work_id}`);
  const killed = await plan.waitForAgent({ task_id: 'killed', status: 'running' });
  await clickButton(page, 'Kill killed');
  await clickButton(getDialog(page), 'Kill');
  await clickButton(getDialog(page), 'Close');
  const crashed = await plan.waitForAgent({ task_id: 'crashed', status: 'running' });
  process.kill(crashed.pid, 'SIGKILL');
  const timedOut = await daemon.startRun('Wait.', { timeout_seconds: 0.2 });

  for (const [{ work_id }, expected] of [
    [killed, { agent_killed: /^Killed$/m }],
    [crashed, { agent_crashed: /^Crashed$.*SIGKILL/ms }],
    [timedOut, { agent_timeout: /^Timed out$/m }],
  ]) {
    await page.goto(`${daemon.url}/#/lineage/${work_id}`);
    await expectEventsShown(daemon, page, work_id, expected);
  }
});

test("a worker's mail, reviews and request for a segment are each shown, and the request is decided", async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      worker: [
        createToolStep('notify_supervisor', { message: 'Halfway.' }),
        createToolStep('review_step', { step: 1, kind: 'code' }),
        createToolStep('review_step', { step: 9, kind: 'code' }),
        createToolStep('request_segment_expansion', { repo: 'web', reason: 'The page needs it too.' }),
        createToolStep('escalate_to_supervisor', { message: 'Which port?', wait: true }),
        createToolStep('review_step', { step: 1, kind: 'plan' }),
        LONG_WAIT_STEP,
      ],
      reviewer: [
        createToolStep('shell', {
          command: 'if [ -e seen ]; then echo Hmm; else touch seen; echo "Verdict: REVISE"; fi',
        }),
        { say: '{{result}}' },
      ],
    }),
  );
  const repos = { api: createRepository(daemon, 'api'), web: createRepository(daemon, 'web') };
  const plan = await runPlan(daemon, {
    repos,
    reviewer: 'reviewer',
    tasks: [{ id: 'a', prompt: 'Work.', repo: 'api' }],
  });
  const page = await open(daemon, `#/plans/${plan.work_id}?task=a`);
  const decisions = page.getByRole('region', { name: 'Needs a decision' });
  await expectText(decisions, /Asks for a segment in web.*The page needs it too/s);
  await clickButton(decisions, 'Approve');
  await getDialog(page).getByLabel('Your reason').fill('It does.');
  await clickButton(getDialog(page), 'Approve');
  await expectText(page.getByRole('table'), 'web pending');
  const { work_id } = await plan.waitForAgent({ role: 'worker', parked_on: 'reply' });
  await plan.post('mail', { to: 'a', message: 'Port 8080.' });

  await expectEventsShown(daemon, page, work_id, {
    reply_sent: /Replied to the supervisor\s+Halfway/,
    escalation_sent: /Escalated to the supervisor\s+Which port/,
    message_delivered: /Message from operator\s+Delivered.*Port 8080/s,
    review_requested: 'Step 1 is up for review',
    review_completed: /Step 1 sent back.*REVISE/s,
    review_failed: /No verdict on step 1\s+Hmm/,
    segment_expansion_requested: /Asked for a segment in web\s+The page needs it too/,
    segment_expansion_decided: /Segment in web approved by the operator\s+It does/,
  });
  await navigateTo(page, 'Diagnostics');
  await expectText(getRow(page, /Bridge request failed/), 'review_step: Your part has no step 9');
  await expectText(getRow(page, /No verdict/), 'Hmm');
});

test('a broadcast has a receipt per worker, and a rate-limited message shows its reason', async () => {
  const createMessageStep = (message) => createToolStep('send_agent_message', { to: 'a', message });
  const daemon = await startDaemon(
    createPlaybookConfig({
      worker: [LONG_WAIT_STEP],
      boss: [createMessageStep('First nag'), createMessageStep('Second nag')],
    }),
  );
  const tasks = ['a', 'b'].map((id) => ({ id, prompt: 'Wait.' }));
  const plan = await runPlan(daemon, { repo: createRepository(daemon, 'repo'), supervisor: 'boss', tasks });
  for (const { id } of tasks) await plan.waitForAgent({ task_id: id, status: 'running' });
  const page = await open(daemon, `#/messages/${plan.work_id}`);
  await clickButton(page, 'Broadcast');
  await getDialog(page).getByLabel('Message').fill('Hands off the schema.');
  await clickButton(getDialog(page), 'Send');
  for (const { id } of tasks) await expectText(getRow(page, /Broadcast/), `${id}-worker-1`);

  await plan.post('supervisor/messages', { message: 'Chase a.' });
  await expectText(getRow(page, /Second nag/), /Rate limited.*one message every 30 s/s);
  await navigateTo(page, 'Supervisor');
  await expectText(page.getByRole('main'), /Send message, refused.*Broadcast by the operator.*2 workers/s);
  await expectText(getLog(page), 'Called send_agent_message');
});
