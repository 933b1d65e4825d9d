import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { startModelServer } from '../../support/model-server.ts';
import {
  getDialog,
  getTreeLine,
  getLog,
  getPanel,
  clickButton,
  createFileWaitStep,
  navigateTo,
  LONG_WAIT_STEP,
} from './fixtures.ts';

const open = useBrowser();

test('a steering message is shown as pending, then at its delivery position', async () => {
  const steps = [{ say: 'Before', ...createFileWaitStep('go') }, { say: 'After: {{last}}' }];
  const daemon = await startDaemon(createPlaybookConfig({ main: steps }));
  const { work_id } = await daemon.startRun('Go');
  const page = await open(daemon, `#/lineage/${work_id}`);
  await expectText(getLog(page), /shell[^]*Running/);
  await clickButton(getPanel(page), 'Steer');
  await page.getByLabel('Message').fill('Turn left');
  await page.getByLabel('Deliver').selectOption('next');
  await clickButton(getDialog(page), 'Send');
  await expectText(getLog(page), /Pending[^]*Turn left/);

  writeFileSync(join(daemon.workspace, 'go'), '');
  await expectText(getLog(page), /Before[^]*shell[^]*Delivered[^]*Turn left[^]*After: Turn left[^]*Finished/);
  expect(await getLog(page).innerText()).not.toMatch(/Pending|Running/);
});

test("a model's reply streams in, and each turn shows its tokens, cost and context", async () => {
  const replies = [
    {
      text: 'Looking **now**',
      calls: [{ name: 'shell', args: { command: 'echo $((6 * 7))' } }],
      usage: { input: 2000, output: 500 },
    },
    { text: 'Half a thought', hang: true },
  ];
  const server = await startModelServer({ protocol: 'openai', reply: () => replies.shift() });
  onTestFinished(() => server.close());
  const small = {
    context_window: 10_000,
    max_output_tokens: 1000,
    usd_per_mtok_in: 10,
    usd_per_mtok_out: 20,
  };
  const daemon = await startDaemon({
    providers: { local: { kind: 'openai-compatible', base_url: server.url, models: { small } } },
    agents: { main: { model: 'local/small', approval: 'auto' } },
  });
  const page = await open(daemon, `#/lineage/${(await daemon.startRun('Go')).work_id}`);
  await expectText(getLog(page), /Writing[^]*Half a thought/);
  await expectText(getLog(page), '2K in · 500 out · $0.03 · 25% of context');
  await expectText(getLog(page).locator('strong'), 'now');
  await getLog(page).locator('summary').click();
  await expectText(getLog(page).locator('details'), /echo \$\(\(6 \* 7\)\)[^]*Result\s+42/);
  await expectAccessible(page);
});

test('after a restart the console resumes the event stream without gaps or duplicates', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [LONG_WAIT_STEP] }));
  const [steered, killed] = [await daemon.startRun('Kept'), await daemon.startRun('Lost')];
  const steer = (message) =>
    daemon.post(`/api/runtime/tasks/${steered.work_id}/message?wait=delivered`, { message });
  const page = await open(daemon, `#/lineage/${steered.work_id}`);
  await steer('note 1');
  await expectText(getLog(page), 'note 1');

  // Restart on another port, so the page stays disconnected and misses events.
  const { port } = daemon;
  await daemon.stop('SIGKILL');
  await expectText(page.getByRole('main'), 'Disconnected');
  await Object.assign(daemon, { port: 0 }).start();
  await steer('note 2');
  await daemon.post(`/api/runtime/tasks/${killed.work_id}/kill`);
  const added = await daemon.startRun('Added');
  await daemon.stop();
  await Object.assign(daemon, { port }).start();
  await expectText(getTreeLine(page, added.work_id), 'Thinking');
  await steer('note 3');

  await expectText(getLog(page), 'note 3');
  await expectText(getTreeLine(page, killed.work_id), 'Killed');
  await expectText(getTreeLine(page, steered.work_id), 'Attempt 3');
  const timeline = (await getLog(page).innerText()).match(/note \d|(?<=Resumed as )attempt \d/g);
  expect(timeline).toEqual(['note 1', 'attempt 2', 'note 2', 'attempt 3', 'note 3']);
  expect(await page.getByRole('treeitem', { level: 1 }).count()).toBe(3);
  expect(await page.getByRole('main').innerText()).not.toContain('Disconnected');
});

test("a model's HTML, images and terminal escapes render as text, and nothing is fetched", async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [{ say: '{{message}}' }] }));
  const markup = [
    '<script>document.title = "ran"</script>',
    '<img src="/fetched.png" onerror="document.title = 1">',
    '![picture](/fetched.png)',
  ];
  const message = [...markup, '[link](javascript:alert(1))', '\u001b[2J \u202eevil', '**bold**'].join('\n\n');
  const { session_id } = (await daemon.post('/api/sessions')).body;
  await daemon.post(`/api/sessions/${session_id}/message`, { message });
  const { work_id } = await daemon.startRun(message);
  const page = await open(daemon, '#/jobs');
  const requests = [];
  page.on('request', (request) => requests.push(request.url()));

  for (const hash of [`#/lineage/${work_id}`, `#/sessions/${session_id}`]) {
    await page.goto(`${daemon.url}/${hash}`);
    const reply = getLog(page).locator('.markdown');
    await expectText(reply.locator('strong'), 'bold');
    for (const text of [...markup, String.raw`\u001b[2J \u202eevil`]) await expectText(reply, text);
    expect(await reply.locator('[href], [src]').count()).toBe(0);
    expect(await page.getByRole('main').locator('img, script').count()).toBe(0);
  }
  for (const name of ['Jobs', 'Agents', 'Sessions']) {
    await navigateTo(page, name);
    await expectText(page.getByRole('table', { name }), '<script>');
  }
  expect(requests.filter((url) => url.includes('fetched'))).toEqual([]);
});

test('a run with 100,000 events and two 2 MB replies opens in bounded pages, and can be killed', async () => {
  const invalidCalls = { calls: Array.from({ length: 1000 }, () => ({ tool: 'read_file', args: {} })) };
  const largeReply = { say: `${'word '.repeat(400_000)}THE END`, ...createToolStep('read_file', {}) };
  const daemon = await startDaemon(
    createPlaybookConfig({ main: [...Array(50).fill(invalidCalls), largeReply, largeReply, LONG_WAIT_STEP] }),
  );
  const { work_id } = await daemon.startRun('Go');
  await daemon.waitForRow({ id: work_id, steps: 52, step: 'thinking' });
  const { events } = await daemon.get(`/api/runtime/tasks/${work_id}/events?before=1000000&limit=1`);
  expect(events[0].seq).toBeGreaterThan(100_000);

  const page = await open(daemon, `#/lineage/${work_id}`);
  const showAll = getLog(page).getByRole('button', { name: 'Show all' });
  await expect.poll(() => showAll.count()).toBe(2);
  const getLargestResponseSize = () =>
    Math.max(...performance.getEntriesByType('resource').map(({ decodedBodySize }) => decodedBodySize));
  expect(await page.evaluate(getLargestResponseSize)).toBeLessThan(1_000_000);

  await showAll.last().click();
  await expectText(getLog(page), 'Part 1 of 101');
  expect((await getLog(page).innerText()).length).toBeLessThan(100_000);
  await clickButton(getLog(page), 'Earlier events');
  await expectText(getLog(page), 'Back to the latest');
  expect(await getLog(page).locator('details').count()).toBeLessThanOrEqual(300);

  await clickButton(getPanel(page), 'Kill');
  await clickButton(getDialog(page), 'Kill');
  await expectText(getDialog(page), 'Verified gone: 1 item');
});
