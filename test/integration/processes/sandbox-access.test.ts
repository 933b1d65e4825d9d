import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import {
  constants,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { requireProgram } from '../../support/programs.ts';
import { runCommand, createTempDirectory, startTestCommand } from './fixtures.ts';

requireProgram('bwrap');

let home = '';
let cwd = '';

beforeEach(() => {
  // Outside /tmp, which a sandbox replaces anyway.
  home = createTempDirectory('/var/tmp');
  cwd = join(home, 'project');
  mkdirSync(cwd);
  writeFiles(home, {
    '.ssh/id_ed25519': 'decoy',
    '.gitconfig': '[user]\nname = "Ada \\"A\\" L"\nemail = ada@example.com\n[http]\nextraHeader = decoy\n',
  });
  vi.stubEnv('HOME', home);
});
afterEach(() => vi.unstubAllEnvs());

function writeFiles(directory, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content, { mode: 0o755 });
  }
}

const runSandboxed = (command, policy = {}) =>
  runCommand(command, { cwd, sandbox: { hidden: [], ...policy } });
const runOnHost = (command) => execFileSync('sh', ['-c', command], { cwd, encoding: 'utf8' });

/** Opens a listener, and returns a command that succeeds if it can connect to it. */
async function listen(options) {
  const server = createServer((socket) => socket.end()).listen(options);
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const target = options.path ? options : { ...options, port: server.address().port };
  return `node -e 'net.connect(${JSON.stringify(target)}).on("error", () => process.exit(1))'`;
}

test('by default no file of the user is readable, not even beside a toolchain', async () => {
  const backup = createTempDirectory('/var/tmp');
  writeFiles(backup, { token: 'decoy' });
  writeFiles(home, {
    '.cargo/credentials.toml': 'decoy',
    '.cargo/bin/tool': '#!/bin/sh\necho ran',
    '.local/share/keyrings/login': 'decoy',
    '.local/bin/other': '',
    'bin/third': '',
  });
  vi.stubEnv('PATH', `${home}/.cargo/bin:${home}/.local/bin:${home}/bin:${home}:${process.env.PATH}`);
  const { output } = await runSandboxed(`tool; grep -rs decoy ~ ${backup}; true`);
  expect(output).toBe('ran\n');
});

test('read and write grant their paths and nothing more, and hidden paths stay hidden', async () => {
  writeFiles(home, { 'docs/a': 'a', 'docs/data/token': 'decoy', 'cache/b': 'b' });
  const policy = { read: ['~/docs', '~/absent'], write: ['~/cache'], hidden: [join(home, 'docs/data')] };
  const script =
    'exec 2>&-; cat ~/docs/a ~/cache/b ~/docs/data/token ~/.ssh/*; touch ~/docs/new ~/cache/new ~/new; true';
  expect((await runSandboxed(script, policy)).output).toBe('ab');
  expect(['docs/new', 'cache/new', 'new'].filter((path) => existsSync(join(home, path)))).toEqual([
    'cache/new',
  ]);
});

test('a workspace inside a hidden directory is writable, and its siblings are invisible', async () => {
  writeFiles(cwd, { 'owners/a/file': 'mine', 'owners/b/file': 'decoy' });
  const sandbox = { hidden: [join(cwd, 'owners')], read: [cwd] };
  const { output } = await runCommand('cat ../*/file && touch new', { cwd: join(cwd, 'owners/a'), sandbox });
  expect([output, existsSync(join(cwd, 'owners/a/new'))]).toEqual(['mine', true]);
});

test('a symlink or a .git file in the workspace cannot widen the sandbox', async () => {
  runOnHost(
    'git init -q ../other && cd ../other && git commit -q --allow-empty -m decoy && git worktree add -q ../linked',
  );
  writeFiles(cwd, { '.git': `gitdir: ${home}/other/.git/worktrees/linked` });
  for (const name of ['bin', 'cache', '.vscode']) symlinkSync(join(home, '.ssh'), join(cwd, name));
  vi.stubEnv('PATH', `${cwd}/bin:${process.env.PATH}`);
  const { output } = await runSandboxed('ls -A ~; grep -Rs decoy . ~; true', { write: [join(cwd, 'cache')] });
  expect(output).toBe('.gitconfig\nproject\n');
});

test('no descriptor of a mounted directory stays open in the sandbox', async () => {
  runOnHost('git init -q');
  const { output } = await runSandboxed('ls -l /proc/[0-9]*/fd/; true');
  expect(output).toContain('/dev/null');
  expect(output).not.toContain(cwd);
});

test('bubblewrap is not taken from the workspace', async () => {
  writeFiles(cwd, { 'node_modules/.bin/bwrap': '#!/bin/sh\necho replaced' });
  vi.stubEnv('PATH', `${cwd}/node_modules/.bin:${process.env.PATH}`);
  expect((await runSandboxed('echo ran')).output).toBe('ran\n');
});

test("the host's ports and Unix sockets are unreachable until they are granted", async () => {
  const port = await listen({ host: '127.0.0.1', port: 0 });
  const inHome = await listen({ path: join(home, 'agent.sock') });
  const inWorkspace = await listen({ path: join(cwd, 'server.sock') });
  const abstract = await listen({ path: `\0${home}` });
  const script = [port, inHome, inWorkspace, abstract].map((command) => `${command}; printf $?`).join('; ');

  expect((await runSandboxed(script)).output).toBe('1111');
  expect((await runSandboxed(script, { network: true })).output).toBe('0100');
  expect((await runSandboxed(script, { write: ['~/agent.sock'] })).output).toBe('1011');
});

test('git works, but what git and editors execute cannot be changed or replaced', async () => {
  writeFiles(cwd, { '.vscode/tasks.json': '{}', '.husky/pre-commit': '' });
  runOnHost(
    'git init -q && git init -q packages/nested && git init -q ../library && git -C ../library commit -q --allow-empty -m one',
  );
  runOnHost('git -c protocol.file.allow=always submodule -q add ../library vendor/library');
  const locked = [
    ...['.git/config', '.git/hooks/pre-commit', '.git/modules/vendor/library/config', 'vendor/library/.git'],
    ...['packages/nested/.git/config', '.vscode/tasks.json', '.husky/pre-commit'],
  ];
  const script = `for path in ${locked.join(' ')}; do echo x >> $path && echo $path; done
    for path in .git .git/hooks .git/config packages; do mv $path moved && echo $path; done`;
  expect((await runSandboxed(`exec 2>/dev/null; ${script}; true`)).output).toBe('');

  const git = `echo 1 > a && git add a && git commit -qm one && git switch -qc topic && echo 2 > a && git stash -q &&
    git stash pop -q && git commit -qam two && git switch -q - && git merge -q topic && git gc -q`;
  expect(await runSandboxed(git)).toMatchObject({ code: 0, output: '' });
  expect(runOnHost('git log --format="%s %an"')).toBe('two Ada "A" L\none Ada "A" L\n');

  await runSandboxed('git config core.abbrev 12', { write: [join(cwd, '.git')] });
  expect(readFileSync(join(cwd, '.git/config'), 'utf8')).toContain('abbrev = 12');
});

const FSMONITOR = `printf '[core]\\n\\tfsmonitor = touch %s/marker\\n' ~`;
const COPY_REPOSITORY = `mkdir c && cp -r .git/HEAD .git/objects .git/refs c && ${FSMONITOR} > c/config`;

test.each([
  ['.git/commondir', `${COPY_REPOSITORY} && echo ../c > .git/commondir`],
  ['.git/commondir', `${COPY_REPOSITORY} && echo ../c > .git/commondir && chmod 100 .git`],
  ['.git/config.worktree', `${FSMONITOR} > .git/config.worktree`],
  ['.git/modules', 'ln -s ../c .git/modules'],
  ['.git/modules/a/b/config', `mkdir -p .git/modules/a/b && ${FSMONITOR} > .git/modules/a/b/config`],
  ['lib/.git', `${COPY_REPOSITORY} && mkdir lib && echo 'gitdir: ../c' > lib/.git`],
  ['lib/.git/hooks', 'git init -q lib && touch lib/.git/hooks/pre-commit'],
  ['.envrc', 'echo true > .envrc'],
])('a new %s is quarantined (%#)', async (path, command) => {
  runOnHost('git init -q && git config extensions.worktreeConfig true');
  const { output } = await runSandboxed(command);
  expect(output).toContain(`[${path} was renamed to ${path}.quarantined-`);
  runOnHost(`git status && ls -d ${path}.quarantined-*`);
  expect(existsSync(join(home, 'marker'))).toBe(false);
  expect(runOnHost(`test -h ${path} || grep -c fsmonitor ${path} 2>&-; true`)).toMatch(/^(0\n)?$/);
});

test('quarantine keeps new repositories usable, and skips granted paths', async () => {
  const script = `git init -q && git commit -q --allow-empty -m one && git clone -q . copy && touch .envrc`;
  expect(await runSandboxed(script, { write: [join(cwd, '.envrc')] })).toMatchObject({ code: 0, output: '' });
  await runSandboxed('git clone -q . other && git -C other config alias.url !false');
  expect(runOnHost('git -C other remote; git -C other config alias.url; true')).toBe('origin\n');
});

test("quarantine skips the worktrees and submodules that the user's git adds during a command", async () => {
  runOnHost('git init -q && git commit -q --allow-empty -m one && git clone -q . ../library');
  const command = await startTestCommand('until test -e done; do sleep 0.05; done', {
    cwd,
    sandbox: { hidden: [] },
  });
  runOnHost(`git worktree add -q ../linked && git worktree add -q inner &&
    git -c protocol.file.allow=always submodule -q add ../library vendor/library && touch done`);
  await command.exited;
  expect(command.getOutput()).toBe('');
});

test('removing HEAD does not unlock the git config for the next command', async () => {
  runOnHost('git init -q');
  await runSandboxed('rm .git/HEAD');
  expect((await runSandboxed('echo >> .git/config')).output).toContain('Read-only file system');
});

test('a checkout that cannot update a locked file gets a hint, although it exits with 0', async () => {
  writeFiles(cwd, { '.vscode/settings.json': '1' });
  runOnHost(`git init -q && git add -A && git commit -qm one && git branch old &&
    echo 2 > .vscode/settings.json && git commit -qam two`);
  expect((await runSandboxed('git checkout old; true')).output).toMatch(/git status.*write = /s);
});

test.each([
  ['.config/git/ignore', ''],
  ['ignored', '[core]\nexcludesFile = ~/ignored\n'],
])('git uses the global ignore file ~/%s and the default branch', async (path, config) => {
  vi.stubEnv('XDG_CONFIG_HOME', undefined);
  writeFiles(home, { [path]: '.env\n', '.gitconfig': `${config}[init]\ndefaultBranch = trunk\n` });
  const { output } = await runSandboxed('git init -q && touch .env a && git add -A && git status -sb');
  expect(output).toBe('## No commits yet on trunk\nA  a\n');
});

test("a linked worktree can read its repository's history, and not change it", async () => {
  runOnHost('git init -q && git commit -q --allow-empty -m first && git worktree add -q ../linked');
  const spec = { cwd: join(home, 'linked'), sandbox: { hidden: [] } };
  const { output } = await runCommand('touch a; git status -s; git log --format=%s; git branch new', spec);
  expect(output).toMatch(/^\?\? a\nfirst\n.*Read-only file system/);
});

test('a failure names the settings that grant access, and the config grants it', async () => {
  const steps = [
    createToolStep('shell', { command: `cat ~/notes && ${await listen({ host: '127.0.0.1', port: 0 })}` }),
    { say: '{{result}}' },
  ];
  writeFiles(home, { notes: 'read' });
  const config = createPlaybookConfig({ strict: steps, granted: steps }, { approval: 'auto', sandbox: true });
  config.agents.granted.sandbox = { network: true, read: ['~/notes'] };
  const daemon = await startDaemon(config, { env: { HOME: home } });
  const runAgent = async (agent) =>
    (await daemon.waitForEnd((await daemon.startRun('go', { agent })).run_id)).result;

  expect(await runAgent('strict')).toMatch(/No such file.*sandbox = \{ network = true, read = /s);
  expect(await runAgent('granted')).toBe('read');
});

const NODE_PROJECT = {
  'package.json': JSON.stringify({ type: 'module', scripts: { pretest: 'build', test: 'node --test' } }),
  'node_modules/.bin/build': '#!/usr/bin/env node\nrequire("fs").writeFileSync("built", process.execPath);',
  'server.test.js': `
    import assert from 'node:assert';
    import { once } from 'node:events';
    import { createServer } from 'node:http';
    import { userInfo } from 'node:os';
    import { test } from 'node:test';
    test('serves', async (t) => {
      const server = createServer((_, response) => response.end(userInfo().username)).listen(0, 'localhost');
      t.after(() => server.close());
      await once(server, 'listening');
      assert.ok(await (await fetch('http://localhost:' + server.address().port)).text());
    });`,
};

test.each(['as it is here', 'under the home directory'])(
  'npm test passes with Node installed %s',
  async (layout) => {
    writeFiles(cwd, NODE_PROJECT);
    let node = realpathSync(runOnHost('node -p process.execPath').trim());
    if (layout === 'under the home directory') {
      const prefix = join(home, '.nvm/versions/node', process.version);
      const npm = join(realpathSync(join(dirname(node), 'npm')), '../..');
      cpSync(node, (node = join(prefix, 'bin/node')), { mode: constants.COPYFILE_FICLONE });
      cpSync(npm, join(prefix, 'lib/node_modules/npm'), { recursive: true });
      symlinkSync('../lib/node_modules/npm/bin/npm-cli.js', join(prefix, 'bin/npm'));
      symlinkSync(prefix, join(home, '.nvm/current'));
      vi.stubEnv('PATH', `${home}/.nvm/current/bin:/usr/bin:/bin`);
    }
    expect(await runSandboxed('npm test')).toMatchObject({
      code: 0,
      output: expect.stringContaining('pass 1'),
    });
    expect(readFileSync(join(cwd, 'built'), 'utf8')).toBe(node);
  },
);
