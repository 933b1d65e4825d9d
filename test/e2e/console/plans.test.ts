import { expect, test } from 'vitest';
import { issueToken } from '../../integration/access/fixtures.ts';
import {
  waitForGate,
  openGate as release,
  createRepository,
  runPlan,
  writePlan,
} from '../../integration/plans/fixtures.ts';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { startDaemon } from '../../support/daemon.ts';
import { getDialog, getPanel, clickButton, navigateTo } from './fixtures.ts';

const open = useBrowser();
const getRegion = (page, name) => page.getByRole('region', { name, exact: true });

test('an invalid plan lists its problems, and starts only after they are fixed', async () => {
  const daemon = await startDaemon();
  const page = await open(daemon, '#/plans');
  await expectText(page.getByRole('main'), 'No plan has run yet');
  await clickButton(page, 'New plan');
  const path = writePlan(daemon, { tasks: [{ id: 'a', command: 'true', depends_on: ['ghost'] }] });
  await getDialog(page).getByLabel('Path').fill(path);
  await clickButton(getDialog(page), 'Start');
  await expectText(getDialog(page), /1 problem.*plan\.toml.*ghost/s);
  expect((await daemon.get('/api/plans')).plans).toEqual([]);

  writePlan(daemon, { tasks: [{ id: 'a', command: 'true' }] });
  await clickButton(getDialog(page), 'Start');
  await expectText(getRegion(page, 'Summary'), '1 succeeded');
});

test('a plan is paused, killed and resumed, and its failed tasks are retried and skipped', async () => {
  const daemon = await startDaemon();
  const tasks = [
    { id: 'flaky', command: `test -e '${daemon.root}/gate'` },
    { id: 'broken', command: 'false' },
    { id: 'after', command: 'true', depends_on: ['flaky', 'broken'] },
    { id: 'slow', command: waitForGate(daemon) },
  ];
  const plan = await runPlan(daemon, { tasks });
  const page = await open(daemon, `#/plans/${plan.work_id}`);
  const [summary, header] = [getRegion(page, 'Summary'), page.locator('main header')];
  await expectText(summary, /2 failed\s+1 running\s+1 blocked/);
  await clickButton(header, 'Pause');
  await expectText(summary, 'Paused');
  await clickButton(header, 'Resume');
  await clickButton(header, 'Kill');
  await clickButton(getDialog(page), 'Kill');
  await clickButton(getDialog(page), 'Close');
  await expectText(summary, '1 killed');

  release(daemon);
  await clickButton(header, 'Resume');
  await clickButton(page, 'Retry flaky');
  await clickButton(page, 'Skip broken');
  await clickButton(getDialog(page), 'Skip');
  await expectText(summary, /3 succeeded\s+1 skipped/);
});

test('a conflict lists its files in the plan and in Diagnostics, and a viewer has no buttons', async () => {
  const daemon = await startDaemon();
  const tasks = [
    { id: 'first', command: `${waitForGate(daemon, 'begun')}; echo one > README.md` },
    { id: 'second', command: `touch '${daemon.root}/begun'; ${waitForGate(daemon)}; echo two > README.md` },
  ];
  const plan = await runPlan(daemon, { repo: createRepository(daemon, 'repo'), tasks });
  await plan.waitForTask('first', { state: 'succeeded' });
  release(daemon);
  const page = await open(daemon, `#/plans/${plan.work_id}`, await issueToken(daemon, 'guest', 'viewer'));
  await expectText(page.getByRole('list', { name: 'Files in conflict' }), 'README.md');
  expect(await page.getByRole('main').getByRole('button').count()).toBe(0);
  await expectAccessible(page);
  await navigateTo(page, 'Diagnostics');
  await clickButton(page.getByRole('row', { name: /Merge conflict/ }), 'Details');
  await expectText(getDialog(page).locator('pre'), 'README.md');
});

test('in a plan of 1,000 tasks, a task can be searched for and is drawn with its neighbors', async () => {
  const daemon = await startDaemon();
  const tasks = Array.from({ length: 1000 }, (_, n) => ({
    id: `T${n}`,
    command: waitForGate(daemon),
    depends_on: n === 0 ? [] : [`T${Math.floor((n - 1) / 3)}`],
  }));
  const page = await open(daemon, `#/plans/${(await runPlan(daemon, { tasks })).work_id}`);
  const graph = getRegion(page, 'Dependencies');
  await expectText(graph, '18 of 1,000 tasks, around T0');
  expect(await page.locator('tbody tr').count()).toBe(50);
  await page.getByRole('searchbox').fill('t300');
  await page.getByRole('table').getByRole('link', { name: /T300/ }).click();
  for (const id of ['T99', 'T300', 'T901', 'T903']) await expectText(graph.getByRole('link'), id);
  await expectText(getPanel(page), /Depends on\s+T99/);
});

test('an open plan fetches only changed tasks, and still updates after it has ended', async () => {
  const daemon = await startDaemon();
  const dependents = Array.from({ length: 60 }, (_, n) => ({
    id: `T${n}`,
    command: 'true',
    depends_on: ['bad'],
  }));
  const plan = await runPlan(daemon, {
    tasks: [
      { id: 'first', command: waitForGate(daemon) },
      { id: 'bad', command: `${waitForGate(daemon, 'bad')}; false`, depends_on: ['first'] },
      ...dependents,
    ],
  });
  const page = await open(daemon, `#/plans/${plan.work_id}`);
  const getTaskRow = (id) => page.getByRole('row', { name: new RegExp(`^${id} `) });
  await expectText(getTaskRow('first'), 'Working');
  const update = page.waitForResponse(/plans\/w\d+\/tasks/);
  release(daemon);
  expect((await (await update).json()).tasks.length).toBeLessThanOrEqual(2);
  await expectText(getTaskRow('first'), 'Succeeded');
  release(daemon, 'bad');
  await expectText(getTaskRow('T1'), 'Blocked');
  await plan.waitForEnd();
  await plan.post('skip', { task: 'bad' });
  await expectText(getTaskRow('bad'), 'Skipped');
  await expectText(getTaskRow('T40'), 'Succeeded');
});

test.for(['light', 'dark'])(
  'the example starts with one click, and has no serious axe violation in %s mode',
  async (colorScheme) => {
    const page = await open(await startDaemon(), '#/plans', { colorScheme });
    await clickButton(page, 'Run the example');
    await getRegion(page, 'Lane 1').getByRole('link').first().click();
    await expectText(getPanel(page), 'Starting on the first box.');
    await expectAccessible(page);
    for (const [name, text] of Object.entries({
      Supervisor: 'Noted',
      Messages: 'Halfway',
      Agents: 'Worker',
      Plans: ' of ',
    })) {
      await navigateTo(page, name);
      await expectText(page.getByRole('main'), text);
      await expectAccessible(page);
    }
  },
);
