import { appendFileSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { requireSubstring, PROMPTS, startEvolutionRig } from '../../integration/evolution/fixtures.ts';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { clickButton } from './fixtures.ts';

const open = useBrowser();

const getTable = (page, name) => page.getByRole('table', { name });
const getVersionRow = (page, text) => getTable(page, 'Versions').getByRole('row').filter({ hasText: text });

async function submitDialog(page, name) {
  await clickButton(page.getByRole('dialog'), name);
  await page.getByRole('dialog').waitFor({ state: 'detached' });
}

test('a better prompt is drafted, wins its comparison, is promoted and is rolled back', async () => {
  const { daemon, finishRun, saveCase } = await startEvolutionRig();
  appendFileSync(daemon.configFile, '# Kept\n');
  const original = readFileSync(daemon.configFile, 'utf8');
  const getAnswer = async () => (await daemon.post('/webhook', { message: 'Price?' })).body.response;
  await saveCase('Hello', requireSubstring('Welcome'));
  const run = await finishRun('Price?');
  const page = await open(daemon, '#/evolution');

  await clickButton(page, 'Save a run');
  await page.getByLabel('Recent runs').selectOption(run);
  await page.getByLabel('Value 1').fill('42 euros');
  await expectAccessible(page);
  await submitDialog(page, 'Save');
  await expectText(getTable(page, 'Cases'), /Price\?\s+Contains “42 euros”\s+Fail/);

  await clickButton(page, 'Draft');
  await submitDialog(page, 'Draft');
  await clickButton(getVersionRow(page, 'Drafted'), 'Compare');
  await submitDialog(page, 'Compare');
  await page.getByText('Candidate wins.').waitFor();
  await expectText(getTable(page, 'Results'), /Price\?\s+Fail[^]*Pass[^]*It costs 42 euros/);
  await expectAccessible(page);
  expect(await getAnswer()).toBe('It costs 42.');

  await clickButton(page, 'Promote');
  await submitDialog(page, 'Promote');
  expect(await getAnswer()).toBe('It costs 42 euros.');

  await page.getByRole('main').getByRole('link', { name: 'Evolution' }).click();
  await clickButton(page, 'Roll back');
  await submitDialog(page, 'Roll back');
  await expectText(getTable(page, 'History'), /Rolled back[^]*Promoted[^]*Set in the config/);
  await expectAccessible(page);
  expect(await getAnswer()).toBe('It costs 42.');
  expect(readFileSync(daemon.configFile, 'utf8')).toBe(original);
});

test('a worse prompt loses its comparison, and each result links to its run', async () => {
  const { daemon, finishRun } = await startEvolutionRig();
  const page = await open(daemon, '#/evolution', { colorScheme: 'dark' });
  await clickButton(page, 'Save a run');
  await page.getByLabel('Run id').fill(await finishRun('Hello'));
  await page.getByLabel('Value 1').fill('Mistyped');
  await submitDialog(page, 'Save');
  await clickButton(page, 'Edit Hello');
  await page.getByLabel('Value 1').fill('Welcome');
  await submitDialog(page, 'Save');
  await clickButton(page, 'Write');
  await page.getByRole('textbox', { name: 'Prompt' }).fill(PROMPTS.worse);
  await submitDialog(page, 'Add version');
  await clickButton(getVersionRow(page, 'Written'), 'Compare');
  await submitDialog(page, 'Compare');
  await page.getByText('Candidate loses.').waitFor();
  await expectText(getTable(page, 'Results'), 'The answer does not contain "Welcome".');

  await clickButton(page, 'Promote');
  await expectText(page.getByRole('dialog'), 'Candidate loses: it passed 0 of 1, against 1');
  await expectAccessible(page);
  await submitDialog(page, 'Cancel');
  await getTable(page, 'Results').getByRole('link').last().click();
  await expectText(page.getByRole('main'), /replay of \w+: Hello/);
});
