import { expect, test } from 'vitest';
import { QUESTION_CONFIG, waitForQuestions } from '../../integration/questions/fixtures.ts';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { startDaemon } from '../../support/daemon.ts';
import { clickButton, getDialog, navigateTo } from './fixtures.ts';

const open = useBrowser();

test('questions are answered in the forms of their page, and from the overview', async () => {
  const daemon = await startDaemon(QUESTION_CONFIG);
  const choose = await daemon.startRun('Which <b>colour</b>?');
  const [{ id }] = await waitForQuestions(daemon);
  const page = await open(daemon, '#/questions');
  const form = page.getByRole('form', { name: `Answer ${id}` });
  await expectText(form.locator('p'), 'Which <b>colour</b>?');
  await clickButton(form, 'Answer');
  await expectText(form.getByRole('alert'), 'Answer is required.');

  // The selection survives the refresh that shows the second question.
  await form.getByRole('radio', { name: 'green' }).check();
  const write = await daemon.startRun('Why?', { agent: 'write' });
  await page.getByRole('textbox', { name: 'Answer' }).waitFor();
  await expectAccessible(page);
  await clickButton(form, 'Answer');
  expect((await daemon.waitForEnd(choose.work_id)).result).toBe('Answer: green');

  await navigateTo(page, 'Overview');
  const waiting = page.getByRole('table', { name: 'Work that needs a person' });
  await expectText(waiting.getByRole('link'), /^[^\n]*question: Why\?[^\n]*$/);
  await clickButton(waiting, 'Answer');
  await getDialog(page).getByRole('textbox', { name: 'Answer' }).fill('Because.');
  await clickButton(getDialog(page), 'Answer');
  expect((await daemon.waitForEnd(write.work_id)).result).toBe('Answer: Because.');
});
