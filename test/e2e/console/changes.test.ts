import { expect, test } from 'vitest';
import {
  createRepository,
  createShellStep,
  createWriteStep,
  readText,
  runShell,
  startCheckpointDaemon,
} from '../../integration/checkpoints/fixtures.ts';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { clickButton, getDialog, getPanel } from './fixtures.ts';

const open = useBrowser();

test('the Changes tab shows the diff of a run and of a step, and undoes the files without conflicts', async () => {
  const { daemon, run } = await startCheckpointDaemon({
    editor: [createShellStep('echo agent | tee a.txt b.txt'), createWriteStep('page.html', '<b>bold</b>\n')],
  });
  const workspace = createRepository();
  const id = await run(workspace, 'Go', { agent: 'editor' });
  const page = await open(daemon, `#/lineage/${id}`);
  const panel = getPanel(page);
  await panel.getByText('Changes', { exact: true }).click();
  await expectText(panel, /a\.txt[^]*-a\n\+agent[^]*\+<b>bold<\/b>/);
  await expectAccessible(page);

  await panel.getByLabel('Step').selectOption({ index: 2 });
  await expect.poll(() => panel.locator('summary code').allInnerTexts()).toEqual(['page.html']);
  await panel.getByLabel('Step').selectOption({ index: 0 });
  await expectText(panel, '+agent');

  runShell(workspace, 'echo person > b.txt');
  await clickButton(panel, 'Undo');
  await clickButton(getDialog(page), 'Undo');
  await expectText(getDialog(page), 'b.txt: someone else has changed it');
  await clickButton(getDialog(page), 'Undo the other files');
  await expect.poll(() => panel.locator('summary code').allInnerTexts()).toEqual(['b.txt']);
  expect([readText(workspace, 'a.txt'), readText(workspace, 'b.txt')]).toEqual(['a\n', 'person\n']);
});
