import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseSettings } from '../../../runtime/config/settings.ts';
import { resolveCommandAccess } from '../../../runtime/os/processes/access.ts';
import { isCredentialVariable } from '../../../runtime/os/processes/credentials.ts';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { useNats } from '../../support/nats.ts';
import { runCommand, createTempDirectory, createUniqueSleep } from './fixtures.ts';

const DECOYS = { GITHUB_TOKEN: 'decoy-token', DATABASE_URL: 'postgres://app:decoy@db/app', REGION: 'eu' };
/** Lists names only, since tool results have secret values redacted. */
const LIST_DECOYS = `env | grep -oE '^(${Object.keys(DECOYS).join('|')})' | sort | xargs`;

const shellSteps = (command, args = {}) => [
  createToolStep('shell', { command, ...args }),
  { say: '{{result}}' },
];

async function runAgent(daemon, agent, fields = {}) {
  return (await daemon.waitForEnd((await daemon.startRun('go', { agent, ...fields })).run_id)).result;
}

test.each([
  ['AWS_SECRET_ACCESS_KEY', 'abc', true],
  ['PGPASSWORD', 'abc', true],
  ['MYSQL_PWD', 'abc', true],
  ['STRIPE_KEY', 'abc', true],
  ['npm_config__authToken', 'abc', true],
  ['CACHE', 'redis://:abc@cache:6379', true],
  ['STORE', 'Server=db;User Id=app;Password=abc', true],
  ['SIGNER', '-----BEGIN OPENSSH PRIVATE KEY-----\nabc', true],
  ['CI_BOT', `ghp_${'a'.repeat(36)}`, true],
  ['GIT_CONFIG_KEY_0', 'url.https://bot:abc@git.example/.insteadOf', true],
  ['GIT_CONFIG_KEY_0', 'safe.directory', false],
  ['PWD', '/srv/app', false],
  ['SSH_AUTH_SOCK', '/run/agent', false],
  ['GIT_AUTHOR_NAME', 'Ada', false],
  ['MAX_TOKENS', '4096', false],
  ['TOKENIZERS_PARALLELISM', 'false', false],
  ['DATABASE_URL', 'postgres://app@db:5432/app', false],
])('%s=%j is a credential: %s', (name, value, expected) => {
  expect(isCredentialVariable(name, value)).toBe(expected);
});

test('a command inherits only the credentials that its agent and every ancestor list', async () => {
  const config = createPlaybookConfig({
    plain: shellSteps(LIST_DECOYS),
    trusted: shellSteps(LIST_DECOYS),
    parent: [
      createToolStep('sessions_spawn', { action: 'spawn_batch', tasks: [{ task: 'go', agent: 'trusted' }] }),
      createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' }),
      { say: '{{result}}' },
    ],
  });
  config.agents.trusted.env = ['GITHUB_TOKEN', 'DATABASE_URL'];
  config.agents.parent.env = ['GITHUB_TOKEN'];
  const daemon = await startDaemon(config, { env: DECOYS });

  for (const mode of ['task', 'process']) {
    expect(await runAgent(daemon, 'plain', { mode })).toBe('REGION\n');
    expect(await runAgent(daemon, 'trusted', { mode })).toBe('DATABASE_URL GITHUB_TOKEN REGION\n');
  }
  expect(await runAgent(daemon, 'parent')).toContain('"GITHUB_TOKEN REGION');
});

test('a command that no agent runs inherits the top-level list, which agents do not', async () => {
  const config = { ...createPlaybookConfig({ main: shellSteps(LIST_DECOYS) }), env: ['DATABASE_URL'] };
  const daemon = await startDaemon(config, { env: DECOYS });
  const { body } = await daemon.post('/mcp/v1/tools/call', {
    name: 'shell',
    arguments: { command: LIST_DECOYS },
  });
  expect(body.content[0].text).toBe('DATABASE_URL REGION\n');
  expect(await runAgent(daemon, 'main')).toBe('REGION\n');
});

test('timeout_seconds kills a command with its descendants, and returns what it printed', async () => {
  const { sleep, count } = createUniqueSleep();
  const steps = shellSteps(`echo started; env -i setsid -f ${sleep}; ${sleep}`, { timeout_seconds: 2 });
  const daemon = await startDaemon(createPlaybookConfig({ main: steps }));
  expect(await runAgent(daemon, 'main')).toMatch(/timed out after 2 s.*\nstarted\n/);
  expect(count()).toBe(0);
});

describe('on a node', () => {
  const { startFleet } = useNats();

  test("a command inherits only the node's credentials that its agent lists", async () => {
    const config = createPlaybookConfig(
      { main: shellSteps(LIST_DECOYS) },
      { approval: 'auto', env: ['GITHUB_TOKEN'] },
    );
    const daemon = await startFleet(config);
    await daemon.addNode('a', { env: DECOYS });
    expect(await runAgent(daemon, 'main', { mode: 'remote' })).toBe('GITHUB_TOKEN REGION\n');
  });
});

test('a result names the withheld variable that the command needed, and the setting', async () => {
  const config = createPlaybookConfig({
    expands: shellSteps('echo "[$DATABASE_URL]"'),
    fails: shellSteps('printf %s_TOKEN GITHUB; exit 4'),
    unrelated: shellSteps('echo "$REGION"; exit 4'),
  });
  const daemon = await startDaemon(config, { env: DECOYS });

  expect(await runAgent(daemon, 'expands')).toMatch(/^\[\]\n\[Withheld .* env = \["DATABASE_URL"\]/);
  expect(await runAgent(daemon, 'fails')).toMatch(/env = \["GITHUB_TOKEN"\].*\n\[exit code 4\]$/);
  expect(await runAgent(daemon, 'unrelated')).toMatch(/eu\n\[exit code 4\]$/);
});

test('~/.bashrc is not run, even by a daemon that was started over ssh', async () => {
  const HOME = createTempDirectory();
  writeFileSync(join(HOME, '.bashrc'), 'export GITHUB_TOKEN=decoy');
  const env = { HOME, SSH_CLIENT: '127.0.0.1 1 22', SHLVL: '0' };
  expect((await runCommand('printenv GITHUB_TOKEN | wc -c', { env })).output).toBe('0\n');
});

test('git opens no editor, whichever is configured', async () => {
  const command = `git init -q && git config core.editor 'sleep 600 #' && git config user.name A && git config user.email a@example.com
    git commit -q --allow-empty -m first && git commit -q --amend --allow-empty && git rebase -qi --root && git log --format=%s && $EDITOR file`;
  const env = { EDITOR: 'sleep 600 #', VISUAL: 'sleep 600 #', GIT_EDITOR: 'sleep 600 #' };
  const daemon = await startDaemon(createPlaybookConfig({ main: shellSteps(command) }), { env });
  expect(await runAgent(daemon, 'main')).toBe('first\n');
});

test.each([
  ['env = ["TROUPE_TOKEN"]', 'env[1] must not be TROUPE_TOKEN'],
  ['env = ["A=b"]', 'env[1] must be the name of a variable'],
  ['env = "A"', 'env must be a list of variable names'],
  ['env = { A = "b" }', 'env must be a list of variable names, unless the agent has acp'],
  ['sandbox = "yes"', 'sandbox must be true, false or a table'],
  ['sandbox = { net = true }', 'sandbox.net is not a known key. The keys here are: network, read, write'],
  ['sandbox = { network = "yes" }', 'sandbox.network must be true or false'],
  ['sandbox = { read = ["cache"] }', 'sandbox.read[1] must be an absolute path'],
])('the config rejects %s', async (line, message) => {
  const options = { file: '/srv/troupe.toml', dataDir: '/srv/data', toolNames: [] };
  await expect(parseSettings(`[agents.main]\nmodel = "playbook/echo"\n${line}`, options)).rejects.toThrow(
    message,
  );
});

test("a child's sandbox is the intersection of its own and its parent's", () => {
  const sandbox = { network: false, read: ['/data'], write: ['~/cache/npm'] };
  const requested = {
    network: true,
    read: ['/data-old', '/'],
    write: ['/data/out', '~/cache', '~/cache/npm/../..'],
  };
  expect(resolveCommandAccess({ sandbox: requested }, { sandbox }).sandbox).toEqual({
    network: false,
    read: ['/data/out', '/data', '~/cache/npm'],
    write: ['~/cache/npm'],
  });
  expect(resolveCommandAccess({ sandbox: false }, { sandbox }).sandbox).toEqual(sandbox);
  expect(resolveCommandAccess({ sandbox: true }, { sandbox }).sandbox).toEqual({
    network: false,
    read: [],
    write: [],
  });
});
