import { expect, test } from 'vitest';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';

const open = useBrowser();

test('each metric links to its runs, and the page reports archived runs', async () => {
  const config = createPlaybookConfig({
    reader: [
      createToolStep('read_file', { path: 'absent' }),
      { say: 'done', usage: { input_tokens: 0, output_tokens: 1000 } },
    ],
    broken: [{ fail: 'On purpose.' }],
  });
  config.playbooks.reader.usd_per_mtok_out = 250;
  const daemon = await startDaemon(config);
  const page = await open(daemon, '#/analytics');
  const main = page.getByRole('main');
  const totals = page.getByRole('region', { name: 'Totals' });
  const getListedRunIds = () => page.getByRole('table', { name: 'Runs' }).getByRole('link').allInnerTexts();
  await expectText(main, 'No runs in this range');

  const reader = await daemon.startRun('Read it');
  const broken = await daemon.startRun('Break', { agent: 'broken' });
  await expectText(totals, /Runs\s+2\s.*Success\s+50%.*Cost\s+\$0\.25.*Tool errors\s+1/s);
  await expect.poll(() => main.locator('canvas').count()).toBe(6);
  await expectAccessible(page);

  await totals.getByRole('link', { name: /Success/ }).click();
  await expect.poll(getListedRunIds).toEqual([broken.work_id]);
  await expectAccessible(page);
  await page.goBack();
  await page
    .getByRole('row', { name: /read_file/ })
    .getByRole('link')
    .last()
    .click();
  await expect.poll(getListedRunIds).toEqual([reader.work_id]);
  await page.goBack();

  await page.getByRole('button', { name: 'Year' }).click();
  await page.getByRole('button', { name: 'Model', exact: true }).click();
  await page.getByRole('link', { name: 'playbook/reader' }).click();
  await expectText(totals, /Runs\s+1\s.*Success\s+100%/s);
  await page.getByRole('button', { name: 'Period' }).click();
  await page
    .getByRole('link', { name: /Week of/ })
    .first()
    .click();
  await expect.poll(getListedRunIds).toEqual([reader.work_id]);

  await daemon.stop();
  await daemon.configure({ ...config, retention: { max_age_days: 0.1 / 86_400 } }).start();
  await expect.poll(async () => (await daemon.get('/api/analytics/runs')).runs).toEqual([]);
  const pageAfterRestart = await open(daemon, '#/analytics');
  await pageAfterRestart.getByRole('link', { name: /Cost \$0\.25/ }).click();
  await expectText(pageAfterRestart.getByRole('main'), 'have been archived');
});
