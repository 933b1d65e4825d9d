import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { callJsonTool } from '../../integration/memory/fixtures.ts';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';

const open = useBrowser();

test('an agent stores a memory, and the operator finds, edits, exports and deletes it', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      main: [createToolStep('memory_store', { content: '{{message}}', category: 'ops' }), { say: 'Noted.' }],
    }),
  );
  const page = await open(daemon, '#/memory');
  const main = page.getByRole('main');
  const entries = page.getByRole('list', { name: 'Memories' }).getByRole('listitem');
  await expectText(main, 'Nothing is remembered yet');

  const content = 'We deploy <b>to 北京</b> on Fridays';
  const { work_id } = await daemon.startRun(content);
  await callJsonTool(daemon, 'memory_store', { content: 'Lunch is at noon' });
  await expect.poll(() => entries.count()).toBe(2);

  await page.getByLabel('Search memories').fill('when do we DEPLOY? "北京');
  await expect.poll(() => entries.locator('mark').allInnerTexts()).toEqual(['We', 'deploy', '北京']);
  expect(await entries.locator('p').allInnerTexts()).toEqual([content]);
  expect(await entries.getByRole('link').getAttribute('href')).toBe(`#/lineage/${work_id}`);
  await expectAccessible(page);

  await entries.getByRole('button', { name: 'Edit' }).click();
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Text').fill('x'.repeat(8001));
  await dialog.getByRole('button', { name: 'Save' }).click();
  await expectText(dialog, 'at most 8000 characters');
  await dialog.getByLabel('Text').fill('We deploy on Mondays');
  await dialog.getByLabel('Category').fill('Releases');
  await dialog.getByRole('button', { name: 'Save' }).click();
  await expectText(entries, 'We deploy on Mondays');
  expect((await callJsonTool(daemon, 'memory_search', { query: 'monday' })).memories).toMatchObject([
    { category: 'releases' },
  ]);

  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('button', { name: 'Export' }).click(),
  ]);
  const lines = readFileSync(await download.path(), 'utf8')
    .trim()
    .split('\n');
  expect(lines.map((line) => JSON.parse(line))).toEqual((await daemon.get('/api/memory')).memories);

  await page.getByLabel('Search memories').fill('');
  await page.getByLabel('Owner').selectOption('Operator (2)');
  await page.getByLabel('Category').selectOption('releases');
  await expect.poll(() => entries.locator('p').allInnerTexts()).toEqual(['We deploy on Mondays']);
  await entries.getByRole('button', { name: 'Delete' }).click();
  await dialog.getByRole('button', { name: 'Delete' }).click();
  await expectText(main, 'No memory matches');
  expect((await daemon.get('/api/memory')).memories).toMatchObject([{ content: 'Lunch is at noon' }]);
});
