import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { requestTool, createLatch, startModelDaemon } from '../../support/model-daemon.ts';
import { clickButton } from './fixtures.ts';

const open = useBrowser();

const getEditor = (page) => page.getByRole('textbox', { name: 'Config file' });

async function replaceText(page, text) {
  await getEditor(page).click();
  await page.keyboard.press('ControlOrMeta+a');
  await page.keyboard.insertText(text);
}

test('a config edit changes the next job and not a running one', async () => {
  const replyGate = createLatch();
  const { daemon, server } = await startModelDaemon(
    async ({ task, step, system }) =>
      task === 'slow' && step === 0
        ? replyGate.opened.then(() => requestTool('read_file', { path: 'none' }))
        : { text: system.split('\n')[0] },
    { agent: { prompt: 'Old orders' } },
  );
  const running = daemon.post('/webhook', { message: 'slow' });
  await expect.poll(() => server.open).toBe(1);
  const page = await open(daemon, '#/config');
  const edited = `# Why\n${readFileSync(daemon.configFile, 'utf8').replace('Old orders', 'New orders')}`;

  await replaceText(page, edited.replace('approval', 'aproval'));
  const line = edited.split('\n').findIndex((text) => text.startsWith('approval')) + 1;
  await expectText(page.getByRole('status', { name: 'Problems' }), new RegExp(`Line ${line}\\s.*aproval`));
  await expectText(page.locator('.cm-line:has(.cm-lintRange-error)'), /^aproval = "auto"$/);
  await expectAccessible(page);

  await replaceText(page, edited);
  await clickButton(page, 'Review changes');
  await expectText(page.getByRole('textbox', { name: 'Changes' }), /Old orders[^]*New orders/);
  await expectAccessible(page);
  await clickButton(page, 'Save and apply');
  await page.getByText('Saved.').waitFor();
  expect(readFileSync(daemon.configFile, 'utf8')).toBe(edited);

  expect((await daemon.post('/webhook', { message: 'next' })).body.response).toBe('New orders');
  replyGate.open();
  expect((await running).body.response).toBe('Old orders');
});

test('a concurrent edit of the file is detected and merged, and neither edit is lost', async () => {
  const { daemon } = await startModelDaemon(() => ({}));
  const original = readFileSync(daemon.configFile, 'utf8');
  const externalEdit = '\n[nats]\nfleet = "blue"\n';
  const page = await open(daemon, '#/config', { colorScheme: 'dark' });
  await replaceText(page, `# Typed\n${original}`);
  await page.getByRole('link', { name: 'Jobs' }).click();
  await page.getByRole('link', { name: 'Configuration' }).click();
  await clickButton(page, 'Review changes');
  await page.getByRole('button', { name: 'Save and apply' }).waitFor();

  writeFileSync(daemon.configFile, original + externalEdit);
  await clickButton(page, 'Save and apply');
  await page.getByText('The file was changed elsewhere').waitFor();
  expect(readFileSync(daemon.configFile, 'utf8')).toBe(original + externalEdit);
  await expectAccessible(page);

  await clickButton(page, 'Review changes');
  await clickButton(page, 'Save and apply');
  await page.getByText('Saved.').waitFor();
  expect(readFileSync(daemon.configFile, 'utf8')).toBe(`# Typed\n${original}${externalEdit}`);
  await page.getByText('Only a restart puts these into effect: nats.fleet').waitFor();
});
