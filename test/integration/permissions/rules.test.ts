import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { describe, expect, test } from 'vitest';
import { createPlaybookConfig, createToolStep, startDaemon, waitUntil } from '../../support/daemon.ts';
import { MODES } from '../../support/modes.ts';
import { useNats } from '../../support/nats.ts';
import { requireProgram } from '../../support/programs.ts';
import { issueToken } from '../access/fixtures.ts';
import {
  editFileCall,
  readFileCall,
  shellCall,
  startToolDriver,
  writeFileCall,
} from '../access/tool-driver.ts';

const { startFleet } = useNats();

test.each(MODES)(
  'rules govern commands, files and searches, and a write shows its diff, in %s mode',
  async (mode) => {
    const permissions = {
      allow: ['shell(echo *)'],
      ask: ['write_file(*.md)'],
      deny: ['read_file(secrets/**)'],
    };
    const { daemon, workspace, runJob, waitForApproval, decide } = await startToolDriver(
      { main: { permissions } },
      { mode, startFleet },
    );
    mkdirSync(join(workspace, 'secrets'));
    for (const path of ['secrets/a', '.env', 'a.md']) writeFileSync(join(workspace, path), 'one\nneedle\n');

    const results = runJob([
      shellCall('echo a && echo $(echo b)'),
      readFileCall('secrets/a'),
      { name: 'search_files', args: { pattern: 'needle' } },
      { name: 'list_files', args: {} },
      editFileCall('a.md', 'one', 'two'),
    ]);
    const approval = await waitForApproval();
    expect(approval).toMatchObject({
      diff: '--- a/a.md\n+++ b/a.md\n@@ -1,2 +1,2 @@\n-one\n+two\n needle\n',
      cause: expect.stringContaining('write_file(*.md)'),
      suggested_rules: [],
    });
    expect(readFileSync(join(workspace, 'a.md'), 'utf8')).toBe('one\nneedle\n');
    expect(
      (await daemon.post(`/api/approvals/${approval.id}`, { decision: 'approve', scope: 'always' })).status,
    ).toBe(400);
    await decide(approval, 'approve');
    expect(await results).toEqual([
      'a\nb\n',
      expect.stringContaining('denied by the rule "read_file(secrets/**)"'),
      'a.md:2:needle',
      'a.md',
      'Replaced 1 passage in a.md.',
    ]);
  },
);

test('only an operator sees the diff, since it quotes a file that the agent may not read', async () => {
  const { daemon, runJob, waitForApproval, decide } = await startToolDriver({ main: {} });
  const { token } = await issueToken(daemon, 'app', 'client', { agents: ['main'] });
  const results = runJob([writeFileCall('.env', 'A=1\n')], { token });
  const approval = await waitForApproval();
  expect(approval).toMatchObject({
    diff: expect.stringContaining('+A=1'),
    suggested_rules: ['write_file(./.env)'],
  });
  const [clientView] = (await daemon.get('/api/approvals', { token })).approvals;
  expect(clientView.id).toBe(approval.id);
  expect(clientView).not.toHaveProperty('diff');
  await decide(approval, 'deny');
  await results;
});

test('a rule for the job survives a restart, and a permanent one is saved for each agent that asked', async () => {
  const runGit = (args) => createToolStep('shell', { command: `git ${args}` });
  const daemon = await startDaemon(
    createPlaybookConfig(
      {
        main: [createToolStep('sessions_spawn', { task: 'go', agent: 'child' })],
        child: [runGit('version'), runGit('var GIT_EDITOR'), runGit('version --build-options')],
      },
      {},
    ),
  );
  const waitForApproval = (subject) =>
    waitUntil(async () =>
      (await daemon.get('/api/approvals')).approvals.find((item) => item.subject === subject),
    );

  const first = await daemon.startRun('first');
  const { id, suggested_rules: rules } = await waitForApproval('git version');
  expect(rules).toEqual(['shell(git version *)']);
  const approve = (id, body) => daemon.post(`/api/approvals/${id}`, { decision: 'approve', ...body });
  expect((await approve(id, { scope: 'job', rules: ['shell(a; b)'] })).status).toBe(400);
  await approve(id, { scope: 'job', rules });
  const pending = await waitForApproval('git var GIT_EDITOR');
  await daemon.crashAndRestart();
  expect((await daemon.runCli('approvals', 'approve', pending.id, '--always')).stdout).toContain('saved');
  expect((await daemon.waitForEnd(first.run_id)).state).toBe('succeeded');

  const saved = { permissions: { allow: ['shell(git var *)'] } };
  expect(parse(readFileSync(daemon.configFile, 'utf8')).agents).toMatchObject({ main: saved, child: saved });
  const second = await daemon.startRun('second');
  await approve((await waitForApproval('git version')).id, { scope: 'job', rules });
  expect((await daemon.waitForEnd(second.run_id)).state).toBe('succeeded');
});

describe('approval = "sandbox"', () => {
  requireProgram('bwrap');

  test('runs commands at once in the sandbox, and asks only to leave it', async () => {
    const { daemon, workspace, runJob, waitForApproval, decide } = await startToolDriver({
      main: { approval: 'sandbox' },
      locked: { approval: 'auto', sandbox: true },
    });
    const secretFile = join(daemon.root, 'outside');
    writeFileSync(secretFile, 'outside');
    const command = `touch inside; cat ${secretFile}`;
    const leavingCall = { name: 'shell', args: { command, unsandboxed: true } };

    const results = runJob([shellCall(command), leavingCall], { agent: 'main' });
    const approval = await waitForApproval();
    expect(existsSync(join(workspace, 'inside'))).toBe(true);
    expect(approval).toMatchObject({
      subject: command,
      sandbox: false,
      cause: expect.stringContaining('leave'),
    });
    await decide(approval, 'approve');
    expect(await results).toEqual([expect.stringMatching(/No such file.*unsandboxed/s), 'outside']);
    expect(await runJob([leavingCall], { agent: 'locked' })).toEqual([
      expect.stringContaining('keeps every command'),
    ]);
  });
});
