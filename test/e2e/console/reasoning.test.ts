import { expect, test } from 'vitest';
import { expectText, useBrowser } from '../../support/browser.ts';
import { startModelDaemon } from '../../support/model-daemon.ts';
import { getLog } from './fixtures.ts';

const open = useBrowser();

test("a reply's reasoning is collapsed, and expands as plain text", async () => {
  const { daemon } = await startModelDaemon(() => ({
    reasoning: 'Six <b>times</b> seven',
    text: 'It is 42.',
  }));
  const page = await open(daemon, `#/lineage/${(await daemon.startRun('Go')).work_id}`);
  await expectText(getLog(page), /Reasoning[^]*It is 42/);
  expect(await getLog(page).innerText()).not.toContain('seven');
  await getLog(page).getByText('Reasoning').click();
  await expectText(getLog(page), /Six <b>times<\/b> seven/);
});
