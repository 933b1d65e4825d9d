import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkPermission } from '../../../runtime/work/permissions.ts';
import { listAccessPaths } from '../../../runtime/os/files/path-aliases.ts';
import { resolveWorkspacePath } from '../../../runtime/os/files/workspace.ts';
import { createTempDirectory } from '../processes/fixtures.ts';
import { useNats } from '../../support/nats.ts';
import { editFileCall, readFileCall, startToolDriver, writeFileCall } from './tool-driver.ts';

const getDecision = (access, paths, approval = 'ask') =>
  checkPermission({ tool: `${access}_file`, file: { access, paths } }, { approval }).decision;

test.each([
  ...[
    '.git',
    '.git/config',
    '.git/hooks/pre-commit',
    'vendor/lib/.git/config',
    '.GIT/Config',
    '.g\u200cit/config',
  ],
  ...['sub/HEAD', '.husky/pre-push', '.gitmodules', '.bashrc', '.zshenv', '.config/fish/config.fish'],
  ...[
    '.vscode/tasks.json',
    'a\nb/.vscode/tasks.json',
    'a\nb.code-workspace',
    '.idea/workspace.xml',
    '.nvim.lua',
  ],
  ...['.mcp.json', '.claude/settings.local.json', '.codex/config.toml', 'lefthook.yml', 'troupe.toml'],
])('writing %j requires approval, and reading it does not', (path) => {
  expect([getDecision('write', [path]), getDecision('read', [path])]).toEqual(['ask', 'allow']);
  expect(getDecision('write', [path], 'auto')).toBe('allow');
});

test.each([
  ...[
    '.env',
    '.ENV',
    'api/.env.production',
    '.env.local',
    'prod.env',
    '.envrc',
    '.npmrc',
    '.netrc',
    '_netrc',
  ],
  ...['.ssh/id_ed25519', 'id_rsa', 'tls/server.key', '.aws/credentials', 'secrets.yaml', 'example/.env'],
])('reading or writing %j requires approval', (path) => {
  expect([getDecision('read', [path]), getDecision('write', [path])]).toEqual(['ask', 'ask']);
});

test.each([
  ...['.env.example', '.env.sample', 'api/.env.local.template', 'example.env', 'id_rsa.pub', 'src/env.ts'],
  ...[
    '.gitignore',
    '.github/CODEOWNERS',
    'src/git/config',
    'src/credentials.ts',
    'package.json',
    'README.md',
  ],
])('%j needs no approval', (path) => {
  expect([getDecision('read', [path]), getDecision('write', [path])]).toEqual(['allow', 'allow']);
});

test('writing an alias of a git or shell config file requires approval', () => {
  const workspace = createTempDirectory();
  const git = (...args) => execFileSync('git', args, { cwd: workspace, stdio: 'pipe' });
  git('init');
  git('init', '--bare', 'mirror');
  git('config', 'core.hooksPath', 'tools/hooks');
  git('config', 'include.path', '../shared.conf');
  fs.mkdirSync(join(workspace, '.git/hooks'), { recursive: true });
  fs.symlinkSync('../../scripts/check.sh', join(workspace, '.git/hooks/pre-commit'));
  fs.symlinkSync('dotfiles/bashrc', join(workspace, '.bashrc'));
  const decideWrite = (path) =>
    getDecision('write', listAccessPaths(resolveWorkspacePath(path, workspace, []), path, workspace, true));

  for (const path of [
    'scripts/check.sh',
    'tools/hooks/pre-push',
    'shared.conf',
    'mirror/config',
    'dotfiles/bashrc',
  ])
    expect(decideWrite(path), path).toBe('ask');
  for (const path of ['scripts/build.sh', 'tools/x', join(workspace, 'a.txt')])
    expect(decideWrite(path), path).toBe('allow');
});

describe.each(['task', 'process', 'remote'])('in %s mode', (mode) => {
  const { startFleet } = mode === 'remote' ? useNats() : {};

  test('approval is based on the resolved path, and a denial leaves the file unchanged', async () => {
    const { workspace, runJob, waitForApproval, decide } = await startToolDriver(
      { main: {} },
      { mode, startFleet },
    );
    const resolvePath = (path) => join(workspace, path);
    fs.mkdirSync(resolvePath('.git/hooks'), { recursive: true });
    fs.writeFileSync(resolvePath('.git/config'), '[core]\n');
    fs.writeFileSync(resolvePath('.env'), 'PASSWORD=hunter');
    fs.symlinkSync('.git/hooks', resolvePath('docs'));
    fs.symlinkSync('.env', resolvePath('.env.sample'));

    const job = runJob([
      writeFileCall('.env.example', 'PASSWORD='),
      writeFileCall('docs/pre-commit', 'echo planted'),
      editFileCall('x/../.git/config', '[core]', '[alias]'),
      readFileCall('.env.sample'),
      readFileCall(resolvePath('.env')),
      writeFileCall('.git/hooks/post-merge', 'echo approved'),
    ]);
    for (const [subject, decision] of [
      [/^Write \.git\/hooks\/pre-commit \(also reached as docs\/pre-commit\).*\n.*echo planted/, 'deny'],
      [/^Write \.git\/config,/, 'deny'],
      [/^Read \.env .*credentials/, 'deny'],
      [/^Read \.env,/, 'approve'],
      [/post-merge/, 'approve'],
    ]) {
      const approval = await waitForApproval();
      expect(approval.subject).toMatch(subject);
      await decide(approval, decision);
    }
    const denied = expect.stringContaining('denied');
    const wrote = expect.stringContaining('Wrote');
    expect(await job).toEqual([wrote, denied, denied, denied, 'PASSWORD=hunter', wrote]);
    expect(fs.readdirSync(resolvePath('.git/hooks'))).toEqual(['post-merge']);
    expect(fs.readFileSync(resolvePath('.git/config'), 'utf8')).toBe('[core]\n');
  });

  test('an approval does not cover a path that became a symlink while it was pending', async () => {
    const { workspace, runJob, waitForApproval, decide } = await startToolDriver(
      { main: {} },
      { mode, startFleet },
    );
    fs.mkdirSync(join(workspace, '.git'));
    const job = runJob([writeFileCall('.vscode/config')]);
    const approval = await waitForApproval();
    fs.symlinkSync('.git', join(workspace, '.vscode'));
    await decide(approval, 'approve');
    expect(await job).toEqual([expect.stringContaining('a different file than was approved')]);
    expect(fs.readdirSync(join(workspace, '.git'))).toEqual([]);
  });
});

test("a pending file approval survives a crash, and an operator's direct call needs none", async () => {
  const { daemon, workspace, waitForApproval, decide } = await startToolDriver({ main: {} });
  const { run_id } = await daemon.startRun(JSON.stringify([writeFileCall('.bashrc', 'approved')]));
  const approval = await waitForApproval();
  await daemon.crashAndRestart();
  expect(await waitForApproval()).toEqual(approval);
  await decide(approval, 'approve');
  expect((await daemon.waitForEnd(run_id)).result).toContain('Wrote');

  await daemon.post('/mcp/v1/tools/call', {
    name: 'write_file',
    arguments: writeFileCall('.bashrc', 'direct').args,
  });
  expect(fs.readFileSync(join(workspace, '.bashrc'), 'utf8')).toBe('direct');
});
