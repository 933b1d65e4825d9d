import { expect, test } from 'vitest';
import { issueToken } from '../../integration/access/fixtures.ts';
import { expectAccessible, expectText, useBrowser } from '../../support/browser.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';

const open = useBrowser();
const config = createPlaybookConfig({ main: [{ wait_seconds: 600 }], other: [{ say: 'ok' }] });

test('a token created in the console authenticates, and revoking it also kills its work', async () => {
  const daemon = await startDaemon(config);
  const page = await open(daemon, '#/tokens');
  const dialog = page.getByRole('dialog');
  await page.getByText('No named tokens').waitFor();
  await page.getByRole('button', { name: 'New token' }).click();
  await dialog.getByLabel('Name').fill('ci');
  await dialog.getByLabel('US dollars a day').fill('5');
  await expectAccessible(page);
  await dialog.getByRole('button', { name: 'Create' }).click();
  const auth = { token: await dialog.getByLabel('Secret').innerText() };
  await dialog.getByRole('button', { name: 'Close' }).click();

  expect((await daemon.post('/api/runs', { task: 'x', agent: 'other' }, auth)).status).toBe(403);
  expect((await daemon.post('/api/runs', { task: 'x' }, auth)).status).toBe(202);
  await expectText(page.getByRole('table', { name: 'Tokens' }), /ci\s+client\s+main[^]*of \$5\.00\s+1\s/);
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Revoke ci' }).click();
  await dialog.getByLabel('Also kill its 1 live item').check();
  await dialog.getByRole('button', { name: 'Revoke' }).click();
  await page.getByText('ci is revoked.').waitFor();
  expect((await daemon.post('/api/runs', { task: 'x' }, auth)).status).toBe(401);
  expect(await daemon.listRows()).toEqual([]);
});

test('the status page shows a problem with its fix, and pauses and resumes all work', async () => {
  const daemon = await startDaemon({ ...config, mcp: { missing: { command: 'no-such-program' } } });
  await daemon.startRun('wait');
  const page = await open(daemon, '#/status');
  await expectText(page.getByRole('alert'), /missing is down.*\n.*reconnect it/);
  await expectAccessible(page);

  await page.getByRole('button', { name: 'Pause all' }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Pause' }).click();
  await daemon.waitForRow({ pause_requested: true });
  await page.getByRole('button', { name: 'Resume all' }).click();
  await daemon.waitForRow({ pause_requested: undefined });
});

test("a viewer's browser has no controls, and is signed out when its token is revoked", async () => {
  const daemon = await startDaemon(config);
  const page = await open(daemon, '#/status', await issueToken(daemon, 'eyes', 'viewer'));
  await page.getByText(daemon.dataDir).waitFor();
  expect(await page.getByRole('button', { name: 'Pause all' }).count()).toBe(0);
  expect(await page.getByRole('link', { name: 'Tokens' }).count()).toBe(0);
  await daemon.post('/api/tokens/eyes/revoke');
  await page.getByText('troupe console').first().waitFor();
});

test('each role sees only the controls that it has permission for', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ asks: [createToolStep('shell', { command: 'true' })] }, { approval: 'ask' }),
  );
  const client = await issueToken(daemon, 'ci', 'client', { agents: ['asks'] });
  const { work_id } = (await daemon.post('/api/runs', { task: 'tidy up' }, client)).body;
  await daemon.waitForRow({ kind: 'tool_call', parked_on: 'approval' });

  const controlsByRole = [];
  for (const auth of [{}, client, await issueToken(daemon, 'eyes', 'viewer')]) {
    const page = await open(daemon, `#/lineage/${work_id}`, auth);
    const hasButton = async (name) => (await page.getByRole('button', { name }).count()) > 0;
    await page.getByRole('heading', { name: /tidy up/ }).waitFor();
    const controls = { kill: await hasButton(/^Kill/), steer: await hasButton(/^Steer/) };
    await page
      .getByRole('navigation')
      .getByRole('link', { name: /Approvals/ })
      .click();
    await page.getByRole('heading', { name: 'Approvals' }).waitFor();
    await page.locator('pre', { hasText: 'true' }).waitFor();
    controlsByRole.push({ ...controls, approve: await hasButton(/^Approve/) });
  }
  expect(controlsByRole).toEqual([
    { kill: true, steer: true, approve: true },
    { kill: true, steer: true, approve: false },
    { kill: false, steer: false, approve: false },
  ]);
});
