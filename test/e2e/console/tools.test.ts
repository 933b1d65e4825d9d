import { expect, test } from 'vitest';
import { REFERENCE_SERVER, getServer } from '../../integration/mcp/fixtures.ts';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { startDaemon } from '../../support/daemon.ts';
import { isRunning } from '../../support/model-daemon.ts';

const open = useBrowser();

test("the page shows each server's state, and Reconnect replaces a server's process", async () => {
  const daemon = await startDaemon({
    mcp: { ref: REFERENCE_SERVER, missing: { command: 'no-such-program' } },
  });
  const { pid } = await getServer(daemon, 'ref');
  const page = await open(daemon, '#/tools');
  const servers = page.getByRole('table', { name: 'MCP servers' });
  await expectText(servers, /ref\s+Connected[^]*missing\s+Down/);
  await expectText(page.getByRole('alert'), /no-such-program.*not found/);
  await expectAccessible(page);

  await page.getByRole('button', { name: 'Reconnect ref' }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Reconnect' }).click();
  await page.getByText('ref is connected.').waitFor();
  const after = await getServer(daemon, 'ref');
  expect([pid, after.pid].map(isRunning)).toEqual([false, true]);
  await expectText(servers, `pid ${after.pid}`);
});

test('tools can be searched and opened, and the page explains how to connect a client', async () => {
  const daemon = await startDaemon();
  const page = await open(daemon, '#/tools');
  await page.getByText('No MCP servers').waitFor();
  await page.getByRole('searchbox', { name: 'Search tools' }).fill('EDIT_file');
  const links = page.getByRole('table', { name: 'Tools' }).getByRole('link');
  // The description of write_file mentions edit_file.
  await expect.poll(() => links.allInnerTexts()).toEqual(['write_file', 'edit_file']);
  await links.last().click();
  await expectText(page.locator('pre'), '"old_text"');

  await page.getByRole('button', { name: 'Connect a client' }).click();
  await expectText(page.getByRole('dialog'), `"url": "${daemon.url}/mcp"`);
  await expectAccessible(page);
});
